// A CPU's arithmetic, where Vulkan promises less. A GPU's quotients and roots may be a few ULP
// off, and one wrong bit can change which candidate a search keeps.

bool is_finite(float value) { return (floatBitsToUint(value) & INFINITY) != INFINITY; }

// Within 5 ULP. Asked for exact rounding, some drivers make a division ten times as long as this.
float rough_inverse(float value) {
    float root = inversesqrt(abs(value));
    return uintBitsToFloat(floatBitsToUint(root * root) | floatBitsToUint(value) & SIGN);
}

// The correctly rounded quotient, by integers. Below the exponent field `lowest`, it is rounded as
// coarsely as a subnormal is below 1. True subnormals count as zero, and the divisor is not zero.
float exact_divide(float numerator, float denominator, int lowest) {
    uint a = floatBitsToUint(numerator), b = floatBitsToUint(denominator);
    ivec2 fields = ivec2(a >> 23 & 255, b >> 23 & 255);
    uint n = a & 0x7fffff | 0x800000, d = b & 0x7fffff | 0x800000;
    int field = fields.x - fields.y + 127 - int(n < d);
    if (n < d) n <<= 1;

    // Two estimates that are never too large, each corrected by a remainder that fits a word.
    float reciprocal = 0.999998 * rough_inverse(float(d));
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

// Vulkan lets fma round twice. If it rounds once, it sees the last bit of (1 + 2^-23)^2.
bool fma_rounds_once() {
    float above_one = uintBitsToFloat(0x3f800001u + opaque_zero());
    precise float lost = fma(above_one, above_one, -uintBitsToFloat(0x3f800002u));
    return lost != 0.0;
}

// As exact_divide at a third of the cost, for the inner loops. A true fma gives exact remainders,
// and two corrections by them round correctly (Markstein). That needs remainders that do not
// underflow, and a divisor that is not just below a power of two.
float quotient_of(float numerator, float denominator) {
    precise float inverse = rough_inverse(denominator);
    inverse = fma(fma(-denominator, inverse, 1.0), inverse, inverse);
    precise float quotient = numerator * inverse;
    quotient = fma(fma(-denominator, quotient, numerator), inverse, quotient);
    quotient = fma(fma(-denominator, quotient, numerator), inverse, quotient);
    float least = uintBitsToFloat(fma_rounds_once() ? 27u << 23 : QUIET_NAN); // 2^-100, or never
    bool near_power_of_two = (~floatBitsToUint(denominator) & 0x7fff00) == 0;
    bvec3 proven = bvec3(abs(numerator) >= least, abs(quotient) >= least, !near_power_of_two);
    [[dont_flatten]] if (!all(proven)) quotient = exact_divide(numerator, denominator);
    return quotient;
}

// The correctly rounded root of a value that is not negative. A subnormal counts as zero.
float exact_root(float value) {
    uint bits = floatBitsToUint(value);
    // The value is `reduced` in [1, 4) times a power of 4. Times 2^23, its root is an integer or
    // lies between two, and only the low words of their squares are needed to tell which is nearer.
    uint exponent = bits - (127u << 23) & 0xff000000u, reduced = bits - exponent;
    uint square = reduced << (reduced < 128u << 23 ? 23 : 24);
    float inverse = inversesqrt(uintBitsToFloat(reduced));
    uint root = uint(uintBitsToFloat(reduced) * 8388608.0 * inverse) - 16; // surely too small
    root += uint(float(square - root * root) * (inverse * (1.0 / 16777216.0)));
    root += uint(int(square - root * root) > int(root));
    bool regular = bits - (1u << 23) < INFINITY - (1u << 23);
    return regular ? uintBitsToFloat(root + (126u << 23) + uint(int(exponent) >> 1)) : value;
}

const float ROUNDER = 12582912.0; // 1.5 * 2^23: floats this large are integers

// Rounds ties to even. As in ggml, the result wraps around outside +-2^22.
float nearest_integer(float value) {
    precise float sum = value + ROUNDER;
    precise float integer = uintBitsToFloat(floatBitsToUint(sum) & 0x7fffff | 0x4b000000) - ROUNDER;
    return integer;
}

// nearest_integer of the rounded quotient, for results up to 33 and a positive step of at most 18
// significant bits. Halfway points are then floats, so rounding the quotient first changes nothing.
float nearest_multiple(float value, float step) {
    float guess = nearest_integer(value * rough_inverse(step));
    precise float rest = value - guess * step;
    precise float parity = guess + ROUNDER;
    float most = uintBitsToFloat(floatBitsToUint(0.5 * step) - (floatBitsToUint(parity) & 1));
    return abs(rest) > most ? guess + (rest < 0.0 ? -1.0 : 1.0) : guess;
}
