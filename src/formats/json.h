/* JSON read in place and written straight to a sink, with no tree between. A safetensors header has
 * an object for each tensor, and building those would take most of the time of a load. */
#ifndef OAR_FORMATS_JSON_H
#define OAR_FORMATS_JSON_H

#include "base/sink.h"

/* The text ends in a zero byte, and is changed as it is read. A failure sticks: `at` stays on the
 * fault, and later calls give empty results. */
typedef struct {
  char *at;
  bool failed;
} oar_json;

typedef struct {
  char *bytes; /* a zero byte follows them */
  size_t size;
} oar_json_string;

/* The next character after any space, or 0. */
char oar_json_peek(oar_json *json);
/* Takes `word` if it is next. */
bool oar_json_take(oar_json *json, const char *word);
void oar_json_expect(oar_json *json, const char *word);
/* Steps to item `index` of the array or object whose `brackets` these are. False is its end. */
bool oar_json_next(oar_json *json, const char brackets[2], size_t index);
oar_json_string oar_json_read_string(oar_json *json);
/* A string and the colon after it. */
oar_json_string oar_json_read_key(oar_json *json);
int64_t oar_json_read_integer(oar_json *json);
/* Gives how many the array had, of which the first `capacity` are kept. */
size_t oar_json_read_integers(oar_json *json, int64_t *integers, size_t capacity);
void oar_json_skip(oar_json *json);

/* The text must be valid UTF-8. */
void oar_json_write_string(oar_sink *sink, const char *text, size_t size);
void oar_json_write_integer(oar_sink *sink, int64_t integer);
void oar_json_write_integers(oar_sink *sink, const int64_t *integers, size_t count);

/* Numbers as 16 or fewer lower-case hexadecimal digits. Parsing stops at a zero byte. */
void oar_hex_print(uint64_t number, int digits, char *out);
bool oar_hex_parse(const char *text, int digits, uint64_t *number);

#endif
