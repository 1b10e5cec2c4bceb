#include "kernels/overlap.h"

#include <math.h>

#include "support/check.h"

enum { SCORES = 3000, BOXES = 50 };

static void scores_rank_in_order_and_ties_stay(void **state) {
  (void)state;
  static float scores[SCORES];
  static oar_ranked ranked[SCORES], spare[SCORES];
  for (int round = 0; round < 100; round++) {
    const int64_t count = random_between(0, round % 2 ? SCORES : 60),
                  top = round % 5 ? random_between(0, 200) : -1;
    int64_t above = 0;
    for (int64_t i = 0; i < count; i++) {
      scores[i] = (float)random_between(-300, 300) / 7;
      above += scores[i] > -20;
    }
    assert_int_equal(oar_overlap()->scores_above(scores, count, -20, ranked), above);
    const int64_t kept = oar_rank(ranked, spare, above, top);
    assert_int_equal(kept, top < 0 ? above : oar_min(top, above));
    for (int64_t place = 0; place < kept; place += 1 + kept / 50) {
      const uint32_t item = ranked[place].item;
      int64_t ahead = 0;
      for (int64_t i = 0; i < count; i++)
        ahead += scores[i] > scores[item] || (scores[i] == scores[item] && i < item);
      assert_int_equal(ahead, place);
      assert_true(oar_key_score(ranked[place].key) == scores[item]);
    }
  }
}

static void random_box(float *box) {
  for (int axis = 0; axis < 2; axis++) {
    box[axis] = (float)random_between(0, 30);
    box[2 + axis] = box[axis] + (float)random_between(1, 20);
  }
}

static float reference(const float *a, const float *b, float margin) {
  const float common[] = {fmaxf(a[0], b[0]), fmaxf(a[1], b[1]), fminf(a[2], b[2]),
                          fminf(a[3], b[3])};
  const float area = oar_box_area(common, margin);
  return area / (oar_box_area(a, margin) + oar_box_area(b, margin) - area);
}

static void sets_agree_with_pairs(void **state) {
  (void)state;
  for (int round = 0; round < 40; round++) {
    const bool gaussian = round & 2;
    float boxes[BOXES][4], worst[BOXES] = {0}, fields[OAR_BOX_FIELDS * BOXES];
    oar_box_set set = {fields, BOXES, 0, (float)(round & 1)};
    for (int i = 0; i < BOXES; i++) {
      random_box(boxes[i]);
      float least = 1;
      for (int j = 0; j < i; j++) {
        const float overlap = reference(boxes[i], boxes[j], set.margin);
        worst[i] = fmaxf(worst[i], overlap);
        least = fminf(least, gaussian ? expf(2 * (worst[j] * worst[j] - overlap * overlap))
                                      : (1 - overlap) / (1 - worst[j]));
      }
      assert_int_equal(oar_overlap()->exceeds(&set, boxes[i], 0.3F), worst[i] > 0.3F);
      const float decay = oar_overlap()->decay(&set, boxes[i], gaussian, 2);
      assert_floats_near(&decay, &least, 1, 1e-6);
    }
  }
}

/* Turned by the same angle, and listed in either direction. */
static void as_polygon(const float *box, float angle, bool backwards, float *polygon) {
  for (int i = 0; i < 4; i++) {
    const int corner = backwards ? 3 - i : i;
    const float x = box[corner == 1 || corner == 2 ? 2 : 0], y = box[corner < 2 ? 1 : 3];
    polygon[2 * i] = x * cosf(angle) - y * sinf(angle);
    polygon[2 * i + 1] = x * sinf(angle) + y * cosf(angle);
  }
}

static void polygons_agree_with_boxes(void **state) {
  (void)state;
  for (int round = 0; round < 500; round++) {
    float a[4], b[4], polygon_a[8], polygon_b[8];
    random_box(a);
    random_box(b);
    as_polygon(a, (float)(round % 7), round & 1, polygon_a);
    as_polygon(b, (float)(round % 7), round & 2, polygon_b);
    assert_true(fabsf(oar_polygon_overlap(polygon_a, polygon_b, 4) - reference(a, b, 0)) < 1e-5F);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(scores_rank_in_order_and_ties_stay),
                                     cmocka_unit_test(sets_agree_with_pairs),
                                     cmocka_unit_test(polygons_agree_with_boxes)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
