// Every cast between element types, with NumPy's bits. A value is its bits, zero-extended to a
// uvec2. A type is the code from vkcopy/dtypes.py; it is constant, so one branch survives.

#include "softfloat.glsl"

const uint RAW = 0, BOOL = 1, UNSIGNED = 2, SIGNED = 3, FLOAT = 4;
const uint IEEE = 0, NO_INFINITY = 1, NO_NEGATIVE_ZERO = 2;
const uint FLOAT16 = 2 | FLOAT << 8 | 10 << 12 | 15 << 20;
const uint BFLOAT16 = 2 | FLOAT << 8 | 7 << 12 | 127 << 20;
const uint FLOAT32 = 4 | FLOAT << 8 | 23 << 12 | 127 << 20;
const uint FLOAT64 = 8 | FLOAT << 8 | 52 << 12 | 1023 << 20;

int width(uint type) { return int(type & 255) * 8; }
uint kind_of(uint type) { return type >> 8 & 15; }
uint fraction_width(uint type) { return type >> 12 & 63; }
uint specials(uint type) { return type >> 18 & 3; }
uint exponent_bias(uint type) { return type >> 20; }

// For floats of 8 and 16 bits.
uint sign_bit(uint type) { return 1u << (width(type) - 1); }

uint largest_code(uint type) {
    if (specials(type) == IEEE) return sign_bit(type) - (1u << fraction_width(type)) - 1;
    return sign_bit(type) - (specials(type) == NO_INFINITY ? 2 : 1);
}

uint as_normal_float32(uint type, uint code) {
    return (code << (23 - fraction_width(type))) + ((127 - exponent_bias(type)) << 23);
}

uint smallest_normal(uint type) { return (128 - exponent_bias(type)) << 23; }

uint widen(uint type, uint bits) {
    if (type == FLOAT32) return bits;
    if (type == BFLOAT16) return bits << 16;
#ifdef NATIVE_TYPES
    if (type == FLOAT16) return floatBitsToUint(float(unpackFloat2x16(bits).x));
#endif
    uint code = bits & (sign_bit(type) - 1);
    float normal = uintBitsToFloat(as_normal_float32(type, code));
    // Exact for a subnormal code, and no smaller than `normal` for any other.
    precise float subnormal = 2.0 * normal - uintBitsToFloat(smallest_normal(type));
    uint magnitude = floatBitsToUint(min(normal, subnormal));
    if (code > largest_code(type)) magnitude |= INFINITY;
    if (specials(type) == NO_NEGATIVE_ZERO && bits == sign_bit(type)) magnitude = QUIET_NAN;
    return magnitude | (bits << (32 - width(type)) & SIGN);
}

uint limit_magnitude(uint bits, uint limit) {
    uint magnitude = bits & ~SIGN;
    return magnitude > limit && magnitude <= INFINITY ? (bits & SIGN) | limit : bits;
}

uint narrow(uint type, uint bits, bool saturate) {
    if (type == FLOAT32) return saturate ? limit_magnitude(bits, INFINITY - 1) : bits;
    uint largest = as_normal_float32(type, largest_code(type));
    if (saturate) bits = limit_magnitude(bits, largest);
    bool is_nan = (bits & ~SIGN) > INFINITY;
    if (type == BFLOAT16) return is_nan ? QUIET_NAN >> 16 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#ifdef NATIVE_TYPES
    if (type == FLOAT16) return packFloat2x16(f16vec2(vec2(uintBitsToFloat(bits), 0.0)));
#endif
    // One past the largest code is infinity, or NaN in the types that have none.
    uint dropped = 23 - fraction_width(type);
    uint magnitude = min(bits & ~SIGN, largest + (1u << dropped));
    // Adding a power of two this much larger makes the adder round to our precision.
    uint binade = max(magnitude & INFINITY, smallest_normal(type));
    uint rounder = binade + (dropped << 23);
    precise float sum = uintBitsToFloat(magnitude) + uintBitsToFloat(rounder);
    uint code = floatBitsToUint(sum) - rounder + ((binade - smallest_normal(type)) >> dropped);
    if (specials(type) == IEEE && is_nan) code = sign_bit(type) - 1;
    if (specials(type) == NO_NEGATIVE_ZERO && code == 0) return 0;
    return code | (bits >> (32 - width(type)) & sign_bit(type));
}

// Some drivers fuse arithmetic with a following conversion to float16, which drops a rounding.
uint rounded_first(float value) { return floatBitsToUint(value) ^ (DST_TYPE == FLOAT16 ? opaque_zero() : 0); }

uvec2 extend_integer(uint type, uvec2 bits) {
    if (kind_of(type) == BOOL) return uvec2(bits.x != 0, 0);
    if (kind_of(type) != SIGNED || width(type) == 64) return bits;
    int value = bitfieldExtract(int(bits.x), 0, width(type));
    return uvec2(value, value >> 31);
}

Number to_number(uint type, uvec2 bits) {
    if (type == FLOAT64) return unpack_number(bits, true);
    if (kind_of(type) == FLOAT) return unpack_number(uvec2(widen(type, bits.x), 0), false);
    bits = extend_integer(type, bits);
    uint sign = kind_of(type) == SIGNED ? bits.y & SIGN : 0;
    return make_number(sign, sign != 0 ? negate64(bits) : bits, 0);
}

// With `to_odd` the result is fit to be narrowed further.
uint to_float32(uint type, uvec2 bits, bool to_odd) {
#ifdef WITH_64_BITS
    if (width(type) == 64) return pack_number(to_number(type, bits), false, to_odd).x;
#endif
    if (kind_of(type) == FLOAT) return widen(type, bits.x);
    uint value = extend_integer(type, bits).x;
    if (width(type) == 32 && to_odd) {
        uint magnitude = kind_of(type) == SIGNED ? uint(abs(int(value))) : value;
        if (magnitude >= 1u << 24) value = (value | ((value & 255) + 255)) & ~255u;
    }
    return floatBitsToUint(kind_of(type) == SIGNED ? float(int(value)) : float(value));
}

// Truncates and clamps. NaN gives 0.
uvec2 float_to_integer(uint from, uint to, uvec2 bits) {
    bool is_signed = kind_of(to) == SIGNED;
    int value_bits = width(to) - int(is_signed);
    uvec2 largest = shift_right64(uvec2(~0u), 64 - value_bits);
#ifdef WITH_64_BITS
    if (width(from) == 64 || width(to) == 64) {
        Number a = to_number(from, bits);
        bool negative = sign_of(a) != 0;
        if (a.kind == 0.0 || isnan(a.kind) || (negative && !is_signed)) return uvec2(0);
        if (isinf(a.kind) || a.exponent >= value_bits) return negative ? ~largest : largest;
        uvec2 magnitude = a.exponent < 0 ? uvec2(0) : shift_right64(a.mantissa, 63 - a.exponent);
        return negative ? negate64(magnitude) : magnitude;
    }
#endif
    float value = uintBitsToFloat(widen(from, bits.x));
    float past_largest = uintBitsToFloat(uint(127 + value_bits) << 23);
    float below = uintBitsToFloat(floatBitsToUint(past_largest) - 1);
    float clamped = clamp(isnan(value) ? 0.0 : value, is_signed ? -past_largest : 0.0, below);
    uint result = is_signed ? uint(int(clamped)) : uint(clamped);
    return uvec2(width(to) == 32 && value >= past_largest ? largest.x : result, 0);
}

bool is_nonzero(uint type, uvec2 bits) {
    if (kind_of(type) != FLOAT || specials(type) == NO_NEGATIVE_ZERO) return !is_zero64(bits);
    return !is_zero64(shift_left64(bits, 65 - width(type)));
}

uvec2 to_float(uint from, uint to, uvec2 bits, bool saturate) {
    if (to != FLOAT64) return uvec2(narrow(to, to_float32(from, bits, to != FLOAT32), saturate), 0);
#ifdef WITH_64_BITS
    if (from != FLOAT64) bits = pack_number(to_number(from, bits), true, false);
#endif
    bool infinite = bits.x == 0 && (bits.y & ~SIGN) == 0x7ff00000u;
    return saturate && infinite ? uvec2(~0u, bits.y - 1) : bits;
}

// Bits of the result above its width are unspecified.
uvec2 cast_value(uint from, uint to, uvec2 bits, bool saturate) {
    if (kind_of(to) == BOOL) return uvec2(is_nonzero(from, bits), 0);
    if (kind_of(to) == FLOAT) return to_float(from, to, bits, saturate);
    return kind_of(from) == FLOAT ? float_to_integer(from, to, bits) : extend_integer(from, bits);
}
