/* A fuzzing target is a file <name>_fuzz.c that defines fuzz_target. libFuzzer drives it in a build
 * with OAR_FUZZ, and replay.c in any other. */
#ifndef OAR_TESTS_FUZZ_FUZZ_H
#define OAR_TESTS_FUZZ_FUZZ_H

#include <glob.h>

#include "base/sink.h"
#include "oar/tensor.h"

/* Feeds the bytes to the library, and aborts where a promise is broken. */
void fuzz_target(const uint8_t *data, size_t size);

/* A sum of all that one call of the target saw. */
typedef struct {
  uint64_t digest;
  bool ran_out_of_memory;
  bool random; /* the digest may differ next time */
} fuzz_outcome;
extern fuzz_outcome fuzz_seen;

/* For every call to report into. */
extern oar_error fuzz_error;

/* Records a status, checks that a failure has a message, and tells whether it is OAR_OK. */
bool fuzz_ok(oar_status status);
/* These read every byte, so that the sanitizers do. */
void fuzz_see(const void *bytes, size_t size);
void fuzz_see_tensor(const oar_tensor *tensor);
void fuzz_require(bool holds, const char *promise);

/* The gate for every allocation. Larger ones would be slow, and mapped past the sanitizer's sight.
 */
bool fuzz_is_small(size_t bytes);
/* Makes every file call that takes a path fail, since a program may name any. */
void fuzz_forbid_files(void);

/* The files whose paths start with any of a list that ends in NULL. Free them with globfree. */
glob_t fuzz_list_files(char *const *prefixes);

/* ---- For a target's own mutator ---- */

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

void fuzz_seed(unsigned seed);
size_t fuzz_below(size_t count);
/* Something near `old`, small, or at the edge of a type. */
int64_t fuzz_integer(int64_t old);
double fuzz_real(double old);
/* Replaces one number in text by another. */
size_t fuzz_mutate_number(uint8_t *data, size_t size, size_t capacity);
/* Moves the sink's bytes to `data`, and gives their size, or `size` if they do not fit. */
size_t fuzz_take(oar_sink *sink, uint8_t *data, size_t size, size_t capacity);

#endif
