/* A polygon is a signed sum of the triangles that fan out from its first corner, so the common area
 * of two is a signed sum over pairs of triangles, and those are convex. */
#include "kernels/overlap.h"

#include <math.h>

typedef struct {
  double x, y;
} point;

/* Rounding aside, a cut adds one corner. It can never more than double them. */
#define MAX_CORNERS (3 * 2 * 2 * 2)

/* Twice the signed area. */
static double turn(point a, point b, point c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

static double fan_triangle(const float *polygon, int index, point *triangle) {
  const int corners[] = {0, index, index + 1};
  for (int i = 0; i < 3; i++)
    triangle[i] = (point){polygon[2 * corners[i]], polygon[2 * corners[i] + 1]};
  return turn(triangle[0], triangle[1], triangle[2]);
}

/* Keeps the part of a convex shape on one side of the line from a to b. */
static int cut(point *shape, int count, point a, point b, double side) {
  point kept[MAX_CORNERS];
  int size = 0;
  for (int i = 0; i < count; i++) {
    const point from = shape[i], to = shape[(i + 1) % count];
    const double near = side * turn(a, b, from), far = side * turn(a, b, to);
    if (near >= 0) kept[size++] = from;
    if (near * far < 0) {
      const double share = near / (near - far);
      kept[size++] = (point){from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
    }
  }
  memcpy(shape, kept, size * sizeof(point));
  return size;
}

static bool lie_apart(const float *a, const float *b, int corners) {
  for (int axis = 0; axis < 2; axis++) {
    float low[] = {INFINITY, INFINITY}, high[] = {-INFINITY, -INFINITY};
    for (int i = 0; i < 2 * corners; i++) {
      const int which = i % 2;
      const float value = (which ? b : a)[i - which + axis];
      low[which] = value < low[which] ? value : low[which];
      high[which] = value > high[which] ? value : high[which];
    }
    if (low[0] > high[1] || low[1] > high[0]) return true;
  }
  return false;
}

float oar_polygon_overlap(const float *a, const float *b, int corners) {
  if (lie_apart(a, b, corners)) return 0;
  double area_a = 0, area_b = 0, common = 0;
  for (int i = 1; i + 1 < corners; i++) {
    point knife[3], shape[MAX_CORNERS];
    area_a += fan_triangle(a, i, shape);
    const double knife_area = fan_triangle(b, i, knife), side = knife_area < 0 ? -1 : 1;
    area_b += knife_area;
    for (int j = 1; knife_area != 0 && j + 1 < corners; j++) {
      fan_triangle(a, j, shape);
      int count = 3;
      for (int edge = 0; edge < 3; edge++)
        count = cut(shape, count, knife[edge], knife[(edge + 1) % 3], side);
      for (int k = 1; k + 1 < count; k++) common += side * turn(shape[0], shape[k], shape[k + 1]);
    }
  }
  if (area_a == 0 || area_b == 0) return 0;
  return (float)(fabs(common) / (fabs(area_a) + fabs(area_b) - fabs(common)));
}
