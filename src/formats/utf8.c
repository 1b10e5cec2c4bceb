#include "formats/utf8.h"

size_t oar_utf8_step(const char *text, size_t size, bool allow_surrogates) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char lead = text[0];
  if (lead < 0x80) return 1;
  const size_t length = lead < 0xC0 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF8 ? 4 : 0;
  if (length == 0 || length > size) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return code >= least[length] && code <= 0x10FFFF && (allow_surrogates || !surrogate) ? length : 0;
}

bool oar_utf8_is_valid(const char *text, size_t size, bool allow_surrogates) {
  for (size_t at = 0, step; at < size; at += step) {
    step = oar_utf8_step(text + at, size - at, allow_surrogates);
    if (step == 0) return false;
  }
  return true;
}

char *oar_utf8_put(char *out, uint32_t code) {
  int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)((trailing ? 0xFF80 >> trailing : 0) | code >> 6 * trailing);
  while (trailing-- > 0) *out++ = (char)(0x80 | (code >> 6 * trailing & 0x3F));
  return out;
}
