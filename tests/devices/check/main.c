/* check_device PLACE [--kernels | --time]: with --kernels it leaves out the networks, and with
 * --time it also times the main kernels. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "check.h"

#define TOLERANCE 2e-5 /* as a share of the largest result */

typedef struct {
  int on_cpu, on_device;
  double kernel_seconds;
} tally;

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void count_step(void *arg, const oar_step_profile *step) {
  tally *steps = arg;
  ++*(step->place.kind == OAR_PLACE_CPU ? &steps->on_cpu : &steps->on_device);
  if (step->flops > 0) steps->kernel_seconds = step->seconds;
}

/* Other types than float32 must have the same bits. */
static double distance(const oar_tensor *actual, const oar_tensor *expected) {
  const int rank = oar_tensor_rank(expected);
  if (oar_tensor_dtype(actual) != oar_tensor_dtype(expected) || oar_tensor_rank(actual) != rank ||
      memcmp(oar_tensor_dims(actual), oar_tensor_dims(expected), rank * sizeof(int64_t)) != 0)
    return INFINITY;
  const float *ours = oar_tensor_data(actual), *theirs = oar_tensor_data(expected);
  if (memcmp((const void *)ours, (const void *)theirs, oar_tensor_bytes(expected)) == 0) return 0;
  if (oar_tensor_dtype(expected) != OAR_F32) return INFINITY;
  double largest = 0, worst = 0;
  for (int64_t i = 0; i < oar_tensor_count(expected); i++) {
    if (isnan(ours[i] - theirs[i])) return INFINITY;
    largest = fmax(largest, fabsf(theirs[i]));
    worst = fmax(worst, fabsf(ours[i] - theirs[i]));
  }
  return worst / largest;
}

static oar_status run_program(const recipe *made, oar_place place, const oar_run_options *options,
                              oar_tensor **results, oar_error *err) {
  const oar_run_request request = {{made->feed_count, made->feed_names},
                                   made->feeds,
                                   {made->fetch_count, made->fetch_names},
                                   place,
                                   .options = options};
  return oar_program_run(made->program, made->weights, &request, results, err);
}

/* It runs as a program, whose weights are variables, and as a model, which is not profiled, so
 * that its work is queued as in use. */
static bool check(const char *text, oar_place place) {
  recipe made;
  oar_error err;
  oar_model *model = NULL;
  oar_tensor *results[3][RECIPE_LIMIT] = {0};
  tally steps = {0};
  const oar_run_options counting = {.profile = count_step, .arg = &steps};
  oar_status status = recipe_read(text, &made, &err);
  if (status == OAR_OK) status = run_program(&made, (oar_place){0}, NULL, results[0], &err);
  if (status == OAR_OK) status = run_program(&made, place, &counting, results[1], &err);
  if (status == OAR_OK) status = recipe_load(&made, place, &model, &err);
  if (status == OAR_OK) status = oar_model_run(model, made.feeds, results[2], NULL, &err);
  double worst = 0;
  for (size_t i = 0; i < made.fetch_count; i++) {
    for (int run = 1; status == OAR_OK && run < 3; run++)
      worst = fmax(worst, distance(results[run][i], results[0][i]));
    for (int run = 0; run < 3; run++) oar_tensor_release(results[run][i]);
  }
  const bool passed = status == OAR_OK && worst <= TOLERANCE && steps.on_device && !steps.on_cpu;
  printf("%-5s %7.1e  %.84s\n", passed ? "ok" : "FAILS", worst, text);
  if (status != OAR_OK) printf("      %s\n", err.message);
  if (steps.on_cpu) printf("      %d steps ran on the CPU\n", steps.on_cpu);
  oar_model_destroy(model);
  recipe_clear(&made);
  return passed;
}

static bool time_layer(layer what, oar_place place) {
  char text[256];
  if (what.side == 0) {
    snprintf(text, sizeof text, "matmul_v2 X=%d,%d Y=w%d,%d", what.pixels, what.in, what.in,
             what.out);
  } else {
    snprintf(text, sizeof text,
             "conv2d Input=1,%d,%d,%d Filter=w%d,%d,%d,%d groups:%d paddings:%d >Output", what.in,
             what.pixels, what.pixels, what.out, what.in / what.groups, what.side, what.side,
             what.groups, what.side / 2);
  }
  recipe made;
  oar_error err;
  oar_model *model = NULL;
  oar_status status = recipe_read(text, &made, &err);
  if (status == OAR_OK) status = recipe_load(&made, place, &model, &err);
  double least = INFINITY;
  for (int run = 0; status == OAR_OK && run < TIMED_RUNS; run++) {
    tally steps = {0};
    oar_tensor *result;
    status = oar_model_run(model, made.feeds, &result,
                           &(oar_run_options){.profile = count_step, .arg = &steps}, &err);
    oar_tensor_release(result);
    least = fmin(least, steps.kernel_seconds);
  }
  if (status == OAR_OK) {
    const double baseline = place.kind == OAR_PLACE_CUDA ? time_baseline(what, place.index) : 0;
    printf("%10.1f", 1e6 * least);
    baseline > 0 ? printf("%14.1f", 1e6 * baseline) : printf("%14s", "-");
    printf("  %s\n", text);
  } else {
    printf("FAILS %s: %s\n", text, err.message);
  }
  oar_model_destroy(model);
  recipe_clear(&made);
  return status == OAR_OK;
}

static int time_layers(oar_place place) {
  static const layer layers[] = {
      {128, 768, 3072, 0, 1}, {1024, 1024, 1024, 0, 1}, {240, 120, 6625, 0, 1},
      {56, 64, 64, 3, 1},     {14, 1024, 256, 1, 1},    {7, 512, 512, 3, 1},
      {160, 96, 24, 3, 1},    {160, 48, 48, 1, 1},      {80, 192, 192, 5, 192},
  };
  int failures = 0;
  printf("\nMicroseconds to launch and wait, the least of %d:\n%10s%14s\n", TIMED_RUNS, "Oar",
         "cuBLAS/cuDNN");
  for (size_t i = 0; i < sizeof layers / sizeof *layers; i++)
    failures += !time_layer(layers[i], place);
  return failures;
}

int main(int argc, char **argv) {
  const bool kernels_only = argc == 3 && strcmp(argv[2], "--kernels") == 0;
  const bool timed = argc == 3 && strcmp(argv[2], "--time") == 0;
  if (argc != 2 && !kernels_only && !timed) {
    fputs("usage: check_device cuda:N|xpu:N [--kernels | --time]\n", stderr);
    return 2;
  }
  oar_place place;
  oar_device_info device;
  oar_error err;
  if (oar_place_parse(argv[1], &place, &err) != OAR_OK ||
      oar_device_describe(place, &device, &err) != OAR_OK) {
    fprintf(stderr, "check_device: %s\n", err.message);
    return 2;
  }
  printf("%s (%s)\n", device.name, device.driver);
  int cases = 0, failures = 0;
  for (const char *const *text = kernel_cases; *text; text++, cases++)
    failures += !check(*text, place);
  for (const char *const *text = network_cases; *text && !kernels_only; text++, cases++)
    failures += !check(*text, place);
  printf("%d of %d cases agree with the CPU\n", cases - failures, cases);
  if (timed) failures += time_layers(place);
  return failures > 0;
}
