/* Runs a model that has a custom operator: "gap", the global average pooling of Paddle's own demo.
 *
 *   custom_op MODEL
 *
 * The model is fed ones, with 1 for each size that it leaves free. */
#include <oar/oar.h>
#include <stdio.h>

typedef struct {
  const float *maps;
  float *means;
  int64_t pixels;
} gap_job;

static void average_map(void *arg, int64_t index, int thread) {
  (void)thread;
  const gap_job *job = arg;
  double sum = 0;
  for (int64_t i = 0; i < job->pixels; i++) sum += job->maps[index * job->pixels + i];
  job->means[index] = (float)(sum / (double)job->pixels);
}

static oar_status run_gap(oar_custom_call *call, void *arg, oar_error *err) {
  (void)arg;
  const oar_tensor *x = oar_custom_call_input(call, 0, 0);
  if (oar_tensor_dtype(x) != OAR_F32 || oar_tensor_rank(x) != 4) {
    (void)snprintf(err->message, sizeof err->message, "X must be float32 NCHW");
    return OAR_INVALID_ARGUMENT;
  }
  const int64_t *dims = oar_tensor_dims(x), out_dims[] = {dims[0], dims[1], 1, 1};
  oar_tensor *out;
  const oar_status status = oar_custom_call_allocate(call, 0, 0, OAR_F32, 4, out_dims, &out);
  if (status != OAR_OK) return status;
  gap_job job = {oar_tensor_data(x), oar_tensor_data(out), dims[2] * dims[3]};
  oar_custom_call_parallel_for(call, dims[0] * dims[1], average_map, &job);
  return OAR_OK;
}

static oar_status run_on_ones(const oar_model *model, oar_error *err) {
  const oar_model_port port = oar_model_input(model, 0);
  int64_t dims[OAR_MAX_RANK];
  for (int axis = 0; axis < port.rank; axis++)
    dims[axis] = port.dims[axis] < 0 ? 1 : port.dims[axis];
  oar_tensor *input, *output = NULL;
  oar_status status = oar_tensor_create(OAR_F32, port.rank, dims, &input, err);
  if (status != OAR_OK) return status;
  for (int64_t i = 0; i < oar_tensor_count(input); i++) ((float *)oar_tensor_data(input))[i] = 1;

  status = oar_model_run(model, &input, &output, NULL, err);
  if (status == OAR_OK && oar_tensor_dtype(output) == OAR_F32) {
    const float *values = oar_tensor_data(output);
    for (int64_t i = 0; i < oar_tensor_count(output); i++) printf("%g\n", values[i]);
  }
  oar_tensor_release(input);
  oar_tensor_release(output);
  return status;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    (void)fputs("usage: custom_op MODEL\n", stderr);
    return 2;
  }
  const oar_custom_op gap = {"gap", OAR_NAMES("X"), OAR_NAMES("Out"), .run = run_gap};
  oar_model *model = NULL;
  oar_error err = {OAR_INVALID_ARGUMENT, "the model must have one input and one output"};
  const bool done = oar_custom_op_register(&gap, &err) == OAR_OK &&
                    oar_model_load(argv[1], NULL, &model, &err) == OAR_OK &&
                    oar_model_input_count(model) == 1 && oar_model_output_count(model) == 1 &&
                    run_on_ones(model, &err) == OAR_OK;
  if (!done) (void)fprintf(stderr, "%s\n", err.message);
  oar_model_destroy(model);
  return done ? 0 : 1;
}
