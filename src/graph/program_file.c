#include "graph/program_file.h"

#include "graph/program_desc.h"

bool oar_program_recognise(const void *start, size_t size) {
  return oar_program_desc_recognise(start, size);
}

oar_status oar_program_decode(const void *bytes, size_t size, oar_program **program,
                              oar_error *err) {
  *program = NULL;
  if (size == 0) return oar_fail(err, OAR_DAMAGED, "the program is empty");
  if (size > OAR_MAX_PROGRAM_BYTES) {
    return oar_fail(err, OAR_DAMAGED, "a program may have at most %zu bytes",
                    OAR_MAX_PROGRAM_BYTES);
  }
  if (!oar_program_recognise(bytes, size)) {
    return oar_fail(err, OAR_DAMAGED, "it is neither a ProgramDesc nor a PIR program");
  }
  oar_program *fresh = oar_program_new();
  if (!fresh) return oar_fail_memory(err);
  const oar_status status = oar_program_desc_read(bytes, size, fresh, err);
  if (status == OAR_OK) {
    *program = fresh;
  } else {
    oar_program_free(fresh);
  }
  return status;
}
