/* UTF-8. */
#ifndef OAR_FORMATS_UTF8_H
#define OAR_FORMATS_UTF8_H

#include "base/common.h"

/* The bytes of the UTF-8 character that starts `text`, or 0 if there is none. Python's pickles
 * spell a lone surrogate as if it were a character. */
size_t oar_utf8_step(const char *text, size_t size, bool allow_surrogates);
bool oar_utf8_is_valid(const char *text, size_t size, bool allow_surrogates);
/* Writes a character of up to four bytes, and gives its end. */
char *oar_utf8_put(char *out, uint32_t code);

#endif
