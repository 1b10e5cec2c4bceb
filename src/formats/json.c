#include "formats/json.h"

#include <string.h>

#include "formats/utf8.h"

#define DEEPEST_SKIPPED 64

void oar_hex_print(uint64_t number, int digits, char *out) {
  for (; digits-- > 0; number >>= 4) out[digits] = "0123456789abcdef"[number & 15];
}

bool oar_hex_parse(const char *text, int digits, uint64_t *number) {
  *number = 0;
  for (int i = 0; i < digits; i++) {
    const unsigned decimal = text[i] - '0', letter = text[i] - 'a';
    if (decimal > 9 && letter > 5) return false;
    *number = *number << 4 | (decimal <= 9 ? decimal : letter + 10);
  }
  return true;
}

char oar_json_peek(oar_json *json) {
  if (json->failed) return '\0';
  while (*json->at == ' ' || *json->at == '\n' || *json->at == '\r' || *json->at == '\t')
    json->at++;
  return *json->at;
}

bool oar_json_take(oar_json *json, const char *word) {
  if (oar_json_peek(json) != *word) return false;
  const size_t size = word[1] ? strlen(word) : 1;
  if (size > 1 && strncmp(json->at, word, size) != 0) return false;
  json->at += size;
  return true;
}

void oar_json_expect(oar_json *json, const char *word) {
  if (!oar_json_take(json, word)) json->failed = true;
}

bool oar_json_next(oar_json *json, const char brackets[2], size_t index) {
  if (index == 0) oar_json_expect(json, (char[]){brackets[0], '\0'});
  if (oar_json_take(json, (char[]){brackets[1], '\0'})) return false;
  if (index > 0) oar_json_expect(json, ",");
  return !json->failed;
}

/* Reads "\uXXXX". */
static bool read_unit(char **at, uint64_t *unit) {
  char digits[5] = {0};
  if (strncmp(*at, "\\u", 2) != 0) return false;
  for (int i = 0; i < 4 && (*at)[2 + i] >= '0'; i++) digits[i] = (char)((*at)[2 + i] | 0x20);
  if (!oar_hex_parse(digits, 4, unit)) return false;
  *at += 6;
  return true;
}

static bool unescape(char **at, char **out) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  const char *letter = (*at)[1] ? strchr(letters, (*at)[1]) : NULL;
  if (letter) {
    *(*out)++ = meanings[letter - letters];
    *at += 2;
    return true;
  }
  uint64_t code, low;
  if (!read_unit(at, &code) || (code & 0xFC00) == 0xDC00) return false;
  if ((code & 0xFC00) == 0xD800) {
    if (!read_unit(at, &low) || (low & 0xFC00) != 0xDC00) return false;
    code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
  }
  *out = oar_utf8_put(*out, code);
  return true;
}

oar_json_string oar_json_read_string(oar_json *json) {
  static char nothing[1];
  oar_json_expect(json, "\"");
  char *start = json->at, *at = start, *out = start;
  while (!json->failed && *at != '"') {
    if (*at == '\\') {
      json->failed = !unescape(&at, &out);
    } else if ((unsigned char)*at < ' ') {
      json->failed = true;
    } else {
      *out++ = *at++;
    }
  }
  json->at = at;
  if (json->failed) return (oar_json_string){nothing, 0};
  json->at++;
  *out = '\0';
  return (oar_json_string){start, out - start};
}

oar_json_string oar_json_read_key(oar_json *json) {
  const oar_json_string key = oar_json_read_string(json);
  oar_json_expect(json, ":");
  return key;
}

int64_t oar_json_read_integer(oar_json *json) {
  const int sign = oar_json_take(json, "-") ? -1 : 1;
  const char *start = json->at;
  int64_t integer = 0;
  for (; !json->failed && *json->at >= '0' && *json->at <= '9'; json->at++) {
    json->failed = __builtin_mul_overflow(integer, 10, &integer) ||
                   __builtin_add_overflow(integer, sign * (*json->at - '0'), &integer);
  }
  if (json->at == start) json->failed = true;
  return json->failed ? 0 : integer;
}

size_t oar_json_read_integers(oar_json *json, int64_t *integers, size_t capacity) {
  size_t count = 0;
  for (; oar_json_next(json, "[]", count); count++) {
    const int64_t integer = oar_json_read_integer(json);
    if (count < capacity) integers[count] = integer;
  }
  return count;
}

static void skip(oar_json *json, int depth) {
  const char first = oar_json_peek(json);
  if (first == '"') {
    oar_json_read_string(json);
  } else if ((first == '[' || first == '{') && depth < DEEPEST_SKIPPED) {
    for (size_t i = 0; oar_json_next(json, first == '[' ? "[]" : "{}", i); i++) {
      if (first == '{') oar_json_read_key(json);
      skip(json, depth + 1);
    }
  } else if (!oar_json_take(json, "null") && !oar_json_take(json, "true") &&
             !oar_json_take(json, "false")) {
    const size_t size = first ? strspn(json->at, "0123456789+-.eE") : 0;
    json->at += size;
    json->failed |= size == 0;
  }
}

void oar_json_skip(oar_json *json) { skip(json, 0); }

void oar_json_write_string(oar_sink *sink, const char *text, size_t size) {
  size_t start = 0;
  oar_sink_text(sink, "\"");
  for (size_t at = 0; at < size; at++) {
    const unsigned char byte = text[at];
    if (byte >= ' ' && byte != '"' && byte != '\\') continue;
    oar_sink_write(sink, text + start, at - start);
    if (byte < ' ') {
      oar_sink_printf(sink, "\\u%04x", byte);
    } else {
      oar_sink_write(sink, (char[]){'\\', (char)byte}, 2);
    }
    start = at + 1;
  }
  oar_sink_write(sink, text + start, size - start);
  oar_sink_text(sink, "\"");
}

void oar_json_write_integer(oar_sink *sink, int64_t integer) {
  char text[20], *at = text + sizeof text;
  uint64_t rest = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
  do *--at = (char)('0' + rest % 10);
  while (rest /= 10);
  if (integer < 0) *--at = '-';
  oar_sink_write(sink, at, text + sizeof text - at);
}

void oar_json_write_integers(oar_sink *sink, const int64_t *integers, size_t count) {
  oar_sink_text(sink, "[");
  for (size_t i = 0; i < count; i++) {
    if (i) oar_sink_text(sink, ",");
    oar_json_write_integer(sink, integers[i]);
  }
  oar_sink_text(sink, "]");
}
