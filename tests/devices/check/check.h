/* check_device: runs small programs on a device and on the CPU, and compares them. */
#ifndef OAR_TESTS_CHECK_DEVICE_H
#define OAR_TESTS_CHECK_DEVICE_H

#include "oar/oar.h"

/* A recipe is a line of operators, parted by ";". Each is its type, and then any of:
 *   X=2,3     an input of that shape, fed with floats in [-1, 1)
 *   X=w2,3    a weight; p2,3 is a positive one
 *   X=i2,3    an input of int64 from 0 to 2
 *   X=$0      the first output of operator 0; $ is that of the one before
 *   axis:1,2  an attribute: numbers, or a word
 *   >Y        an output, where it is not just Out
 * The last operator's outputs are the results. NULL ends the list. */
extern const char *const kernel_cases[], *const network_cases[];

#define RECIPE_LIMIT 64
typedef char recipe_name[16];

typedef struct {
  oar_program *program;
  oar_scope *weights;
  size_t feed_count, fetch_count, var_count;
  oar_tensor *feeds[RECIPE_LIMIT];
  const char *feed_names[RECIPE_LIMIT], *fetch_names[RECIPE_LIMIT];
  recipe_name names[4 * RECIPE_LIMIT];
} recipe;

/* The recipe is to be cleared whatever the result. */
oar_status recipe_read(const char *text, recipe *made, oar_error *err);
void recipe_clear(recipe *made);
/* As a model, whose weights are constants. */
oar_status recipe_load(const recipe *made, oar_place place, oar_model **model, oar_error *err);

/* A square convolution that keeps the size, over one image. A `side` of 0 is a matrix product, of
 * `pixels` rows. */
typedef struct {
  int pixels, in, out, side, groups;
} layer;

#define TIMED_RUNS 20
double now(void);

/* The least seconds of a call and a wait in cuBLAS or cuDNN, or 0 where they are not installed. */
double time_baseline(layer what, int device);

#endif
