/* safetensors, and what Oar adds to its metadata. docs/safetensors.md is the specification. */
#ifndef OAR_FORMATS_SAFETENSORS_H
#define OAR_FORMATS_SAFETENSORS_H

#include "formats/format.h"
#include "formats/json.h"

/* The reference library refuses a longer header, so Oar neither reads nor writes one. */
#define OAR_MAX_HEADER_BYTES 100000000

#define OAR_KEY_PREFIX "oar."
#define OAR_KEY_HEADER_CHECKSUM OAR_KEY_PREFIX "header_xxh3"
#define OAR_KEY_VERSION OAR_KEY_PREFIX "version"
#define OAR_KEY_CHECKSUMS OAR_KEY_PREFIX "chunks_xxh3"
#define OAR_KEY_TREE OAR_KEY_PREFIX "tree"
#define OAR_METADATA_VERSION "1"

/* Every header of Oar's starts so, and goes on with the checksum of all that follows the digits. */
#define OAR_HEADER_START "{\"__metadata__\":{\"" OAR_KEY_HEADER_CHECKSUM "\":\""
#define OAR_CHECKSUM_DIGITS 16

/* NULL for complex128, which is stored as pairs of F64. */
const char *oar_safetensors_label(oar_dtype dtype);
/* The checksum of a tensor's description, which also seeds those of its chunks. */
uint64_t oar_safetensors_tag(const char *name, oar_dtype dtype, const oar_shape *shape);

oar_status oar_safetensors_write(oar_writer *writer, oar_sink *sink, oar_error *err);

/* The tree as JSON, with each tensor given by its name. */
oar_status oar_tree_to_json(const oar_writer *writer, oar_sink *sink, oar_error *err);
/* `tensors` maps each name to its value. */
oar_status oar_tree_from_json(oar_state *state, oar_json *json, const oar_map *tensors,
                              oar_tree **root, oar_error *err);

#endif
