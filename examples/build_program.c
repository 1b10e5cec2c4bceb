/* Builds y = relu(x w) in code, runs it on a scope, and saves it as a model for Paddle or Oar.
 *
 *   build_program FOLDER */
#include <oar/oar.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static oar_error err;

static void check(oar_status status) {
  if (status == OAR_OK) return;
  fprintf(stderr, "%s\n", err.message);
  exit(1);
}

int main(int argc, char **argv) {
  if (argc != 2 || chdir(argv[1]) != 0) {
    fprintf(stderr, "usage: %s FOLDER\n", argv[0]);
    return 2;
  }
  oar_scope *scope;
  oar_program *program;
  check(oar_scope_create(NULL, &scope, &err));
  check(oar_program_create(&program, &err));

  /* One operator, run straight on the scope, makes the weights. */
  const oar_op_desc fill = {"fill_constant", .outputs = OAR_SLOTS(OAR_SLOT("Out", "w")),
                            OAR_WITH(OAR_INTS_ATTR("shape", 3, 1), OAR_FLOAT_ATTR("value", 0.5))};
  check(oar_op_run(&fill, scope, (oar_place){OAR_PLACE_CPU}, &err));

  const oar_var x = {"x", .dtype = OAR_F32, .rank = 2, .dims = (int64_t[]){-1, 3}};
  const oar_var w = {"w", .dtype = OAR_F32, 2, (int64_t[]){3, 1}, .persistable = true};
  const oar_op_desc mul = {"mul", OAR_SLOTS(OAR_SLOT("X", "x"), OAR_SLOT("Y", "w")),
                           OAR_SLOTS(OAR_SLOT("Out", "product"))};
  const oar_op_desc relu = {"relu", OAR_SLOTS(OAR_SLOT("X", "product")),
                            OAR_SLOTS(OAR_SLOT("Out", "y"))};
  check(oar_program_declare(program, 0, &x, &err));
  check(oar_program_declare(program, 0, &w, &err));
  check(oar_program_append_op(program, &mul, &err));
  check(oar_program_append_op(program, &relu, &err));

  oar_tensor *input, *output;
  const oar_borrowed_memory rows = {(float[]){1, 2, 3, -1, -2, -3}};
  check(oar_tensor_wrap(OAR_F32, 2, (int64_t[]){2, 3}, &rows, &input, &err));
  const oar_run_request request = {OAR_NAMES("x"), &input, OAR_NAMES("y")};
  check(oar_program_run(program, scope, &request, &output, &err));
  const float *y = oar_tensor_data(output);
  printf("y = [%g, %g]\n", y[0], y[1]);

  check(oar_program_save_model(program, scope, OAR_NAMES("x"), OAR_NAMES("y"), "model.pdmodel",
                               (oar_var_files){.combined = "model.pdiparams"}, &err));
  oar_tensor_release(input);
  oar_tensor_release(output);
  oar_program_destroy(program);
  oar_scope_release(scope);
  return 0;
}
