#include "ops/window.h"

#include <inttypes.h>

static oar_status check_range(const char *name, int64_t value, int64_t least, oar_error *err) {
  if (value >= least && value <= OAR_WINDOW_LIMIT) return OAR_OK;
  return oar_fail(err, OAR_INVALID_ARGUMENT,
                  "%s holds %" PRId64 ", outside %" PRId64 " to %" PRId64, name, value, least,
                  OAR_WINDOW_LIMIT);
}

/* Item `index` of a list of `count`. `least` is also the value of an empty list. */
static oar_status list_item(const char *name, oar_ints list, int count, int index, int64_t least,
                            int64_t *value, oar_error *err) {
  if (list.count > 1 && list.count != (size_t)count) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "%s has %zu values where %d are needed", name,
                    list.count, count);
  }
  *value = list.count == 0 ? least : list.items[list.count == 1 ? 0 : index];
  return check_range(name, *value, least, err);
}

static oar_status resolve_padding(oar_window_axis *axis, int rank, int index,
                                  const oar_window_attrs *attrs, oar_error *err) {
  if (attrs->padding_algorithm == OAR_PADDING_VALID) return OAR_OK;
  if (attrs->padding_algorithm == OAR_PADDING_SAME) {
    const int64_t last_start = (oar_ceil_div(axis->in, axis->stride) - 1) * axis->stride;
    const int64_t total = oar_max(last_start + axis->kernel - axis->in, 0);
    axis->pad_before = total / 2;
    axis->pad_after = total - axis->pad_before;
    axis->dilation = 1;
    return OAR_OK;
  }
  const int each = attrs->paddings.count == 2 * (size_t)rank ? 2 : 1;
  OAR_TRY(
      list_item("paddings", attrs->paddings, each * rank, each * index, 0, &axis->pad_before, err));
  return list_item("paddings", attrs->paddings, each * rank, each * index + each - 1, 0,
                   &axis->pad_after, err);
}

oar_status oar_window_resolve(oar_window *window, int rank, const int64_t *in,
                              const int64_t *kernel, const oar_window_attrs *attrs,
                              oar_error *err) {
  for (int at = 0; at < OAR_WINDOW_AXES; at++) {
    oar_window_axis *axis = &window->axes[at];
    const int index = at - (OAR_WINDOW_AXES - rank);
    if (index < 0) {
      *axis = (oar_window_axis){.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
      continue;
    }
    *axis = (oar_window_axis){.in = in[index], .kernel = kernel[index]};
    OAR_TRY(check_range("the kernel's size", axis->kernel, 1, err));
    OAR_TRY(list_item("strides", attrs->strides, rank, index, 1, &axis->stride, err));
    OAR_TRY(list_item("dilations", attrs->dilations, rank, index, 1, &axis->dilation, err));
    OAR_TRY(resolve_padding(axis, rank, index, attrs, err));
  }
  return OAR_OK;
}

oar_status oar_window_init(oar_window *window, int rank, const int64_t *in, const int64_t *kernel,
                           const oar_window_attrs *attrs, oar_error *err) {
  OAR_TRY(oar_window_resolve(window, rank, in, kernel, attrs, err));
  for (int index = 0; index < rank; index++) {
    oar_window_axis *axis = &window->axes[OAR_WINDOW_AXES - rank + index];
    if (axis->in == 0) continue;
    const int64_t padded = axis->in + axis->pad_before + axis->pad_after;
    const int64_t travel = padded - oar_window_extent(axis);
    axis->out = (travel + (attrs->ceil_mode ? axis->stride - 1 : 0)) / axis->stride + 1;
    if (axis->out < 1) {
      return oar_fail(err, OAR_INVALID_ARGUMENT,
                      "a window of %" PRId64 " does not fit spatial axis %d, which is %" PRId64
                      " with its padding",
                      oar_window_extent(axis), index, padded);
    }
  }
  return OAR_OK;
}

void oar_window_output_sizes(const oar_window *window, int rank, int64_t *sizes) {
  for (int index = 0; index < rank; index++) {
    sizes[index] = window->axes[OAR_WINDOW_AXES - rank + index].out;
  }
}
