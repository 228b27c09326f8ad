// Reads eight neighbouring elements' codes from a block at any byte address.

struct Codes {
    uvec2 bytes;         // a code each
    float zero;          // the code that means 0
    float scale, offset; // value = scale * (code - zero) + offset, where the format has an offset
};

const bool HAS_OFFSET = HAS_MINIMUM || FORMAT == Q2_K || FORMAT == Q4_K || FORMAT == Q5_K;
const uint EACH = 0x01010101u;

// Up to 8 bytes; those past `count` are unspecified. No word wholly past them is read.
uvec2 block_bytes(uvec2 block, uint offset, uint count) {
    Words words = Words(uvec2(block.x & ~3u, block.y));
    uint first = (block.x & 3) + offset;
    uint low = words.at[first / 4], last = words.at[(first + count - 1) / 4];
    if (count == 1) return uvec2(low >> 8 * (first & 3), 0);
    uint middle = count > 4 ? words.at[first / 4 + 1] : last;
    return uvec2(funnel(low, middle, first & 3), funnel(middle, last, first & 3));
}

uint byte_at(uvec2 block, uint offset) { return load(advance(block, int(offset)), 1).x; }
float half_of(uint bits) { return uintBitsToFloat(widen(FLOAT16, bits & 0xffff)); }
float half_at(uvec2 block, uint offset) { return half_of(block_bytes(block, offset, 2).x); }

vec2 two_halves_at(uvec2 block, uint offset) {
    uint bits = block_bytes(block, offset, 4).x;
    return vec2(half_of(bits), half_of(bits >> 16));
}

// From each of PACK bytes, the `bits` bits that start at `shift`.
uvec2 fields(uvec2 block, uint offset, uint shift, uint bits) {
    return block_bytes(block, offset, PACK) >> shift & ((1u << bits) - 1) * EACH;
}

// Low nibbles hold the first 16 of 32 elements, and high nibbles the rest.
uvec2 nibbles(uvec2 block, uint offset, uint i) { return fields(block, offset + i % 16, i / 16 % 2 * 4, 4); }

// Two bits an element: 32 bytes hold 128 elements.
uvec2 crumbs(uvec2 block, uint offset, uint i) {
    return fields(block, offset + i / 128 * 32 + i % 32, i / 32 % 4 * 2, 2);
}

Codes read_small_block(uvec2 block, uint i) {
    Codes codes = Codes(uvec2(0), 0.0, 0.0, 0.0);
    if (FORMAT == MXFP4) {
        uint exponent = byte_at(block, 0);
        codes.scale = uintBitsToFloat(exponent < 2 ? 0x200000u << exponent : (exponent - 1) << 23);
    } else if (HAS_MINIMUM) {
        vec2 header = two_halves_at(block, 0);
        codes.scale = header.x;
        codes.offset = header.y;
    } else {
        codes.scale = half_at(block, 0);
        codes.zero = FORMAT == Q4_0 ? 8.0 : FORMAT == Q5_0 ? 16.0 : 128.0;
    }
    if (FORMAT == Q8_0) codes.bytes = block_bytes(block, CODES_AT + i, PACK) ^ 0x80 * EACH;
    else codes.bytes = nibbles(block, CODES_AT, i);
    if (HAS_FIFTH_BITS) {
        uint bits = byte_at(block, CODES_AT - 4 + i / 8) >> i % 8;
        codes.bytes |= (uvec2(bits & 15, bits >> 4) * 0x00204081u & EACH) << 4; // a bit to each byte
    }
    return codes;
}

// Products of a float16 and a small integer are exact, so their order is free.
Codes read_super_block(uvec2 block, uint i) {
    uint sixteen = i / 16, thirty_two = i / 32;
    if (FORMAT == Q2_K) {
        vec2 header = two_halves_at(block, 80);
        uint scales = byte_at(block, sixteen);
        return Codes(crumbs(block, 16, i), 0.0, header.x * float(scales & 15), -(header.y * float(scales >> 4)));
    }
    if (FORMAT == Q3_K) {
        uint low = byte_at(block, 96 + sixteen % 8) >> sixteen / 8 * 4 & 15;
        uint high = byte_at(block, 104 + sixteen % 4) >> sixteen / 4 * 2 & 3;
        uvec2 bytes = crumbs(block, 32, i) | fields(block, i % 32, thirty_two, 1) << 2;
        return Codes(bytes, 4.0, half_at(block, 108) * float(int(low | high << 4) - 32), 0.0);
    }
    if (FORMAT == Q6_K) {
        uvec2 low = fields(block, i / 128 * 64 + i % 64, i / 64 % 2 * 4, 4);
        int scale = bitfieldExtract(int(byte_at(block, 192 + sixteen)), 0, 8);
        return Codes(low | crumbs(block, 128, i) << 4, 32.0, half_at(block, 208) * float(scale), 0.0);
    }
    if (FORMAT == IQ4_XS) {
        uint header = block_bytes(block, 0, 4).x;
        uint low = byte_at(block, 4 + thirty_two / 2) >> thirty_two % 2 * 4 & 15;
        uint high = header >> (16 + 2 * thirty_two) & 3;
        float scale = half_of(header) * float(int(low | high << 4) - 32);
        return Codes(nibbles(block, 8 + 16 * thirty_two, i), 0.0, scale, 0.0);
    }
    // Q4_K and Q5_K: eight 6-bit scales and minimums in 12 bytes.
    vec2 header = two_halves_at(block, 0);
    uvec2 first = uvec2(byte_at(block, 4 + thirty_two % 4), byte_at(block, 8 + thirty_two % 4));
    uint extra = byte_at(block, 12 + thirty_two % 4);
    vec2 scales = header * vec2(thirty_two < 4 ? first & 63 : uvec2(extra & 15, extra >> 4) | first >> 6 << 4);
    uvec2 bytes = fields(block, BLOCK_BYTES - 128 + i / 64 * 32 + i % 32, thirty_two % 2 * 4, 4);
    if (FORMAT == Q5_K) bytes |= fields(block, 16 + i % 32, thirty_two, 1) << 4;
    return Codes(bytes, 0.0, scales.x, -scales.y);
}

Codes read_codes(uvec2 block, uint i) {
    return BLOCK_LENGTH == 32 ? read_small_block(block, i) : read_super_block(block, i);
}
