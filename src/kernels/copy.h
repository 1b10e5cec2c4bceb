/* Strided copies: every operator that only moves elements comes down to these. */
#ifndef OAR_KERNELS_COPY_H
#define OAR_KERNELS_COPY_H

#include "base/team.h"
#include "kernels/dispatch.h"

/* The highest rank of a copy. Tiling splits each axis of a tensor in two. */
#define OAR_COPY_MAX_RANK 32

/* Copies an array of sizes `dims`. Strides are in elements, and may be negative or, in the source,
 * 0. The two sides must not overlap. `team` may be NULL. */
void oar_copy_strided(const oar_team *team, int rank, const int64_t *dims, size_t element_size,
                      const void *source, const int64_t *source_strides, void *target,
                      const int64_t *target_strides);

void oar_copy_bytes(const oar_team *team, const void *source, void *target, int64_t bytes);

/* Stores `count` copies of `element`. */
void oar_fill(const oar_team *team, const void *element, size_t element_size, void *target,
              int64_t count);

/* One axis of a copy, with its steps in bytes. */
typedef struct {
  int64_t size, source, target;
} oar_copy_axis;

typedef void oar_plane_copy(const char *source, char *target, oar_copy_axis rows,
                            oar_copy_axis columns, int64_t item_bytes);

typedef struct {
  oar_plane_copy *move; /* any steps and any item */
  /* Aligned items of four bytes, adjacent along the source's rows and the target's columns. */
  oar_plane_copy *transpose;
  /* Item i of the dense target is at source + step * indices[i]. */
  void (*gather)(const char *source, int64_t step, const int64_t *indices, int64_t count,
                 char *target, int64_t item_bytes);
} oar_copy_kernels;
OAR_DECLARE_KERNELS(copy);

#endif
