// mxfp4 and nvfp4: each element is a 4-bit float. Levels count in halves here, and scales are halved.
//
// mxfp4: 32 elements: a byte with the exponent of their scale, and the codes.
// nvfp4: four sub-blocks of 16: an unsigned 8-bit float for each one's scale, and the codes.
// In both, low nibbles hold the first half of the elements that share a scale.

const int FP4_LEVELS[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
const uint CODES_AT = BLOCK_BYTES - BLOCK_LENGTH / 2, NEGATIVE = 8;

// Four bits of exponent and three of fraction. ggml reads the code of NaN as zero.
float nvfp4_scale(uint byte) {
    uint code = byte == 127 ? 0 : byte & 127;
    return code < 8 ? float(code) * (1.0 / 1024.0) : uintBitsToFloat((code << 20) + (119u << 23));
}

#ifdef DECODER

#define LEVELS FP4_LEVELS

Codes read_codes(uvec2 block, uint i) {
    if (FORMAT == NVFP4) {
        uvec2 codes = fields(block, CODES_AT + i / 16 * 8 + i % 8, i / 8 % 2 * 4, 4);
        return scaled(codes, 0.0, nvfp4_scale(byte_at(block, i / 16)));
    }
    uint exponent = byte_at(block, 0);
    float scale = uintBitsToFloat(exponent < 2 ? 0x200000u << exponent : (exponent - 1) << 23);
    Codes codes = scaled(nibbles(block, CODES_AT, i), 0.0, scale);
    codes.scale_may_be_subnormal = true;
    return codes;
}

#else

uint with_sign(uint code, float value) { return code != 0 && value < 0.0 ? code | NEGATIVE : code; }

// floor(log2(x)) + 127 with the logarithm rounded to float32 first: the last few floats below a
// power of two 2^k round up to k, and more of them the further apart floats lie just below k.
int floor_of_rounded_log2(uint bits) {
    int field = int(bits >> 23), k = field - 126;
    int spacing = findMSB(k > 0 ? k - 1 : -k);
    uint rounding_up = spacing < 0 ? 0 : 44u >> (6 - min(spacing, 6)); // 2^spacing * ln 2
    return field + int(0x800000u - (bits & 0x7fffffu) <= rounding_up);
}

bool encode_mxfp4(float largest) {
    int exponent = max(floor_of_rounded_log2(floatBitsToUint(largest)) - 2, 0);
    put_bits(0, uint(exponent));
    float to_half_steps = uintBitsToFloat(uint(min(256 - exponent, 254)) << 23);
    // In half steps, a value must pass these to reach each next level. At the top exponent the
    // two largest levels overflow.
    uint boundaries = 1 << 1 | 1 << 3 | 1 << 5 | 1 << 7 | 1 << 10 | (exponent < 253 ? 1 << 14 | 1 << 20 : 0);
    EACH_VALUE(i) {
        uint half_steps = min(uint(ceil(abs(values[i]) * to_half_steps)), 31);
        uint code = uint(bitCount(boundaries & ~(~0u << half_steps)));
        put_bits(8 * (CODES_AT + i % 16) + i / 16 * 4, with_sign(code, values[i]));
    }
    return is_finite(largest);
}

// As ggml rounds: ties go up, no subnormal becomes a normal, and all from 248 on becomes 448.
uint nvfp4_scale_code(float scale) {
    precise float subnormal = scale * 512.0 + 0.5;
    if (scale < 1.0 / 64.0) return min(uint(subnormal), 7);
    return scale < 248.0 ? (floatBitsToUint(scale) - (120u << 23) + (1u << 19)) >> 20 : 126;
}

bool encode_nvfp4(float largest) {
    uint scale_code = nvfp4_scale_code(quotient_of(largest, 6.0));
    put_bits(8 * lane(), scale_code);
    // The midpoints of levels are exact. With a scale of zero, no value passes any.
    float scale = scale_code == 0 ? uintBitsToFloat(INFINITY) : nvfp4_scale(scale_code);
    uvec2 words = uvec2(0);
    EACH_VALUE(i) {
        float size = abs(values[i]);
        bool upper = size > 3.5 * scale;
        bool middle = size > (upper ? 7.0 * scale : 1.5 * scale);
        float last = upper ? (middle ? 10.0 * scale : 5.0 * scale) : (middle ? 2.5 * scale : 0.5 * scale);
        uint code = (upper ? 4 : 0) | (middle ? 2 : 0) | uint(size > last);
        words[i % 8 / 4] |= with_sign(code, values[i]) << i % 4 * 8 + i / 8 * 4;
    }
    put_bits(8 * (CODES_AT + 8 * lane()), words.x);
    put_bits(8 * (CODES_AT + 8 * lane() + 4), words.y);
    return values_in_reach();
}

bool encode_block() { return FORMAT == MXFP4 ? encode_mxfp4(magnitude()) : encode_nvfp4(magnitude()); }

#endif
