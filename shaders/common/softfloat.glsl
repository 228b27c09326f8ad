// IEEE 754 arithmetic in 32-bit integers, for all that a GPU may get wrong or lack:
// float64 and subnormals.

struct Number {
    float kind;     // +-1 for a finite non-zero value; else the value itself: +-0, +-inf or NaN
    int exponent;   // of the mantissa's top bit
    uvec2 mantissa; // top bit set; bit 0 also stands for any bits lost below it
};

const uint SIGN = 0x80000000u, INFINITY = 0x7f800000u, QUIET_NAN = 0x7fc00000u;

bool is_zero64(uvec2 a) { return (a.x | a.y) == 0; }
bool less64(uvec2 a, uvec2 b) { return a.y < b.y || (a.y == b.y && a.x < b.x); }
uvec2 negate64(uvec2 a) { return uvec2(-a.x, ~a.y + uint(a.x == 0)); }
uvec2 sign_words(uvec2 a) { return uvec2(int(a.y) >> 31); }

#ifdef NATIVE_TYPES
uvec2 shift_left64(uvec2 a, int n) { return unpackUint2x32(packUint2x32(a) << (n & 63)); }
uvec2 shift_right64(uvec2 a, int n) { return unpackUint2x32(packUint2x32(a) >> (n & 63)); }
#else
uvec2 shift_left64(uvec2 a, int n) {
    if (n >= 32) a = uvec2(0, a.x);
    n &= 31;
    return uvec2(a.x << n, (a.y << n) | ((a.x >> 1) >> (31 - n)));
}

uvec2 shift_right64(uvec2 a, int n) {
    if (n >= 32) a = uvec2(a.y, 0);
    n &= 31;
    return uvec2((a.x >> n) | ((a.y << 1) << (31 - n)), a.y >> n);
}
#endif

uvec2 shift_right_sticky(uvec2 a, int n) {
    n = min(n, 63);
    uvec2 kept = shift_right64(a, n);
    return uvec2(kept.x | uint(shift_left64(kept, n) != a), kept.y);
}

bool is_regular(Number a) { return abs(a.kind) == 1.0; }
uint sign_of(Number a) { return floatBitsToUint(a.kind) & SIGN; }

// The value magnitude * 2^exponent.
Number make_number(uint sign, uvec2 magnitude, int exponent) {
    int top = magnitude.y != 0 ? 32 + findMSB(magnitude.y) : findMSB(magnitude.x);
    float kind = uintBitsToFloat(sign | (top < 0 ? 0 : floatBitsToUint(1.0)));
    return Number(kind, exponent + top, shift_left64(magnitude, 63 - top));
}

// Takes a float32 in bits.x, or a float64.
Number unpack_number(uvec2 bits, bool is_double) {
    int fraction_bits = is_double ? 20 : 23, bias = is_double ? 1023 : 127; // of the high word
    if (!is_double) bits = uvec2(0, bits.x);
    int field = int((bits.y & ~SIGN) >> fraction_bits);
    uvec2 fraction = uvec2(bits.x, bitfieldExtract(bits.y, 0, fraction_bits));
    uvec2 normal = shift_left64(fraction, 31 - fraction_bits) | uvec2(0, SIGN);
    uint kind = field <= 2 * bias ? floatBitsToUint(1.0) : is_zero64(fraction) ? INFINITY : QUIET_NAN;
    if (field == 0) return make_number(bits.y & SIGN, fraction, 1 - bias - 32 - fraction_bits);
    return Number(uintBitsToFloat((bits.y & SIGN) | kind), field - bias, normal);
}

// Rounds to nearest even, or to odd: a narrower rounding after that is as good as a single one.
uvec2 pack_number(Number a, bool is_double, bool to_odd) {
    int fraction_bits = is_double ? 20 : 23, bias = is_double ? 1023 : 127;
    uint infinity = uint(2 * bias + 1) << fraction_bits;
    int field = a.exponent + bias;
    uvec2 mantissa = a.mantissa;
    if (field < 1 && is_regular(a)) mantissa = shift_right_sticky(mantissa, 1 - field);

    uvec2 bits = shift_right64(mantissa, is_double ? 11 : 40);
    uint rest = is_double ? mantissa.x << 21 : (mantissa.y << 24) | uint(mantissa.x != 0);
    if (to_odd) bits.x |= uint(rest != 0);
    else bits = add64(bits, uvec2((rest | (bits.x & 1)) > SIGN, 0));

    uint high = (is_double ? bits.y : bits.x) + (uint(max(field, 1) - 1) << fraction_bits);
    if (!is_regular(a) || field > 2 * bias) {
        high = a.kind == 0.0 ? 0 : isnan(a.kind) ? ~SIGN : infinity;
        bits.x = 0;
    }
    high |= sign_of(a);
    return is_double ? uvec2(bits.x, high) : uvec2(high, 0);
}

uvec2 multiply32(uint a, uint b) {
    uvec2 product;
    umulExtended(a, b, product.y, product.x);
    return product;
}

// The whole unsigned product: its low half in xy, and its high half in zw.
uvec4 multiply64(uvec2 a, uvec2 b) {
    uvec2 low = multiply32(a.x, b.x);
    uvec2 middle = add64(multiply32(a.y, b.x), uvec2(low.y, 0));
    uvec2 other = add64(multiply32(a.x, b.y), uvec2(middle.x, 0));
    uvec2 high = add64(multiply32(a.y, b.y), uvec2(middle.y, 0));
    return uvec4(low.x, other.x, add64(high, uvec2(other.y, 0)));
}

Number multiply(Number a, Number b) {
    uvec4 product = multiply64(a.mantissa, b.mantissa);
    uvec2 high = uvec2(product.z | uint(!is_zero64(product.xy)), product.w);
    int carried = int(high.y >> 31);
    precise float kind = a.kind * b.kind;
    return Number(kind, a.exponent + b.exponent + carried, shift_left64(high, 1 - carried));
}

// The operands come from unpack_number, so their low bits are free.
Number add(Number a, Number b) {
    if (!is_regular(a) || !is_regular(b)) {
        Number sum = is_regular(a) ? a : b;
        precise float kind = a.kind + b.kind;
        sum.kind = kind;
        return sum;
    }
    bool swapped = a.exponent == b.exponent ? less64(a.mantissa, b.mantissa) : a.exponent < b.exponent;
    Number large = swapped ? b : a, small = swapped ? a : b;
    uvec2 addend = shift_right_sticky(small.mantissa, large.exponent - small.exponent + 1);
    uvec2 sum = add64(shift_right64(large.mantissa, 1), a.kind == b.kind ? addend : negate64(addend));
    return make_number(is_zero64(sum) ? 0 : sign_of(large), sum, large.exponent - 62);
}

uvec2 soft_multiply(uvec2 a, uvec2 b, bool is_double) {
    return pack_number(multiply(unpack_number(a, is_double), unpack_number(b, is_double)), is_double, false);
}

uvec2 soft_add(uvec2 a, uvec2 b, bool is_double) {
    return pack_number(add(unpack_number(a, is_double), unpack_number(b, is_double)), is_double, false);
}
