// Encodes the 32 values in `values` into the words of `encoded`, with the reference's roundings.

float values[32];
uint encoded[9];

// For each cell of width 8 around 8 * (cell - 16): the first midpoint of two levels from its
// low end on, as a float, plus the code of the level below that midpoint.
shared uint iq4_cells[64];
shared float iq4_levels[16];

void prepare_encoder() {
    if (FORMAT != IQ4_NL) return;
    int cell = int(gl_LocalInvocationID.x);
    if (cell < 64) {
        uint entry = floatBitsToUint(0.5 * float(IQ4_LEVELS[14] + IQ4_LEVELS[15])) | 14;
        [[unroll]] for (int code = 13; code >= 0; code--) {
            int twice = IQ4_LEVELS[code] + IQ4_LEVELS[code + 1];
            if (twice > 16 * (cell - 16) - 8) entry = floatBitsToUint(0.5 * float(twice)) | code;
        }
        iq4_cells[cell] = entry;
        if (cell < 16) iq4_levels[cell] = float(IQ4_LEVELS[cell]);
    }
    barrier();
}

void put_bits(uint bit, uint value) { encoded[bit / 32] |= value << bit % 32; }

void put_code(uint i, uint code) {
    if (FORMAT == Q8_0) put_bits(8 * (CODES_AT + i), code & 255);
    else put_bits(8 * (CODES_AT + i % 16) + i / 16 * 4, code & 15);
    if (HAS_FIFTH_BITS) put_bits(8 * (CODES_AT - 4) + i, code >> 4);
}

// Returns whether the value is finite as a float16.
bool put_half(uint byte, float value) {
    uint bits = narrow(FLOAT16, floatBitsToUint(value), false);
    put_bits(8 * byte, bits);
    return (bits & 0x7c00) != 0x7c00;
}

// The correctly rounded quotient: Vulkan lets the hardware's be 2.5 ULP off. Below the exponent
// field `lowest`, it is rounded as coarsely as a subnormal is below 1. True subnormals, which no
// valid block needs, count as zero.
float exact_divide(float numerator, float denominator, int lowest) {
    uint a = floatBitsToUint(numerator), b = floatBitsToUint(denominator);
    ivec2 fields = ivec2(a >> 23 & 255, b >> 23 & 255);
    uint n = a & 0x7fffff | 0x800000, d = b & 0x7fffff | 0x800000;
    int field = fields.x - fields.y + 127 - int(n < d);
    if (n < d) n <<= 1;

    // Two estimates that are never too large, each corrected by a remainder that fits a word.
    float reciprocal = 0.999998 / float(d);
    uint quotient = uint(float(n) * reciprocal * 33554432.0);
    uint step = uint(float((n << 25) - quotient * d) * reciprocal);
    uint remainder = (n << 25) - (quotient + step) * d;
    quotient += step + uint(remainder >= d);
    quotient |= uint(remainder != 0 && remainder != d);

    int dropped = 2 + clamp(lowest - field, 0, 25);
    uint rounded = (quotient + (1u << dropped - 1) - 1 + (quotient >> dropped & 1)) >> dropped << dropped;
    uint bits = floatBitsToUint(float(rounded)) + (field - 152 << 23) | (a ^ b) & SIGN;
    if (fields.x == 0 || field < 1 || rounded == 0 || fields.y == 255) bits = (a ^ b) & SIGN;
    if (fields.x == 255 || field > 254) bits = (a ^ b) & SIGN | max(a & ~SIGN, INFINITY);
    return uintBitsToFloat(bits);
}

float exact_divide(float numerator, float denominator) { return exact_divide(numerator, denominator, -512); }

float inverse_or_zero(float scale) { return scale == 0.0 ? 0.0 : exact_divide(1.0, scale); }

float first_largest() {
    float largest = values[0];
    [[unroll]] for (uint i = 1; i < 32; i++) largest = abs(values[i]) > abs(largest) ? values[i] : largest;
    return largest;
}

bool encode_centred() {
    const uint HALF = HAS_FIFTH_BITS ? 16 : 8;
    precise float scale = first_largest() * (-1.0 / float(HALF));
    float inverse = inverse_or_zero(scale);
    [[unroll]] for (uint i = 0; i < 32; i++) {
        precise float code = values[i] * inverse + (float(HALF) + 0.5);
        put_code(i, min(uint(code), 2 * HALF - 1));
    }
    return put_half(0, scale);
}

bool encode_with_minimum() {
    const uint TOP = HAS_FIFTH_BITS ? 31 : 15;
    float low = values[0], high = values[0];
    [[unroll]] for (uint i = 1; i < 32; i++) {
        low = min(low, values[i]);
        high = max(high, values[i]);
    }
    float minimum = low;
    // A GPU may flush subnormals, so a block this small is first scaled up by 2^64, exactly.
    bool tiny = max(abs(low), abs(high)) < uintBitsToFloat(67u << 23);
    if (tiny) {
        low = uintBitsToFloat(INFINITY);
        high = -low;
        [[unroll]] for (uint i = 0; i < 32; i++) {
            uint bits = floatBitsToUint(values[i]);
            uint subnormal = floatBitsToUint(float(bits & ~SIGN) * uintBitsToFloat(42u << 23)) | (bits & SIGN);
            values[i] = uintBitsToFloat((bits & INFINITY) == 0 ? subnormal : bits + (64u << 23));
            low = min(low, values[i]);
            high = max(high, values[i]);
        }
    }
    precise float range = high - low;
    float scale = exact_divide(range, float(TOP), tiny ? 65 : 1);
    // At or below 2^-128, the true scale's inverse is infinite, and the reference's codes are 0.
    float inverse = tiny && scale <= uintBitsToFloat(63u << 23) ? 0.0 : inverse_or_zero(scale);
    [[unroll]] for (uint i = 0; i < 32; i++) {
        precise float code = (values[i] - low) * inverse + 0.5;
        put_code(i, min(uint(code), TOP));
    }
    bool scale_fits = put_half(0, tiny ? 0.0 : scale);
    return put_half(2, minimum) && scale_fits;
}

bool encode_q8_0(float magnitude) {
    float scale = exact_divide(magnitude, 127.0), inverse = inverse_or_zero(scale);
    [[unroll]] for (uint i = 0; i < 32; i++) {
        precise float scaled = values[i] * inverse;
        // Adding the float just below a half, then truncating, rounds ties away from zero.
        precise float code = scaled + uintBitsToFloat(0x3effffffu | (floatBitsToUint(scaled) & SIGN));
        put_code(i, uint(int(code)));
    }
    return put_half(0, scale);
}

// floor(log2(x)) + 127 with the logarithm rounded to float32 first: the last few floats below a
// power of two 2^k round up to k, and more of them the further apart floats lie just below k.
int floor_of_rounded_log2(uint bits) {
    int field = int(bits >> 23), k = field - 126;
    int spacing = findMSB(k > 0 ? k - 1 : -k);
    uint rounding_up = spacing < 0 ? 0 : 44u >> (6 - min(spacing, 6)); // 2^spacing * ln 2
    return field + int(0x800000u - (bits & 0x7fffffu) <= rounding_up);
}

bool encode_mxfp4(float magnitude) {
    int exponent = max(floor_of_rounded_log2(floatBitsToUint(magnitude)) - 2, 0);
    put_bits(0, uint(exponent));
    float to_half_steps = uintBitsToFloat(uint(min(256 - exponent, 254)) << 23);
    // In half steps, a value must pass these to reach each next level. At the top exponent the
    // two largest levels overflow.
    uint boundaries = 1 << 1 | 1 << 3 | 1 << 5 | 1 << 7 | 1 << 10 | (exponent < 253 ? 1 << 14 | 1 << 20 : 0);
    [[unroll]] for (uint i = 0; i < 32; i++) {
        uint half_steps = min(uint(ceil(abs(values[i]) * to_half_steps)), 31);
        uint code = uint(bitCount(boundaries & ~(~0u << half_steps)));
        put_code(i, code != 0 && values[i] < 0.0 ? code | 8 : code);
    }
    return true;
}

bool encode_iq4_nl() {
    float largest = first_largest();
    float scale = exact_divide(largest, float(IQ4_LEVELS[0])), inverse = inverse_or_zero(scale);
    precise float numerator = 0.0, denominator = 0.0;
    [[unroll]] for (uint i = 0; i < 32; i++) {
        precise float scaled = values[i] * inverse;
        // The sum's low bits are the cell. At a cell's edge either side serves: no midpoint is there.
        float cell = fma(scaled, 0.125, 12582912.0 + 16.0);
        uint entry = iq4_cells[floatBitsToUint(cell) & 63];
        uint code = (scaled >= uintBitsToFloat(entry & ~15u) ? entry + 1 : entry) & 15;
        put_code(i, code);
        float level = iq4_levels[code];
        precise float weighted = values[i] * values[i] * level;
        numerator += weighted * values[i];
        denominator += weighted * level;
    }
    // Below this the sums may underflow, and either scale is the same zero in float16.
    bool fits = put_half(0, abs(largest) < 1e-9 ? scale : exact_divide(numerator, denominator));
    return fits && !isnan(numerator);
}

// Returns whether the values and the block's scales are all finite.
bool encode_block() {
    [[unroll]] for (uint word = 0; word < 9; word++) encoded[word] = 0;
    if (FORMAT == IQ4_NL) return encode_iq4_nl(); // a NaN or an infinity shows in its sums
    uint largest = 0;
    [[unroll]] for (uint i = 0; i < 32; i++) largest = max(largest, floatBitsToUint(values[i]) << 1);
    float magnitude = uintBitsToFloat(largest >> 1);
    bool fits = FORMAT == Q8_0   ? encode_q8_0(magnitude)
              : FORMAT == MXFP4  ? encode_mxfp4(magnitude)
              : HAS_MINIMUM      ? encode_with_minimum()
                                 : encode_centred();
    return fits && largest >> 1 < INFINITY;
}
