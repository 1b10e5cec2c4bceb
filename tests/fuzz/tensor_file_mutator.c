/* Oar reads a safetensors file's tree only if the header's checksum holds, so this mends it. */
#include <string.h>

#include "formats/safetensors.h"
#include "fuzz/fuzz.h"

#define LENGTH_BYTES sizeof(uint64_t)

static void seal_header(uint8_t *header, size_t size) {
  const size_t start = strlen(OAR_HEADER_START), end = start + OAR_CHECKSUM_DIGITS;
  if (size < end || memcmp(header, OAR_HEADER_START, start) != 0) return;
  char digits[OAR_CHECKSUM_DIGITS + 1];
  oar_hex_print(oar_checksum(header + end, size - end, 0), OAR_CHECKSUM_DIGITS, digits);
  memcpy(header + start, digits, OAR_CHECKSUM_DIGITS);
}

static size_t mutate(uint8_t *data, size_t size, size_t capacity) {
  return (fuzz_below(6) ? LLVMFuzzerMutate : fuzz_mutate_number)(data, size, capacity);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  fuzz_seed(seed);
  uint64_t length = 0;
  if (size > LENGTH_BYTES && data[LENGTH_BYTES] == '{') memcpy(&length, data, LENGTH_BYTES);
  if (length == 0 || length > size - LENGTH_BYTES || size > capacity || fuzz_below(5) == 0)
    return mutate(data, size, capacity);

  uint8_t *header = data + LENGTH_BYTES;
  const size_t rest = size - LENGTH_BYTES - length;
  memmove(data + capacity - rest, header + length, rest);
  length = mutate(header, length, capacity - rest - LENGTH_BYTES);
  memmove(header + length, data + capacity - rest, rest);
  memcpy(data, &length, LENGTH_BYTES);
  seal_header(header, length);
  return LENGTH_BYTES + length + rest;
}
