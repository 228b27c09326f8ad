// cast(x * scale + bias) in WORK_TYPE, for convert.glsl. `factors` holds the bits of the scale in
// xy and those of the bias in zw. Floats round twice, as in NumPy.

// Wraps in the work type, or with SATURATE clamps the exact result.
uvec2 scale_integer(uvec2 element, uvec4 factors) {
    uvec2 x = extend_integer(SRC_TYPE, element), scale = factors.xy, bias = factors.zw;
    if (!WIDE_FACTORS) return uvec2(x.x * scale.x + bias.x, 0);
    uvec4 product = multiply64(x, scale);
    uvec2 low = add64(product.xy, bias), high = product.zw;
    if (SATURATE == 0) return low;
    // That product took both as unsigned, so a negative one counted 2^64 too much.
    if (type_kind(SRC_TYPE) == SIGNED && x.y >= SIGN) high = add64(high, negate64(scale));
    if (scale.y >= SIGN) high = add64(high, negate64(x));
    high = add64(add64(high, sign_words(bias)), uvec2(less64(low, bias), 0));
    return clamp_integer(DST_TYPE, low, high);
}

uvec2 scale_exactly(uvec2 element, uvec4 factors) {
    if (IN_INTEGERS) return scale_integer(element, factors);
    const uint WORK = WIDE_FACTORS ? FLOAT64 : FLOAT32;
    uvec2 product = soft_multiply(to_float(SRC_TYPE, WORK, element, false), factors.xy, WIDE_FACTORS);
    return cast_value(WORK, DST_TYPE, soft_add(product, factors.zw, WIDE_FACTORS), SATURATE != 0);
}

uvec2 scale_float32(uvec2 element, uvec4 factors) {
    uint x = to_float32(SRC_TYPE, element, false);
    precise float product = uintBitsToFloat(x) * uintBitsToFloat(factors.x);
    precise float sum = product + uintBitsToFloat(factors.z);
    // Beside a product of 2^-100 or more, a flushed subnormal changes nothing. A product that is
    // truly zero is safe too, unless the bias is subnormal.
    bool large = abs(FROM_FLOAT ? product : uintBitsToFloat(factors.x)) >= uintBitsToFloat(27u << 23);
    bool zero = (FROM_FLOAT ? min(x << 1, factors.x << 1) : factors.x << 1) == 0;
    bool tiny_bias = (factors.z << 1) - 1 < 0xffffffu;
    bool doubtful = FROM_FLOAT ? (zero ? tiny_bias : !large) : any(bvec2(tiny_bias, !any(bvec2(large, zero))));
    needs_exact = any(bvec2(needs_exact, doubtful));
    return cast_value(FLOAT32, DST_TYPE, uvec2(rounded_first(sum), 0), SATURATE != 0);
}

#ifdef WITH_DOUBLES
bool is_subnormal64(uvec2 bits) { return (bits.y & ~SIGN) < 1u << 20 && (bits.x | bits.y << 1) != 0; }

// The same reasoning, around a product of 2^-900.
uvec2 scale_float64(uvec2 element, uvec4 factors) {
    uvec2 x = to_float(SRC_TYPE, FLOAT64, element, false);
    precise double product = packDouble2x32(x) * packDouble2x32(factors.xy);
    precise double sum = product + packDouble2x32(factors.zw);
    bool large = (unpackDouble2x32(product).y & ~SIGN) - (123u << 20) < (2047u - 123u) << 20;
    bool zero = min(x.x | x.y << 1, factors.x | factors.y << 1) == 0;
    needs_exact = any(bvec2(needs_exact, zero ? is_subnormal64(factors.zw) : !large));
    return cast_value(FLOAT64, DST_TYPE, unpackDouble2x32(sum), SATURATE != 0);
}
#endif

uvec2 scale_quickly(uvec2 element, uvec4 factors) {
#ifdef WITH_DOUBLES
    return scale_float64(element, factors);
#else
    if (IN_INTEGERS) return scale_integer(element, factors);
    if (!WIDE_FACTORS) return scale_float32(element, factors);
    needs_exact = true;
    return element;
#endif
}
