/* Paddle's C inference API, on the demo model, which reads a line of digits. */
#include <stdlib.h>
#include <string.h>

#include "oar/oar.h"
#include "pd_inference_api.h"
#include "support/check.h"

#define DIGITS EXAMPLES "/digits"

static const int64_t sample_digits[] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3};
static int32_t sample_shape[] = {1, 1, 7, 60};
static float sample[7 * 60];

static int load_sample(void **state) {
  (void)state;
  oar_state *file;
  oar_tensor *picture;
  assert_ok(oar_load(DIGITS "/sample.npy", NULL, &file, &test_error));
  assert_ok(oar_state_get_tensor(file, "tensor", &picture, &test_error));
  oar_tensor_read(picture, 0, sizeof sample / sizeof *sample, sample);
  oar_tensor_release(picture);
  oar_state_destroy(file);
  return 0;
}

static PD_Config *config_of_files(void) {
  PD_Config *config = PD_ConfigCreate();
  PD_ConfigSetModel(config, DIGITS "/model.pdmodel", DIGITS "/model.pdiparams");
  return config;
}

static void assert_last_error(const char *text) {
  if (!strstr(PD_OarLastError(), text)) fail_msg("'%s' lacks '%s'", PD_OarLastError(), text);
}

static void assert_reads_sample(PD_Predictor *predictor) {
  PD_Tensor *input = PD_PredictorGetInputHandle(predictor, "picture");
  PD_Tensor *output = PD_PredictorGetOutputHandle(predictor, "digits");
  PD_TensorReshape(input, 4, sample_shape);
  PD_TensorCopyFromCpuFloat(input, sample);
  assert_true(PD_PredictorRun(predictor));
  int64_t digits[10];
  PD_TensorCopyToCpuInt64(output, digits);
  assert_memory_equal(digits, sample_digits, sizeof digits);
  PD_TensorDestroy(input);
  PD_TensorDestroy(output);
}

static void describes_its_inputs_and_outputs(void **state) {
  (void)state;
  PD_Predictor *predictor = PD_PredictorCreate(config_of_files());
  PD_OneDimArrayCstr *names = PD_PredictorGetOutputNames(predictor);
  PD_IOInfos *infos = PD_PredictorGetInputInfos(predictor);
  assert_int_equal(names->size, PD_PredictorGetOutputNum(predictor));
  assert_string_equal(names->data[1], "scores");
  assert_int_equal(infos->size, 1);
  assert_string_equal(infos->io_info[0]->name->data, "picture");
  assert_int_equal(infos->io_info[0]->dtype, PD_DATA_FLOAT32);
  assert_memory_equal(infos->io_info[0]->shape->data, ((int64_t[]){-1, 1, 7, -1}), 32);
  PD_IOInfosDestroy(infos);
  PD_OneDimArrayCstrDestroy(names);
  PD_PredictorDestroy(predictor);
}

static size_t read_file(const char *path, char *bytes, size_t capacity) {
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  const size_t size = fread(bytes, 1, capacity, file);
  fclose(file);
  return size;
}

static void loads_from_a_folder_or_memory_and_clones_outlive_it(void **state) {
  (void)state;
  static char program[8192], params[8192];
  PD_Config *configs[] = {PD_ConfigCreate(), PD_ConfigCreate()};
  PD_ConfigSetModelDir(configs[0], DIGITS);
  PD_ConfigSetModelBuffer(configs[1], program, read_file(DIGITS "/model.pdmodel", program, 8192),
                          params, read_file(DIGITS "/model.pdiparams", params, 8192));
  memset(program, 0, sizeof program);
  for (int i = 0; i < 2; i++) {
    PD_ConfigEnableMKLDNN(configs[i]);
    PD_ConfigSwitchIrOptim(configs[i], FALSE);
    assert_true(PD_ConfigMkldnnEnabled(configs[i]) && !PD_ConfigIrOptim(configs[i]));
    PD_Predictor *predictor = PD_PredictorCreate(configs[i]);
    PD_Predictor *clone = PD_PredictorClone(predictor);
    assert_reads_sample(predictor);
    PD_PredictorDestroy(predictor);
    assert_reads_sample(clone);
    PD_PredictorDestroy(clone);
  }
}

static void handles_follow_new_shapes_with_no_copy(void **state) {
  (void)state;
  PD_Predictor *predictor = PD_PredictorCreate(config_of_files());
  PD_Tensor *input = PD_PredictorGetInputHandle(predictor, "picture");
  PD_Tensor *output = PD_PredictorGetOutputHandle(predictor, "digits");
  assert_reads_sample(predictor);
  PD_TensorReshape(input, 4, (int32_t[]){3, 1, 7, 60});
  float *pixels = PD_TensorMutableDataFloat(input, PD_PLACE_CPU);
  for (int i = 0; i < 3 * 420; i++) pixels[i] = sample[i % 420];
  size_t offsets[] = {0, 1, 3};
  PD_TensorSetLod(
      input, &(PD_TwoDimArraySize){1, &(PD_OneDimArraySize *){&(PD_OneDimArraySize){3, offsets}}});
  assert_true(PD_PredictorRun(predictor));

  PD_PlaceType place;
  int32_t count, narrow[30];
  const int64_t *digits = PD_TensorDataInt64(output, &place, &count);
  PD_OneDimArrayInt32 *shape = PD_TensorGetShape(output);
  PD_TwoDimArraySize *lod = PD_TensorGetLod(input);
  assert_true(place == PD_PLACE_CPU && count == 30 && shape->size == 2 && shape->data[0] == 3);
  assert_int_equal(PD_TensorGetDataType(output), PD_DATA_INT64);
  assert_memory_equal(digits + 20, sample_digits, sizeof sample_digits);
  assert_memory_equal(lod->data[0]->data, offsets, sizeof offsets);
  PD_TensorCopyToCpuInt32(output, narrow);
  assert_int_equal(narrow[25], 9);
  assert_null(PD_TensorDataFloat(output, &place, &count));
  assert_last_error("holds int64");
  PD_OneDimArrayInt32Destroy(shape);
  PD_TwoDimArraySizeDestroy(lod);
  PD_PredictorDestroy(predictor);
  PD_TensorDestroy(output);
}

static void a_bad_input_fails_the_run_and_no_more(void **state) {
  (void)state;
  PD_Predictor *predictor = PD_PredictorCreate(config_of_files());
  PD_Tensor *input = PD_PredictorGetInputHandle(predictor, "picture");
  assert_null(PD_PredictorGetInputHandle(predictor, "image"));
  assert_last_error("no input 'image'");
  PD_TensorCopyFromCpuFloat(input, sample);
  assert_false(PD_PredictorRun(predictor));
  assert_last_error("PD_TensorReshape");

  assert_reads_sample(predictor);
  PD_TensorReshape(input, 4, (int32_t[]){2, 1, 7, 60}); /* more than was copied */
  assert_false(PD_PredictorRun(predictor));
  assert_last_error("'picture' is not set");
  assert_null(PD_TensorDataInt64(PD_PredictorGetOutputHandle(predictor, "digits"), NULL, NULL));

  PD_TensorReshape(input, 4, (int32_t[]){INT32_MAX, INT32_MAX, INT32_MAX, 1});
  assert_null(PD_TensorMutableDataFloat(input, PD_PLACE_CPU));
  assert_false(PD_PredictorRun(predictor));
  assert_reads_sample(predictor);
  PD_PredictorDestroy(predictor);
}

static void what_cannot_be_loaded_or_honoured_gives_null_and_a_reason(void **state) {
  (void)state;
  PD_Config *config = config_of_files();
  PD_ConfigEnableTensorRtEngine(config, 1, 1, 1, PD_PRECISION_HALF, FALSE, FALSE);
  assert_null(PD_PredictorCreate(config));
  assert_last_error("TensorRT");

  config = PD_ConfigCreate();
  PD_ConfigSetModelDir(config, "没有 这个");
  PD_Predictor *predictor = PD_PredictorCreate(config);
  PD_TensorReshape(PD_PredictorGetInputHandle(predictor, "picture"), 4, sample_shape);
  assert_false(PD_PredictorRun(predictor));
  assert_last_error("没有 这个");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(describes_its_inputs_and_outputs),
      cmocka_unit_test(loads_from_a_folder_or_memory_and_clones_outlive_it),
      cmocka_unit_test(handles_follow_new_shapes_with_no_copy),
      cmocka_unit_test(a_bad_input_fails_the_run_and_no_more),
      cmocka_unit_test(what_cannot_be_loaded_or_honoured_gives_null_and_a_reason),
  };
  return cmocka_run_group_tests(tests, load_sample, NULL);
}
