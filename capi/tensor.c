/* PD_Tensor: filling inputs and reading outputs. */
#include "capi.h"

PD_DataType pd_data_type(oar_dtype dtype) {
  switch (dtype) {
    case OAR_F32: return PD_DATA_FLOAT32;
    case OAR_I32: return PD_DATA_INT32;
    case OAR_I64: return PD_DATA_INT64;
    case OAR_U8: return PD_DATA_UINT8;
    case OAR_I8: return PD_DATA_INT8;
    default: return PD_DATA_UNK;
  }
}

/* The calls that write return nothing, so the next run reports for them. */
static void *fail_write(PD_Tensor *tensor, const char *fault) {
  tensor->fault = fault;
  return pd_fail("'%s': %s", tensor->name, fault);
}

static bool is_writable(PD_Tensor *tensor) {
  if (tensor && tensor->is_output) return pd_fail("output '%s' cannot be written", tensor->name);
  return tensor != NULL;
}

/* The bytes of the handle's shape and type, or -1 if a size is free or they overflow. */
static int64_t byte_count(const PD_Tensor *tensor) {
  int64_t bytes = oar_dtype_size(tensor->dtype);
  for (int axis = 0; axis < tensor->rank; axis++) {
    const int64_t size = tensor->dims[axis];
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return -1;
  }
  return tensor->rank < 0 ? -1 : bytes;
}

static bool holds_its_shape(const PD_Tensor *tensor) {
  return tensor->storage && (size_t)byte_count(tensor) <= oar_tensor_bytes(tensor->storage);
}

static PD_TwoDimArraySize *copy_lod(const oar_lod_level *levels, size_t count) {
  PD_TwoDimArraySize *lod = pd_array(count, sizeof *lod->data);
  for (size_t i = 0; lod && i < count; i++) {
    if (!(lod->data[i] = pd_array(levels[i].count, sizeof(size_t)))) {
      PD_TwoDimArraySizeDestroy(lod);
      return NULL;
    }
    for (size_t j = 0; j < levels[i].count; j++) lod->data[i]->data[j] = levels[i].offsets[j];
  }
  return lod;
}

/* Gives the number of levels, which must not pass OAR_MAX_LOD_LEVELS. */
static size_t view_lod(const PD_TwoDimArraySize *lod, oar_lod_level *levels) {
  _Static_assert(sizeof(size_t) == sizeof(int64_t), "offsets are read in place");
  for (size_t i = 0; lod && i < lod->size; i++) {
    levels[i] = (oar_lod_level){lod->data[i]->size, (const int64_t *)lod->data[i]->data};
  }
  return lod ? lod->size : 0;
}

oar_tensor *pd_tensor_value(PD_Tensor *tensor) {
  if (!tensor) return NULL;
  if (!holds_its_shape(tensor)) {
    return pd_fail(tensor->is_output ? "output '%s' has no value until a run succeeds"
                                     : "input '%s' is not set: reshape it, then copy to it",
                   tensor->name);
  }
  if (tensor->is_output) return oar_tensor_retain(tensor->storage);
  oar_tensor *value;
  oar_error err;
  oar_lod_level levels[OAR_MAX_LOD_LEVELS];
  const oar_borrowed_memory memory = {oar_tensor_data(tensor->storage)};
  if (oar_tensor_wrap(tensor->dtype, tensor->rank, tensor->dims, &memory, &value, &err) == OAR_OK &&
      oar_tensor_set_lod(value, levels, view_lod(tensor->lod, levels), &err) == OAR_OK) {
    return value;
  }
  oar_tensor_release(value);
  return pd_fail("input '%s': %s", tensor->name, err.message);
}

void pd_tensor_set_result(PD_Tensor *tensor, oar_tensor *value) {
  oar_tensor_release(tensor->storage);
  tensor->storage = value;
  if (!value) return;
  tensor->dtype = oar_tensor_dtype(value);
  tensor->rank = oar_tensor_rank(value);
  memcpy(tensor->dims, oar_tensor_dims(value), tensor->rank * sizeof *tensor->dims);
}

/* The predictor owns the record, so handles cost nothing to get or to destroy. */
void PD_TensorDestroy(PD_Tensor *tensor) {}

const char *PD_TensorGetName(PD_Tensor *tensor) { return tensor ? tensor->name : ""; }

PD_DataType PD_TensorGetDataType(PD_Tensor *tensor) {
  return tensor ? pd_data_type(tensor->dtype) : PD_DATA_UNK;
}

PD_OneDimArrayInt32 *PD_TensorGetShape(PD_Tensor *tensor) {
  if (!tensor) return NULL;
  PD_OneDimArrayInt32 *shape = pd_array(tensor->rank > 0 ? tensor->rank : 0, sizeof(int32_t));
  for (int axis = 0; shape && axis < tensor->rank; axis++) {
    if (tensor->dims[axis] > INT32_MAX) {
      PD_OneDimArrayInt32Destroy(shape);
      return pd_fail("a size of '%s' does not fit in 32 bits", tensor->name);
    }
    shape->data[axis] = (int32_t)tensor->dims[axis];
  }
  return shape;
}

PD_TwoDimArraySize *PD_TensorGetLod(PD_Tensor *tensor) {
  if (!tensor) return NULL;
  oar_lod_level levels[OAR_MAX_LOD_LEVELS];
  size_t count = view_lod(tensor->lod, levels);
  for (; tensor->storage && count < oar_tensor_lod_levels(tensor->storage); count++) {
    levels[count] = oar_tensor_lod(tensor->storage, count);
  }
  return copy_lod(levels, count);
}

void PD_TensorReshape(PD_Tensor *tensor, size_t rank, int32_t *dims) {
  if (!is_writable(tensor)) return;
  const bool fits = rank <= OAR_MAX_RANK && (dims || rank == 0);
  tensor->rank = fits ? (int)rank : -1;
  for (int axis = 0; axis < tensor->rank; axis++) tensor->dims[axis] = dims[axis];
  if (!fits) fail_write(tensor, "the shape has too many axes, or no sizes");
}

void PD_TensorSetLod(PD_Tensor *tensor, PD_TwoDimArraySize *lod) {
  if (!is_writable(tensor)) return;
  oar_lod_level levels[OAR_MAX_LOD_LEVELS];
  const bool fits = !lod || lod->size <= OAR_MAX_LOD_LEVELS;
  PD_TwoDimArraySizeDestroy(tensor->lod);
  tensor->lod = fits ? copy_lod(levels, view_lod(lod, levels)) : NULL;
  if (!tensor->lod) fail_write(tensor, fits ? "out of memory" : "the LoD has too many levels");
}

static void *mutable_data(PD_Tensor *tensor, oar_dtype dtype, PD_PlaceType place) {
  if (!is_writable(tensor)) return NULL;
  if (place != PD_PLACE_CPU) return fail_write(tensor, "inputs are filled in host memory");
  tensor->dtype = dtype;
  const int64_t bytes = byte_count(tensor);
  if (bytes < 0) return fail_write(tensor, "it has no shape to fill: call PD_TensorReshape first");
  if (!holds_its_shape(tensor)) {
    oar_tensor_release(tensor->storage);
    if (oar_tensor_create(OAR_U8, 1, &bytes, &tensor->storage, NULL) != OAR_OK) {
      return fail_write(tensor, "out of memory");
    }
  }
  return oar_tensor_data(tensor->storage);
}

static void copy_from_cpu(PD_Tensor *tensor, oar_dtype dtype, const void *data) {
  void *target = mutable_data(tensor, dtype, PD_PLACE_CPU);
  if (!target || byte_count(tensor) == 0) return;
  if (data) {
    memcpy(target, data, byte_count(tensor));
  } else {
    fail_write(tensor, "the data to copy is NULL");
  }
}

static void copy_to_cpu(PD_Tensor *tensor, oar_dtype dtype, void *data) {
  oar_tensor *value = pd_tensor_value(tensor), *converted = NULL;
  if (value && tensor->dtype != dtype) oar_tensor_copy(value, dtype, &converted, &pd_error);
  const oar_tensor *source = value && tensor->dtype == dtype ? value : converted;
  if (source && data) oar_tensor_read(source, 0, oar_tensor_count(source), data);
  oar_tensor_release(converted);
  oar_tensor_release(value);
}

static void *borrow_data(PD_Tensor *tensor, oar_dtype dtype, PD_PlaceType *place, int32_t *count) {
  oar_tensor *value = pd_tensor_value(tensor);
  void *data = value ? oar_tensor_data(value) : NULL;
  if (value && tensor->dtype != dtype) {
    data = pd_fail("'%s' holds %s, not %s", tensor->name, oar_dtype_name(tensor->dtype),
                   oar_dtype_name(dtype));
  } else if (value && oar_tensor_count(value) > INT32_MAX) {
    data = pd_fail("the count of '%s' does not fit in 32 bits", tensor->name);
  }
  if (place) *place = data ? PD_PLACE_CPU : PD_PLACE_UNK;
  if (count) *count = data ? (int32_t)oar_tensor_count(value) : 0;
  oar_tensor_release(value);
  return data;
}

#define DEFINE_ELEMENTS(Name, type, dtype)                                            \
  void PD_TensorCopyFromCpu##Name(PD_Tensor *tensor, const type *data) {              \
    copy_from_cpu(tensor, dtype, data);                                               \
  }                                                                                   \
  void PD_TensorCopyToCpu##Name(PD_Tensor *tensor, type data[]) {                     \
    copy_to_cpu(tensor, dtype, data);                                                 \
  }                                                                                   \
  type *PD_TensorMutableData##Name(PD_Tensor *tensor, PD_PlaceType place) {           \
    return mutable_data(tensor, dtype, place);                                        \
  }                                                                                   \
  type *PD_TensorData##Name(PD_Tensor *tensor, PD_PlaceType *place, int32_t *count) { \
    return borrow_data(tensor, dtype, place, count);                                  \
  }
DEFINE_ELEMENTS(Float, float, OAR_F32)
DEFINE_ELEMENTS(Int64, int64_t, OAR_I64)
DEFINE_ELEMENTS(Int32, int32_t, OAR_I32)
DEFINE_ELEMENTS(Uint8, uint8_t, OAR_U8)
DEFINE_ELEMENTS(Int8, int8_t, OAR_I8)
