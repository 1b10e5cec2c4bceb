#include "runtime/precision.h"

#include <math.h>

#include "base/memory.h"
#include "ops/product_kind.h"
#include "passes/match.h"

#define LEAST_COARSE_SHARE (1.0 / 3)
/* A map of one pixel, beside a picture. */
#define SINGLE_PIXEL_AREA 1e-5

static double product_of(oar_ints list) {
  double product = 1;
  for (size_t i = 0; i < list.count; i++) product *= (double)oar_max(list.items[i], 1);
  return product;
}

/* The pixels of a node's output, for each pixel of its input. No shape is known yet. */
static double growth_of(const oar_node *node) {
  if (oar_node_is(node, OAR_TRANSPOSED_CONV_NAMES))
    return product_of(OAR_ATTR_OF(node, oar_ints, "strides"));
  if (oar_node_is(node, OAR_CONV2D_NAMES "|pool2d"))
    return 1 / product_of(OAR_ATTR_OF(node, oar_ints, "strides"));
  if (!oar_node_is(node, "nearest_interp|nearest_interp_v2|bilinear_interp|bilinear_interp_v2"))
    return 1;
  const oar_floats scale = OAR_ATTR_OF(node, oar_floats, "scale");
  return scale.count && scale.items[0] > 0 ? scale.items[0] * scale.items[scale.count - 1] : 1;
}

/* A layer's weights as a matrix, or an empty one. */
static oar_shape matrix_of(const oar_node *node) {
  const bool convolves = oar_node_is(node, OAR_CONV2D_NAMES);
  if (!convolves && !oar_node_is(node, "mul|fc|matmul|matmul_v2")) return OAR_SHAPE(0, 0);
  const oar_tensor *weights = node->inputs.items[1].value->constant;
  if (!weights || weights->shape.rank < 2) return OAR_SHAPE(0, 0);
  const int64_t first = weights->shape.dims[0],
                rest = oar_shape_product(&weights->shape, 1, weights->shape.rank);
  return convolves ? OAR_SHAPE(rest, first) : OAR_SHAPE(first, rest);
}

oar_status oar_settle_precision(const oar_graph *graph, oar_precision *precision, oar_error *err) {
  if (*precision != OAR_PRECISION_AUTO) return OAR_OK;
  double *areas = oar_calloc(graph->values.count, sizeof *areas), coarse = 0, all = 0;
  if (!areas) return oar_fail_memory(err);
  for (size_t i = 0; i < graph->body.args.count; i++) areas[graph->body.args.items[i]->id] = 1;
  for (size_t position = 0; position < graph->body.node_count; position++) {
    const oar_node *node = graph->body.nodes[position];
    double area = 0;
    for (size_t i = 0; i < node->inputs.count; i++)
      area = fmax(area, areas[node->inputs.items[i].value->id]);
    area *= growth_of(node);
    for (size_t i = 0; i < node->outputs.count; i++) {
      const oar_value *output = node->outputs.items[i].value;
      areas[output->id] = oar_declared_single_pixel(output) ? SINGLE_PIXEL_AREA : area;
    }
    const oar_shape matrix = matrix_of(node);
    const double work = area * (double)oar_shape_count(&matrix);
    all += work;
    if (!node->exact &&
        oar_product_kind_for(*precision, matrix.dims[0], matrix.dims[1]) != OAR_PRODUCT_F32)
      coarse += work;
  }
  oar_free(areas);
  if (coarse < LEAST_COARSE_SHARE * all) *precision = OAR_PRECISION_FLOAT_PRODUCTS;
  return OAR_OK;
}
