// All of a kernel's shared memory as one array of words, for the kernels that hold a tile in it.

#define DECLARES_SHARED_WORDS

#ifdef NATIVE_TYPES
// Blocks in shared memory alias each other, so a unit of any size is one load.
shared SharedWords { uint shared_words[SHARED_WORDS]; };
shared SharedQuads { uvec4 shared_quads[SHARED_WORDS / 4]; };
shared SharedShorts { uint16_t shared_shorts[2 * SHARED_WORDS]; };
shared SharedBytes { uint8_t shared_bytes[4 * SHARED_WORDS]; };
#else
shared uint shared_words[SHARED_WORDS];
#endif

uvec4 shared_quad(uint quad) {
#ifdef NATIVE_TYPES
    return shared_quads[quad];
#else
    uint word = 4 * quad;
    return uvec4(shared_words[word], shared_words[word + 1], shared_words[word + 2], shared_words[word + 3]);
#endif
}

// `unit` counts elements, or words if elements are wider.
uvec4 shared_element(uint unit) {
#ifdef NATIVE_TYPES
    if (SRC_SIZE == 1) return uvec4(shared_bytes[unit], 0, 0, 0);
    if (SRC_SIZE == 2) return uvec4(shared_shorts[unit], 0, 0, 0);
#endif
    uint byte = unit * SRC_SIZE;
    if (SRC_SIZE < 4)
        return uvec4(bitfieldExtract(shared_words[byte / 4], int(byte % 4 * 8), int(SRC_SIZE * 8)), 0, 0, 0);
    uvec4 words = uvec4(0);
    [[unroll]] for (uint i = 0; i < SRC_SIZE / 4; i++) words[i] = shared_words[unit + i];
    return words;
}

// n / d for places within a tile, by the reciprocal from the host. Exact for n * d up to 2^bits.
uint divide_small(uint n, uint reciprocal, uint bits) { return n * reciprocal >> bits; }
