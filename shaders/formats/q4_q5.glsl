// q4_0, q4_1, q5_0 and q5_1: 32 elements. A block holds a float16 scale; for q4_1 and q5_1 a
// float16 minimum; for q5_0 and q5_1 the codes' fifth bits; and their nibbles.

const bool HAS_MINIMUM = FORMAT == Q4_1 || FORMAT == Q5_1, FIVE_BITS = FORMAT == Q5_0 || FORMAT == Q5_1;
const uint NIBBLES_AT = BLOCK_BYTES - 16, FIFTH_BITS_AT = NIBBLES_AT - 4;
const uint MIDDLE = FIVE_BITS ? 16 : 8, TOP = 2 * MIDDLE - 1;

#ifdef DECODER

Codes read_codes(uvec2 block, uint i) {
    uvec2 codes = nibbles(block, NIBBLES_AT, i);
    if (FIVE_BITS) codes |= spread_bits(byte_at(block, FIFTH_BITS_AT + i / 8) >> i % 8) << 4;
    if (!HAS_MINIMUM) return scaled(codes, float(MIDDLE), half_at(block, 0));
    vec2 header = two_halves_at(block, 0);
    return shifted(codes, header.x, header.y);
}

#else

#include "formats/shared/weights.glsl"
#include "formats/shared/centred_search.glsl"
#include "formats/shared/offset_search.glsl"

void put_code(uint i, uint code) {
    put_bits(8 * (NIBBLES_AT + i % 16) + i / 16 * 4, code & 15);
    if (FIVE_BITS) put_bits(8 * FIFTH_BITS_AT + i, code >> 4);
}

Line encode_centred() {
    precise float scale = first_largest() * (-1.0 / float(MIDDLE));
    float inverse = inverse_or_zero(scale);
    EACH_VALUE(i) {
        precise float code = values[i] * inverse + (float(MIDDLE) + 0.5);
        put_code(i, min(uint(code), TOP));
    }
    return Line(scale, 0.0);
}

Line encode_with_minimum() {
    float low = values[0], high = values[0];
    EACH_VALUE(i) {
        low = min(low, values[i]);
        high = max(high, values[i]);
    }
    float minimum = low;
    // A GPU may flush subnormals, so a block this small is first scaled up by 2^64, exactly.
    bool tiny = max(abs(low), abs(high)) < uintBitsToFloat(67u << 23);
    if (tiny) {
        low = uintBitsToFloat(INFINITY);
        high = -low;
        EACH_VALUE(i) {
            values[i] = lifted(floatBitsToUint(values[i]));
            low = min(low, values[i]);
            high = max(high, values[i]);
        }
    }
    precise float range = high - low;
    float scale = exact_divide(range, float(TOP), tiny ? 65 : 1);
    // At or below 2^-128, the true scale's inverse is infinite, and the reference's codes are 0.
    float inverse = tiny && scale <= uintBitsToFloat(63u << 23) ? 0.0 : inverse_or_zero(scale);
    EACH_VALUE(i) {
        precise float code = (values[i] - low) * inverse + 0.5;
        put_code(i, min(uint(code), TOP));
    }
    return Line(tiny ? 0.0 : scale, minimum);
}

Line encode_by_search() {
    weigh_by_importance(row_variance);
    Line line = Line(0.0, 0.0);
    if (HAS_MINIMUM) line = search_with_offset(float(TOP), WEIGHTED_TRIALS);
    else line.scale = search_centred(float(MIDDLE));
    EACH_VALUE(i) put_code(i, uint(codes[i]));
    return line;
}

bool encode_block() {
    bool in_reach = values_in_reach();
    Line line = WEIGHTED != 0 ? encode_by_search() : HAS_MINIMUM ? encode_with_minimum() : encode_centred();
    bool fits = is_finite(put_half(0, line.scale));
    if (HAS_MINIMUM) fits = is_finite(put_half(2, line.offset)) && fits;
    return fits && in_reach;
}

#endif
