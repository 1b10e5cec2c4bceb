/* Tensors: a type, a shape, optional LoD, and elements. They are reference counted. */
#ifndef OAR_TENSOR_H
#define OAR_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "oar/error.h"
#include "oar/place.h"

OAR_BEGIN_DECLS

#define OAR_MAX_RANK 16
#define OAR_MAX_LOD_LEVELS 8

typedef enum {
  OAR_NO_DTYPE = 0,
  OAR_BOOL,
  OAR_I8,
  OAR_I16,
  OAR_I32,
  OAR_I64,
  OAR_U8,
  OAR_U16,
  OAR_U32,
  OAR_U64,
  OAR_F8_E4M3,
  OAR_F8_E5M2,
  OAR_F16,
  OAR_BF16,
  OAR_F32,
  OAR_F64,
  OAR_C64,
  OAR_C128,
  OAR_DTYPE_COUNT,
} oar_dtype;

/* Bytes in one element. */
OAR_API size_t oar_dtype_size(oar_dtype dtype);
/* NumPy's name, such as "float32". */
OAR_API const char *oar_dtype_name(oar_dtype dtype);
/* Takes NumPy's name or a short one ("bf16", "f32"). Gives OAR_NO_DTYPE for any other. */
OAR_API oar_dtype oar_dtype_from_name(const char *name);
/* To and from the numbers of Paddle's VarType. They give -1 and OAR_NO_DTYPE where there is none.
 */
OAR_API int oar_dtype_to_paddle(oar_dtype dtype);
OAR_API oar_dtype oar_dtype_from_paddle(int64_t number);

/* One level of LoD: `count` offsets that cut the next level, or the rows, into sequences. */
typedef struct {
  size_t count;
  const int64_t *offsets;
} oar_lod_level;

typedef struct oar_tensor oar_tensor;

/* Makes a dense tensor of zeros. The caller owns one reference. Rank 0 is a single element. */
OAR_API oar_status oar_tensor_create(oar_dtype dtype, int rank, const int64_t *dims,
                                     oar_tensor **tensor, oar_error *err);

/* Memory that a tensor borrows. */
typedef struct {
  void *data;                 /* the element at index 0, 0, ... */
  const int64_t *strides;     /* in bytes, of any sign; NULL means dense and row-major */
  bool byte_swapped;          /* the elements are in the other byte order */
  void (*release)(void *arg); /* called, on any thread, when the last reference goes; may be NULL */
  void *arg;
} oar_borrowed_memory;

/* Makes a tensor over the caller's memory, with no copy. On failure `release` is not called. */
OAR_API oar_status oar_tensor_wrap(oar_dtype dtype, int rank, const int64_t *dims,
                                   const oar_borrowed_memory *memory, oar_tensor **tensor,
                                   oar_error *err);

/* Makes a dense copy with the same LoD, converted to `dtype` unless that is OAR_NO_DTYPE. Floats
 * round to nearest even. */
OAR_API oar_status oar_tensor_copy(const oar_tensor *source, oar_dtype dtype, oar_tensor **copy,
                                   oar_error *err);

/* Both are thread-safe and accept NULL. Retain returns its argument. */
OAR_API oar_tensor *oar_tensor_retain(oar_tensor *tensor);
OAR_API void oar_tensor_release(oar_tensor *tensor);

/* Pointers that these return are borrowed from the tensor. */
OAR_API oar_dtype oar_tensor_dtype(const oar_tensor *tensor);
OAR_API int oar_tensor_rank(const oar_tensor *tensor);
OAR_API const int64_t *oar_tensor_dims(const oar_tensor *tensor);
OAR_API int64_t oar_tensor_count(const oar_tensor *tensor);
OAR_API size_t oar_tensor_bytes(const oar_tensor *tensor);

/* Dense and row-major in every tensor that Oar made. */
OAR_API void *oar_tensor_data(const oar_tensor *tensor);

/* Copies `count` elements from row-major position `first` into dense memory, whatever the tensor's
 * strides and byte order. The range must lie inside the tensor. */
OAR_API void oar_tensor_read(const oar_tensor *tensor, int64_t first, int64_t count, void *out);

/* Copies the levels, outermost first. Each must start at 0, never decrease, and end at the size of
 * what it cuts. No levels clears the LoD. */
OAR_API oar_status oar_tensor_set_lod(oar_tensor *tensor, const oar_lod_level *levels,
                                      size_t level_count, oar_error *err);
OAR_API size_t oar_tensor_lod_levels(const oar_tensor *tensor);
OAR_API oar_lod_level oar_tensor_lod(const oar_tensor *tensor, size_t level);

OAR_END_DECLS

#endif
