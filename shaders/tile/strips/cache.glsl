// All of the tiled kernel's shared memory, and access to it in units of any size.

#define DECLARES_SHARED_WORDS

#ifdef NATIVE_TYPES
// Blocks in shared memory alias each other, so an element of any size is one store.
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

void share_quad(uint quad, uvec4 value) {
    [[unroll]] for (uint i = 0; i < 4; i++) shared_words[4 * quad + i] = value[i];
}

// Writes the low element of `value`, which is narrower than a word.
void share_narrow(uint byte, uint value) {
#ifdef NATIVE_TYPES
    if (SRC_SIZE == 1) shared_bytes[byte] = uint8_t(value);
    else shared_shorts[byte / 2] = uint16_t(value);
#else
    // Another invocation may be writing the rest of the word, so only these bits may change.
    uint shift = byte % 4 * 8, mask = SRC_SIZE == 1 ? 0xffu : 0xffffu;
    atomicAnd(shared_words[byte / 4], ~(mask << shift));
    atomicOr(shared_words[byte / 4], (value & mask) << shift);
#endif
}

// The `count` words that start `element` elements after `word`. Narrow ones need one more read.
uvec4 shared_pack(uint word, int element, uint count) {
    uvec4 pack = uvec4(0);
    int byte = element * int(SRC_SIZE);
    uint first = word + (SRC_SIZE < 4 ? byte >> 2 : element * int(SRC_SIZE / 4));
    uint low = shared_words[first];
    [[unroll]] for (uint i = 0; i < count; i++) {
        uint high = SRC_SIZE < 4 || i + 1 < count ? shared_words[first + i + 1] : 0;
        pack[i] = SRC_SIZE < 4 ? funnel(low, high, byte & 3) : low;
        low = high;
    }
    return pack;
}
