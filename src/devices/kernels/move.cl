/* Moving elements of any type, which are `size` bytes each. */

FUNCTION bits64 load_bits(GLOBAL char *from, int index, int size) {
  switch (size) {
    case 1: return ((GLOBAL unsigned char *)from)[index];
    case 2: return ((GLOBAL unsigned short *)from)[index];
    case 4: return ((GLOBAL unsigned *)from)[index];
    default: return ((GLOBAL bits64 *)from)[index];
  }
}

FUNCTION void store_bits(GLOBAL char *to, int index, int size, bits64 bits) {
  switch (size) {
    case 1: ((GLOBAL unsigned char *)to)[index] = (unsigned char)bits; break;
    case 2: ((GLOBAL unsigned short *)to)[index] = (unsigned short)bits; break;
    case 4: ((GLOBAL unsigned *)to)[index] = (unsigned)bits; break;
    default: ((GLOBAL bits64 *)to)[index] = bits;
  }
}

/* target */
KERNEL(fill, oar_fill_params) {
  if (POSITION >= p.walk.count) return;
  store_bits(BUFFER(char, 0), p.first + locate(&p.walk, POSITION).in[0], p.size,
             (bits64)p.high << 32 | p.low);
}

/* target, source */
KERNEL(copy, oar_copy_params) {
  if (POSITION >= p.walk.count) return;
  const location at = locate(&p.walk, POSITION);
  store_bits(BUFFER(char, 0), p.target_first + at.in[0], p.size,
             load_bits(BUFFER(char, 1), p.source_first + at.in[1], p.size));
}

/* target, source, and the source's item for each of the target's; a negative one gives zeros */
KERNEL(gather, oar_gather_params) {
  if (POSITION >= p.count) return;
  const int item = BUFFER(int, 2)[POSITION / p.item_elements];
  const int index = item * p.item_elements + POSITION % p.item_elements;
  store_bits(BUFFER(char, 0), POSITION, p.size,
             item < 0 ? 0 : load_bits(BUFFER(char, 1), index, p.size));
}
