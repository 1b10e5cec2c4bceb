/* The overlap of boxes, as intersection over union, for non-maximum suppression. */
#ifndef OAR_KERNELS_OVERLAP_H
#define OAR_KERNELS_OVERLAP_H

#include "kernels/dispatch.h"
#include "kernels/ranking.h"

/* A box is left, top, right, bottom. A set holds one array for each of its fields. */
enum { OAR_BOX_AREA = 4, OAR_BOX_WORST_OVERLAP, OAR_BOX_FIELDS };

typedef struct {
  float *fields; /* [OAR_BOX_FIELDS][capacity] */
  int64_t capacity, count;
  float margin; /* added to each length: 1 where both ends are pixels of the box, else 0 */
} oar_box_set;

static inline float oar_box_area(const float *box, float margin) {
  if (box[2] < box[0] || box[3] < box[1]) return 0;
  return (box[2] - box[0] + margin) * (box[3] - box[1] + margin);
}

static inline void oar_box_set_add(oar_box_set *set, const float *box, float worst_overlap) {
  float *fields = set->fields + set->count++;
  for (int side = 0; side < 4; side++) fields[side * set->capacity] = box[side];
  fields[OAR_BOX_AREA * set->capacity] = oar_box_area(box, set->margin);
  fields[OAR_BOX_WORST_OVERLAP * set->capacity] = worst_overlap;
}

/* Adaptive suppression tightens its limit after each box that it keeps. */
static inline float oar_next_overlap_limit(float limit, float eta) {
  return eta < 1 && limit > 0.5F ? limit * eta : limit;
}

typedef struct {
  /* Lists the scores above `threshold`, in their order, and gives how many there are. */
  int64_t (*scores_above)(const float *scores, int64_t count, float threshold, oar_ranked *out);
  /* Whether the overlap with any box of the set is above `limit`, or NaN. */
  bool (*exceeds)(const oar_box_set *set, const float *box, float limit);
  /* Matrix NMS: the factor on the score of a box that ranks below the whole set, which it joins. */
  float (*decay)(oar_box_set *set, const float *box, bool gaussian, float sigma);
} oar_overlap_kernels;
OAR_DECLARE_KERNELS(overlap);

/* The overlap of two simple polygons, convex or not, each a list of (x, y). */
float oar_polygon_overlap(const float *a, const float *b, int corners);

#endif
