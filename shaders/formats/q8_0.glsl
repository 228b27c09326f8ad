// q8_0: a float16 scale, and a signed byte for each of 32 elements.

const uint CODES_AT = 2;

#ifdef DECODER

Codes read_codes(uvec2 block, uint i) {
    return scaled(block_bytes(block, CODES_AT + i, PACK) ^ 0x80 * EACH_BYTE, 128.0, half_at(block, 0));
}

#else

bool encode_block() {
    float scale = exact_divide(magnitude(), 127.0), inverse = inverse_or_zero(scale);
    EACH_VALUE(i) {
        precise float position = values[i] * inverse;
        // Adding the float just below a half, then truncating, rounds ties away from zero.
        precise float code = position + uintBitsToFloat(0x3effffffu | (floatBitsToUint(position) & SIGN));
        put_bits(8 * (CODES_AT + i), uint(int(code)) & 255);
    }
    return is_finite(put_half(0, scale));
}

#endif
