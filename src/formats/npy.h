/* NumPy's array file, which is also each member of an npz, and its codes for types. */
#ifndef OAR_FORMATS_NPY_H
#define OAR_FORMATS_NPY_H

#include "formats/format.h"

/* A code such as "f4". Each gives NULL or OAR_NO_DTYPE where there is none. */
const char *oar_numpy_code(oar_dtype dtype);
oar_dtype oar_numpy_dtype(const char *code);
bool oar_numpy_holds(oar_dtype dtype);

/* Enough of an array file's start to tell its header's size, and the most that a header may have.
 */
#define OAR_NPY_PREFIX_BYTES 12
#define OAR_MAX_NPY_HEADER_BYTES 65536

oar_status oar_npy_header_size(const unsigned char *prefix, size_t *size, oar_error *err);
/* `header` has `size` bytes from the file's start, and room for one more. The elements are taken to
 * follow it in `reader`'s file. Elements that are not numbers are OAR_UNIMPLEMENTED. */
oar_status oar_npy_parse_header(const oar_reader *reader, char *header, size_t size,
                                oar_tree **value, oar_error *err);

typedef struct {
  size_t size;
  char bytes[128 + sizeof(oar_shape_string)];
} oar_npy_header;
oar_npy_header oar_npy_header_for(const oar_writer *writer, const oar_tensor_entry *entry);

#endif
