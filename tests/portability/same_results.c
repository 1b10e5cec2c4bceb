/* same_results write|check RESULTS PREFIX...: runs each model seed found. One CPU writes
 * the outputs to RESULTS, and another checks that its own are near them. */
#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/save.h"
#include "fuzz/model_case.h"
#include "graph/program.h"
#include "oar/system.h"

#define TOLERANCE 1e-4 /* of the largest magnitude in an output */

static void require(oar_status status) { fuzz_require(status == OAR_OK, "the call succeeds"); }

static double distance(const oar_tensor *got, const oar_tensor *expected) {
  if (got->dtype != expected->dtype || !oar_shape_equal(&got->shape, &expected->shape))
    return INFINITY;
  if (memcmp(got->data, expected->data, oar_tensor_bytes(got)) == 0) return 0;
  oar_tensor *a, *b;
  const bool complex = got->dtype == OAR_C64 || got->dtype == OAR_C128;
  require(oar_tensor_copy(got, complex ? OAR_C128 : OAR_F64, &a, &fuzz_error));
  require(oar_tensor_copy(expected, a->dtype, &b, &fuzz_error));
  double scale = 1e-30, error = 0;
  for (size_t i = 0; i < oar_tensor_bytes(a) / sizeof(double); i++) {
    const double x = ((double *)a->data)[i], y = ((double *)b->data)[i];
    if (isfinite(y)) scale = fmax(scale, fabs(y));
    if (x != y && !(isnan(x) && isnan(y)))
      error = isnan(x - y) ? INFINITY : fmax(error, fabs(x - y));
  }
  oar_tensor_release(a);
  oar_tensor_release(b);
  return error / scale;
}

static bool run(const model_case *parts, model_tensors *outputs) {
  const oar_model_options options = {.precision = OAR_PRECISION_EXACT};
  oar_model *model;
  model_tensors feeds = {0};
  model_tensors_read(&feeds, &parts->feeds);
  bool ran = oar_model_load_memory(parts->program.memory, parts->program.size, parts->params.memory,
                                   parts->params.size, &options, &model, NULL) == OAR_OK;
  ran = ran && oar_model_input_count(model) == feeds.count &&
        oar_model_output_count(model) <= MODEL_CASE_MOST_TENSORS &&
        oar_model_run(model, feeds.items, outputs->items, NULL, NULL) == OAR_OK;
  if (ran) outputs->count = oar_model_output_count(model);
  oar_model_destroy(model);
  model_tensors_clear(&feeds);
  return ran;
}

static void outputs_of(const char *path, model_tensors *outputs) {
  char *content;
  size_t size;
  require(oar_read_file(path, INT32_MAX, &content, &size, &fuzz_error));
  const model_case parts = model_case_split((uint8_t *)content, size);
  oar_program *program;
  require(oar_program_parse(parts.program.memory, parts.program.size, &program, &fuzz_error));
  if (!model_has_effects(program)) run(&parts, outputs);
  oar_program_destroy(program);
  oar_free(content);
}

static void record(const model_tensors *outputs, oar_sink *sink) {
  oar_sink_number(sink, outputs->count, 1);
  for (size_t i = 0; i < outputs->count; i++)
    require(oar_stream_write(sink, outputs->items[i], &fuzz_error));
}

static double compare(const model_tensors *outputs, oar_cursor *cursor) {
  uint64_t count;
  require(oar_cursor_number(cursor, 1, &count, &fuzz_error));
  double worst = count == outputs->count ? 0 : INFINITY;
  for (size_t i = 0; i < count; i++) {
    oar_tensor *expected;
    require(oar_stream_read(cursor, &expected, &fuzz_error));
    if (i < outputs->count) worst = fmax(worst, distance(outputs->items[i], expected));
    oar_tensor_release(expected);
  }
  return worst;
}

int main(int argc, char **argv) {
  fuzz_require(argc > 3, "there are a verb, a file and a prefix");
  const bool writing = strcmp(argv[1], "write") == 0;
  glob_t seeds = fuzz_list_files(argv + 3);
  oar_sink sink = {0};
  oar_source source = {0};
  oar_cursor cursor = {&source};
  if (!writing) require(oar_source_open(argv[2], &source, &fuzz_error));
  size_t ran = 0, differ = 0;
  double worst = 0;
  for (size_t i = 0; i < seeds.gl_pathc; i++) {
    model_tensors outputs = {0};
    outputs_of(seeds.gl_pathv[i], &outputs);
    ran += outputs.count > 0;
    if (writing) record(&outputs, &sink);
    const double error = writing ? 0 : compare(&outputs, &cursor);
    if (error > TOLERANCE) printf("%s is off by %g\n", seeds.gl_pathv[i], error);
    differ += error > TOLERANCE;
    worst = fmax(worst, error);
    model_tensors_clear(&outputs);
  }
  if (writing) require(oar_save_bytes(argv[2], sink.buffer, sink.size, &fuzz_error));
  printf("%s kernels: %zu models ran, %zu differ, worst error %.1e\n", oar_cpu_isa(), ran, differ,
         worst);
  oar_sink_clear(&sink);
  oar_source_close(&source);
  globfree(&seeds);
  return differ > 0 || ran == 0;
}
