// What every decoder uses. A family's `read_codes(block, i)` describes the PACK elements from
// number i on, of a block at any byte address. dequantize.comp turns that into values.

struct Codes {
    uvec2 bytes; // a code each
    float zero;  // the code that means 0
    float scale, offset;
    // These two are constants, so what depends on them costs nothing where they are false.
    bool has_offset, scale_may_be_subnormal;
};

// value = scale * (code - zero). If the family defines LEVELS, it is scale * LEVELS[code].
Codes scaled(uvec2 bytes, float zero, float scale) { return Codes(bytes, zero, scale, 0.0, false, false); }

// value = scale * code + offset
Codes shifted(uvec2 bytes, float scale, float offset) { return Codes(bytes, 0.0, scale, offset, true, false); }

// Up to 8 bytes; those past `count` are unspecified. No word wholly past them is read.
uvec2 block_bytes(uvec2 block, uint offset, uint count) {
    Words words = Words(uvec2(block.x & ~3u, block.y));
    uint first = (block.x & 3) + offset;
    uint low = words.at[first / 4], last = words.at[(first + count - 1) / 4];
    if (count == 1) return uvec2(low >> 8 * (first & 3), 0);
    uint middle = count > 4 ? words.at[first / 4 + 1] : last;
    return uvec2(funnel(low, middle, first & 3), funnel(middle, last, first & 3));
}

uint byte_at(uvec2 block, uint offset) { return load_narrow(add64(block, uvec2(offset, 0)), 1); }
uint short_at(uvec2 block, uint offset) { return block_bytes(block, offset, 2).x & 0xffff; }
uint word_at(uvec2 block, uint offset) { return block_bytes(block, offset, 4).x; }

// The product of a float16 and a few small integers is exact, so decoders multiply in any order.
float half_of(uint bits) { return uintBitsToFloat(widen(FLOAT16, bits & 0xffff)); }
float half_at(uvec2 block, uint offset) { return half_of(short_at(block, offset)); }

vec2 two_halves_at(uvec2 block, uint offset) {
    uint bits = word_at(block, offset);
    return vec2(half_of(bits), half_of(bits >> 16));
}

// From each of PACK bytes, the `bits` bits that start at `shift`.
uvec2 fields(uvec2 block, uint offset, uint shift, uint bits) {
    return block_bytes(block, offset, PACK) >> shift & ((1u << bits) - 1) * EACH_BYTE;
}

// Low nibbles hold the first 16 of 32 elements, and high nibbles the rest.
uvec2 nibbles(uvec2 block, uint offset, uint i) { return fields(block, offset + i % 16, i / 16 % 2 * 4, 4); }

// Two bits an element: 32 bytes hold 128 elements.
uvec2 crumbs(uvec2 block, uint offset, uint i) {
    return fields(block, offset + i / 128 * 32 + i % 32, i / 32 % 4 * 2, 2);
}

// One bit an element: 32 bytes hold 256 elements.
uvec2 single_bits(uvec2 block, uint offset, uint i) { return fields(block, offset + i % 32, i / 32, 1); }

// Moves each of the low eight bits to a byte of its own.
uvec2 spread_bits(uint bits) { return (uvec2(bits, bits >> 4) & 15) * 0x00204081u & EACH_BYTE; }
