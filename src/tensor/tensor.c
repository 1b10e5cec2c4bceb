#include "tensor/tensor.h"

#include <string.h>

#include "base/float_mode.h"
#include "base/memory.h"
#include "tensor/cast.h"

/* Elements this few live in the tensor's own block, since shape arithmetic makes many of them. */
#define INLINE_BYTES 256

static oar_status create_header(oar_dtype dtype, const oar_shape *shape, size_t extra,
                                oar_tensor **tensor, oar_error *err) {
  *tensor = NULL;
  if (oar_dtype_size(dtype) == 0) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "%d is not an element type", (int)dtype);
  }
  OAR_TRY(oar_shape_check(shape, dtype, err));
  oar_tensor *created = oar_malloc(sizeof(oar_tensor) + extra);
  if (!created) return oar_fail_memory(err);
  *created = (oar_tensor){.references = 1, .dtype = dtype, .shape = *shape, .dense = true};
  *tensor = created;
  return OAR_OK;
}

oar_status oar_tensor_allocate(oar_dtype dtype, const oar_shape *shape, oar_tensor **tensor,
                               oar_error *err) {
  *tensor = NULL;
  OAR_TRY(oar_shape_check(shape, dtype, err));
  const size_t bytes = oar_shape_count(shape) * oar_dtype_size(dtype);
  const bool is_inline = bytes <= INLINE_BYTES;
  oar_tensor *created;
  OAR_TRY(create_header(dtype, shape, is_inline ? bytes + OAR_ALIGNMENT : 0, &created, err));
  if (is_inline) {
    char *end = (char *)(created + 1);
    created->data = end + -(uintptr_t)end % OAR_ALIGNMENT;
  } else {
    created->data = oar_bulk_alloc(bytes);
    created->owned_bytes = bytes;
  }
  if (!created->data) {
    oar_free(created);
    return oar_fail(err, OAR_OUT_OF_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
  }
  *tensor = created;
  return OAR_OK;
}

oar_status oar_tensor_create(oar_dtype dtype, int rank, const int64_t *dims, oar_tensor **tensor,
                             oar_error *err) {
  oar_shape shape;
  *tensor = NULL;
  OAR_TRY(oar_shape_init(&shape, rank, dims, err));
  OAR_TRY(oar_tensor_allocate(dtype, &shape, tensor, err));
  memset((*tensor)->data, 0, oar_tensor_bytes(*tensor));
  return OAR_OK;
}

/* The bytes of one real number: what alignment and byte order apply to. */
static size_t scalar_size(oar_dtype dtype) {
  return oar_dtype_size(dtype) / (oar_dtype_is_complex(dtype) ? 2 : 1);
}

oar_status oar_tensor_wrap(oar_dtype dtype, int rank, const int64_t *dims,
                           const oar_borrowed_memory *memory, oar_tensor **tensor, oar_error *err) {
  oar_shape shape;
  *tensor = NULL;
  OAR_TRY(oar_shape_init(&shape, rank, dims, err));
  OAR_TRY(oar_shape_check(&shape, dtype, err));
  const bool empty = oar_shape_count(&shape) == 0;
  if (!memory->data && !empty) return oar_fail(err, OAR_INVALID_ARGUMENT, "the data is NULL");
  OAR_TRY(create_header(dtype, &shape, 0, tensor, err));
  oar_tensor *wrapped = *tensor;
  wrapped->data = memory->data ? memory->data : wrapped;
  wrapped->release = memory->release;
  wrapped->release_arg = memory->arg;
  wrapped->byte_swapped = memory->byte_swapped && scalar_size(dtype) > 1;
  bool dense = !wrapped->byte_swapped && (uintptr_t)memory->data % scalar_size(dtype) == 0;
  int64_t dense_stride = oar_dtype_size(dtype);
  for (int axis = rank - 1; axis >= 0; axis--) {
    const bool given = memory->strides && dims[axis] > 1;
    wrapped->strides[axis] = given ? memory->strides[axis] : dense_stride;
    dense &= wrapped->strides[axis] == dense_stride;
    dense_stride *= dims[axis];
  }
  wrapped->dense = dense || empty;
  return OAR_OK;
}

static void release_base(void *base) { oar_tensor_release(base); }

oar_status oar_tensor_view(oar_tensor *base, oar_dtype dtype, const oar_shape *shape, void *data,
                           oar_tensor **view, oar_error *err) {
  OAR_TRY(create_header(dtype, shape, 0, view, err));
  /* Views never chain, so that a loop which reshapes what it carries holds one header. */
  if (base->release == release_base) base = base->release_arg;
  (*view)->data = data;
  (*view)->place = base->place;
  (*view)->download = base->download;
  (*view)->release = release_base;
  (*view)->release_arg = oar_tensor_retain(base);
  return OAR_OK;
}

bool oar_tensor_is_exclusive(const oar_tensor *tensor) {
  if (atomic_load(&tensor->references) != 1) return false;
  if (tensor->release == release_base) return oar_tensor_is_exclusive(tensor->release_arg);
  const uintptr_t past_header = (uintptr_t)tensor->data - (uintptr_t)(tensor + 1);
  return tensor->owned_bytes || tensor->download || past_header < OAR_ALIGNMENT;
}

oar_tensor *oar_tensor_retain(oar_tensor *tensor) {
  if (tensor) atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
  return tensor;
}

void oar_tensor_release(oar_tensor *tensor) {
  if (!tensor || atomic_fetch_sub_explicit(&tensor->references, 1, memory_order_acq_rel) != 1)
    return;
  if (tensor->release) tensor->release(tensor->release_arg);
  if (tensor->owned_bytes) oar_bulk_free(tensor->data, tensor->owned_bytes);
  oar_lod_free(&tensor->lod);
  oar_free(tensor);
}

oar_dtype oar_tensor_dtype(const oar_tensor *tensor) { return tensor->dtype; }
int oar_tensor_rank(const oar_tensor *tensor) { return tensor->shape.rank; }
const int64_t *oar_tensor_dims(const oar_tensor *tensor) { return tensor->shape.dims; }
int64_t oar_tensor_count(const oar_tensor *tensor) { return oar_shape_count(&tensor->shape); }

void *oar_tensor_data(const oar_tensor *tensor) { return tensor->data; }
size_t oar_tensor_bytes(const oar_tensor *tensor) {
  return oar_tensor_count(tensor) * oar_dtype_size(tensor->dtype);
}

OAR_INLINE void gather_sized(char *out, const char *in, int64_t stride, int64_t count,
                             size_t size) {
  for (int64_t i = 0; i < count; i++) memcpy(out + i * size, in + i * stride, size);
}

static void gather(char *out, const char *in, int64_t stride, int64_t count, size_t size) {
  switch (stride == (int64_t)size ? 0 : size) {
    case 0: memcpy(out, in, count * size); break;
    case 1: gather_sized(out, in, stride, count, 1); break;
    case 2: gather_sized(out, in, stride, count, 2); break;
    case 4: gather_sized(out, in, stride, count, 4); break;
    case 8: gather_sized(out, in, stride, count, 8); break;
    default: gather_sized(out, in, stride, count, size);
  }
}

static void swap_bytes(char *data, size_t bytes, size_t width) {
  for (char *end = data + bytes; data < end; data += width) {
    for (size_t low = 0, high = width - 1; low < high; low++, high--) {
      const char kept = data[low];
      data[low] = data[high];
      data[high] = kept;
    }
  }
}

void oar_tensor_read(const oar_tensor *tensor, int64_t first, int64_t count, void *out) {
  const size_t size = oar_dtype_size(tensor->dtype);
  const oar_shape *shape = &tensor->shape;
  if (count == 0) return;
  if (tensor->dense || shape->rank == 0) {
    memcpy(out, (const char *)tensor->data + first * size, count * size);
  } else {
    const int last = shape->rank - 1;
    for (int64_t done = 0, run; done < count; done += run) {
      const char *in = tensor->data;
      int64_t position = first + done;
      run = oar_min(count - done, shape->dims[last] - position % shape->dims[last]);
      for (int axis = last; axis >= 0; position /= shape->dims[axis--]) {
        in += position % shape->dims[axis] * tensor->strides[axis];
      }
      gather((char *)out + done * size, in, tensor->strides[last], run, size);
    }
  }
  if (tensor->byte_swapped) swap_bytes(out, count * size, scalar_size(tensor->dtype));
}

static void read_converted(const oar_tensor *source, oar_tensor *target) {
  const int64_t count = oar_tensor_count(source);
  if (source->dense) {
    oar_cast(source->data, source->dtype, target->data, target->dtype, count);
  } else if (source->dtype == target->dtype) {
    oar_tensor_read(source, 0, count, target->data);
  } else {
    double _Complex block[256];
    for (int64_t first = 0; first < count; first += OAR_COUNT_OF(block)) {
      const int64_t size = oar_min(OAR_COUNT_OF(block), count - first);
      oar_tensor_read(source, first, size, block);
      oar_cast(block, source->dtype, (char *)target->data + first * oar_dtype_size(target->dtype),
               target->dtype, size);
    }
  }
}

oar_status oar_tensor_copy(const oar_tensor *source, oar_dtype dtype, oar_tensor **copy,
                           oar_error *err) {
  OAR_USE_DEFAULT_FLOAT_MODE();
  OAR_TRY(oar_tensor_allocate(dtype ? dtype : source->dtype, &source->shape, copy, err));
  oar_status status = oar_lod_copy(source->lod, &(*copy)->lod, err);
  if (status == OAR_OK && source->download) status = source->download(source, (*copy)->data, err);
  if (status == OAR_OK && !source->download) read_converted(source, *copy);
  if (status != OAR_OK) {
    oar_tensor_release(*copy);
    *copy = NULL;
  }
  return status;
}

oar_status oar_tensor_set_lod(oar_tensor *tensor, const oar_lod_level *levels, size_t level_count,
                              oar_error *err) {
  oar_lod lod = {level_count, levels};
  OAR_TRY(oar_lod_check(lod, tensor->shape.rank ? tensor->shape.dims[0] : 1, err));
  OAR_TRY(oar_lod_copy(lod, &lod, err));
  oar_lod_free(&tensor->lod);
  tensor->lod = lod;
  return OAR_OK;
}

size_t oar_tensor_lod_levels(const oar_tensor *tensor) { return tensor->lod.count; }

oar_lod_level oar_tensor_lod(const oar_tensor *tensor, size_t level) {
  return level < tensor->lod.count ? tensor->lod.levels[level] : (oar_lod_level){0};
}
