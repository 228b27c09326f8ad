// Every cast between element types, with NumPy's bits. A value is its bits, zero-extended to a
// uvec2. A type is a TYPE word from the ABI. It is constant, so one branch survives.

#include "common/softfloat.glsl"

int width(uint type) { return int(type_size(type)) * 8; }

// For floats of 8 and 16 bits.
uint sign_bit(uint type) { return 1u << (width(type) - 1); }

uint largest_code(uint type) {
    if (type_specials(type) == IEEE) return sign_bit(type) - (1u << type_fraction(type)) - 1;
    return sign_bit(type) - (type_specials(type) == NO_INFINITY ? 2 : 1);
}

uint as_normal_float32(uint type, uint code) {
    return (code << (23 - type_fraction(type))) + ((127 - type_bias(type)) << 23);
}

uint smallest_normal(uint type) { return (128 - type_bias(type)) << 23; }

uint widen(uint type, uint bits) {
    if (type == FLOAT32) return bits;
    if (type == BFLOAT16) return bits << 16;
    if (type_specials(type) == POWERS_OF_TWO) return bits == 255 ? QUIET_NAN : max(bits << 23, 1u << 22);
#ifdef NATIVE_TYPES
    if (type == FLOAT16) return floatBitsToUint(float(unpackFloat2x16(bits).x));
#endif
    uint code = bits & (sign_bit(type) - 1);
    float normal = uintBitsToFloat(as_normal_float32(type, code));
    // Exact for a subnormal code, and no smaller than `normal` for any other.
    precise float subnormal = 2.0 * normal - uintBitsToFloat(smallest_normal(type));
    uint magnitude = floatBitsToUint(min(normal, subnormal));
    if (code > largest_code(type)) magnitude |= INFINITY;
    if (type_specials(type) == NO_NEGATIVE_ZERO && bits == sign_bit(type)) magnitude = QUIET_NAN;
    return magnitude | (bits << (32 - width(type)) & SIGN);
}

uint limit_magnitude(uint bits, uint limit) {
    uint magnitude = bits & ~SIGN;
    return magnitude > limit && magnitude <= INFINITY ? (bits & SIGN) | limit : bits;
}

// As ml_dtypes rounds: to the nearest, with ties up. Zero and below are NaN.
uint to_power_of_two(uint bits, bool saturate) {
    if (saturate) bits = limit_magnitude(bits, 254u << 23);
    if (bits == 0 || bits >= INFINITY) return 255;
    return bits < 3u << 21 ? 0 : (bits + (1u << 22)) >> 23;
}

uint narrow(uint type, uint bits, bool saturate) {
    if (type_specials(type) == POWERS_OF_TWO) return to_power_of_two(bits, saturate);
    if (type == FLOAT32) return saturate ? limit_magnitude(bits, INFINITY - 1) : bits;
    uint largest = as_normal_float32(type, largest_code(type));
    if (saturate) bits = limit_magnitude(bits, largest);
    bool is_nan = (bits & ~SIGN) > INFINITY;
    if (type == BFLOAT16) return is_nan ? QUIET_NAN >> 16 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#ifdef NATIVE_TYPES
    if (type == FLOAT16) return packFloat2x16(f16vec2(vec2(uintBitsToFloat(bits), 0.0)));
#endif
    // One past the largest code is infinity, or NaN in the types that have none.
    uint dropped = 23 - type_fraction(type);
    uint magnitude = min(bits & ~SIGN, largest + (1u << dropped));
    // Adding a power of two this much larger makes the adder round to our precision.
    uint binade = max(magnitude & INFINITY, smallest_normal(type));
    uint rounder = binade + (dropped << 23);
    precise float sum = uintBitsToFloat(magnitude) + uintBitsToFloat(rounder);
    uint code = floatBitsToUint(sum) - rounder + ((binade - smallest_normal(type)) >> dropped);
    if (type_specials(type) == IEEE && is_nan) code = sign_bit(type) - 1;
    if (type_specials(type) == NO_NEGATIVE_ZERO && code == 0) return 0;
    return code | (bits >> (32 - width(type)) & sign_bit(type));
}

// Some drivers fuse arithmetic with a following conversion to float16, which drops a rounding.
uint rounded_first(float value) { return floatBitsToUint(value) ^ (DST_TYPE == FLOAT16 ? opaque_zero() : 0); }

uvec2 extend_integer(uint type, uvec2 bits) {
    if (type_kind(type) == BOOL) return uvec2(bits.x != 0, 0);
    if (type_kind(type) != SIGNED || width(type) == 64) return bits;
    int value = bitfieldExtract(int(bits.x), 0, width(type));
    return uvec2(value, value >> 31);
}

uvec2 largest_integer(uint type) {
    return shift_right64(uvec2(~0u), 64 - width(type) + int(type_kind(type) == SIGNED));
}

// The value of this type that is nearest to a signed integer of 128 bits.
uvec2 clamp_integer(uint type, uvec2 low, uvec2 high) {
    uvec2 largest = largest_integer(type);
    if (high.y < SIGN) return is_zero64(high) && !less64(largest, low) ? low : largest;
    if (type_kind(type) != SIGNED) return uvec2(0);
    return is_zero64(~high) && !less64(largest, ~low) ? low : ~largest;
}

Number to_number(uint type, uvec2 bits) {
    if (type == FLOAT64) return unpack_number(bits, true);
    if (type_kind(type) == FLOAT) return unpack_number(uvec2(widen(type, bits.x), 0), false);
    bits = extend_integer(type, bits);
    uint sign = type_kind(type) == SIGNED ? bits.y & SIGN : 0;
    return make_number(sign, sign != 0 ? negate64(bits) : bits, 0);
}

// With `to_odd` the result is fit to be narrowed further.
uint to_float32(uint type, uvec2 bits, bool to_odd) {
#ifdef WITH_64_BITS
    if (width(type) == 64) return pack_number(to_number(type, bits), false, to_odd).x;
#endif
    if (type_kind(type) == FLOAT) return widen(type, bits.x);
    uint value = extend_integer(type, bits).x;
    if (width(type) == 32 && to_odd) {
        uint magnitude = type_kind(type) == SIGNED ? uint(abs(int(value))) : value;
        if (magnitude >= 1u << 24) value = (value | ((value & 255) + 255)) & ~255u;
    }
#ifndef NATIVE_TYPES
    // SwiftShader rounds twice from 2^31 on. These two parts are exact, so only their sum rounds.
    precise float sum = float(value & ~255u) + float(value & 255);
    if (width(type) == 32 && type_kind(type) == UNSIGNED) return floatBitsToUint(sum);
#endif
    return floatBitsToUint(type_kind(type) == SIGNED ? float(int(value)) : float(value));
}

// The integer part of a magnitude below 2^64, or with NEAREST the closest integer, ties to even.
uvec2 whole_part(Number a) {
    uvec2 whole = a.exponent < 0 ? uvec2(0) : shift_right64(a.mantissa, 63 - a.exponent);
    if (NEAREST == 0 || a.exponent < -1 || a.exponent == 63) return whole;
    uvec2 fraction = shift_left64(a.mantissa, a.exponent + 1);
    return add64(whole, uvec2(less64(uvec2(0, SIGN), fraction | uvec2(whole.x & 1, 0)), 0));
}

// Truncates or rounds, and clamps. NaN gives 0.
uvec2 float_to_integer(uint from, uint to, uvec2 bits) {
    bool is_signed = type_kind(to) == SIGNED;
    int value_bits = width(to) - int(is_signed);
    uvec2 largest = largest_integer(to);
#ifdef WITH_64_BITS
    if (width(from) == 64 || width(to) == 64) {
        Number a = to_number(from, bits);
        bool negative = sign_of(a) != 0;
        if (a.kind == 0.0 || isnan(a.kind) || (negative && !is_signed)) return uvec2(0);
        if (isinf(a.kind) || a.exponent >= value_bits) return negative ? ~largest : largest;
        uvec2 magnitude = whole_part(a);
        return negative ? negate64(magnitude) : NEAREST != 0 && less64(largest, magnitude) ? largest : magnitude;
    }
#endif
    // The bits are clamped as integers: a GPU's `clamp` need not handle infinities.
    uint value = widen(from, bits.x), past_largest = uint(127 + value_bits) << 23;
    if (NEAREST != 0) value = floatBitsToUint(roundEven(uintBitsToFloat(limit_magnitude(value, past_largest))));
    if ((widen(from, bits.x) & ~SIGN) > INFINITY) value = 0;
    uint clamped = value < SIGN ? min(value, past_largest - 1) : is_signed ? min(value, SIGN | past_largest) : 0;
    uint result = is_signed ? uint(int(uintBitsToFloat(clamped))) : uint(uintBitsToFloat(clamped));
    return uvec2(width(to) == 32 && int(value) >= int(past_largest) ? largest.x : result, 0);
}

bool is_nonzero(uint type, uvec2 bits) {
    if (type_specials(type) == POWERS_OF_TWO) return true;
    if (type_kind(type) != FLOAT || type_specials(type) == NO_NEGATIVE_ZERO) return !is_zero64(bits);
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
    if (type_kind(to) == BOOL) return uvec2(is_nonzero(from, bits), 0);
    if (type_kind(to) == FLOAT) return to_float(from, to, bits, saturate);
    if (type_kind(from) == FLOAT) return float_to_integer(from, to, bits);
    bits = extend_integer(from, bits);
    return saturate ? clamp_integer(to, bits, type_kind(from) == SIGNED ? sign_words(bits) : uvec2(0)) : bits;
}
