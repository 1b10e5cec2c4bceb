/* Reads a line of digits with the model in digits/.
 *
 *   run_model examples/digits examples/digits/sample.npy */
#include <oar/oar.h>
#include <stdio.h>

static void draw(const oar_tensor *picture) {
  const float *pixel = oar_tensor_data(picture);
  const int64_t width = oar_tensor_dims(picture)[3];
  for (int64_t i = 0; i < oar_tensor_count(picture); i++) {
    putchar(pixel[i] > 0.6F ? '#' : pixel[i] > 0.2F ? '.' : ' ');
    if (i % width == width - 1) putchar('\n');
  }
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: run_model MODEL PICTURE.npy\n", stderr);
    return 2;
  }
  oar_error err;
  oar_model *model = NULL;
  oar_state *file = NULL;
  oar_tensor *picture = NULL, *digits = NULL;

  /* The model has two outputs. Only one is wanted here. */
  const oar_model_options options = {.outputs = (const char *[]){"digits"}, .output_count = 1};
  oar_status status = oar_model_load(argv[1], &options, &model, &err);
  if (status == OAR_OK) status = oar_load(argv[2], NULL, &file, &err);
  if (status == OAR_OK) status = oar_state_get_tensor(file, "tensor", &picture, &err);
  if (status == OAR_OK) status = oar_model_run(model, &picture, &digits, NULL, &err);

  if (status == OAR_OK) {
    draw(picture);
    const int64_t *digit = oar_tensor_data(digits);
    printf("Oar reads: ");
    for (int64_t i = 0; i < oar_tensor_count(digits); i++) printf("%d", (int)digit[i]);
    putchar('\n');
  } else {
    fprintf(stderr, "%s\n", err.message);
  }
  oar_tensor_release(digits);
  oar_tensor_release(picture);
  oar_state_destroy(file);
  oar_model_destroy(model);
  return status != OAR_OK;
}
