// A search works with the third to the eighth powers of the values. For the faint weights of a real
// checkpoint those are subnormal, and ggml's choices then follow from how subnormals round. A GPU
// may flush them to zero instead. So a faint result is redone "lifted", 2^64 times as large. Sums
// then round as they should by themselves, and products are rounded by hand.
//
// That code is rare, so it sits in loops whose start no driver can see, and unroll.

// In a sum above this, 2^-90, a term that was flushed is far below the last bit.
const float FAINT = 8.0779357e-28;
const float LIFT = 18446744073709551616.0;

// Takes a lifted and an ordinary factor, and gives the lifted product.
float lifted_product(float a, float b) {
    precise float product = a * b;
    uvec2 bits = floatBitsToUint(vec2(a, b)), mantissas = bits << 8 | SIGN;
    uint high, low;
    umulExtended(mantissas.x, mantissas.y, high, low);
    high = high >> 1 | uint((low | high & 1) != 0);
    // The bits of `high` that lie below a subnormal's last. With fewer than 7, the product is normal.
    int dropped = 198 - int(bits.x >> 23 & 255) - int(bits.y >> 23 & 255);
    uint steps = high + (1u << dropped - 1) - 1 + (high >> dropped & 1) >> dropped;
    if (dropped < 7 || product == 0.0) return product;
    float size = dropped > 31 ? 0.0 : float(steps) * uintBitsToFloat(42u << 23);
    return product < 0.0 ? -size : size;
}

// (factors.x * factors.y) * factors.z, lifted.
float lifted_product(vec3 factors) {
    float product = factors.x * LIFT;
    for (uint k = opaque_zero(); k < 2; k++) product = lifted_product(product, k == 0 ? factors.y : factors.z);
    return product;
}

// A float that may be subnormal, times LIFT.
float lifted(uint bits) {
    uint subnormal = floatBitsToUint(float(bits & ~SIGN) * uintBitsToFloat(42u << 23)) | (bits & SIGN);
    return uintBitsToFloat((bits & INFINITY) == 0 ? subnormal : bits + (64u << 23));
}

// Undoes `lifted`. Arithmetic on the result may flush it.
float lowered(float value) {
    uint bits = floatBitsToUint(value), subnormal = uint(abs(value) * uintBitsToFloat(212u << 23)) | (bits & SIGN);
    return uintBitsToFloat((bits & INFINITY) <= 64u << 23 ? subnormal : bits - (64u << 23));
}

// The value, the weight and the code of a number that is not constant, without an indexed array.
vec3 entry_at(uint number) {
    vec3 entry = vec3(0.0);
    EACH_VALUE(i) entry = mix(entry, vec3(values[i], weights[i], codes[i]), bvec3(i == number));
    return entry;
}

// Whether (left.x * left.y) * left.z exceeds the same of `right`. Neither is negative.
bool product_exceeds(vec3 left, vec3 right) {
    precise vec2 pairs = vec2(left.x * left.y, right.x * right.y);
    precise vec2 products = pairs * vec2(left.z, right.z);
    bool exceeds = products.x > products.y;
    [[dont_flatten]] if (min(min(pairs.x, pairs.y), min(products.x, products.y)) < 2e-38) {
        vec2 redone = vec2(0.0);
        for (uint k = opaque_zero(); k < 2; k++) redone = vec2(redone.y, lifted_product(k == 0 ? left : right));
        exceeds = redone.x > redone.y;
    }
    return exceeds;
}

// a * b - c * d for three sets of factors, lifted.
vec3 lifted_differences(vec3 a, vec3 b, vec3 c, vec3 d) {
    vec3 result = vec3(0.0);
    for (uint k = opaque_zero(); k < 3; k++) {
        vec4 own = k == 0 ? vec4(a.x, b.x, c.x, d.x) : k == 1 ? vec4(a.y, b.y, c.y, d.y) : vec4(a.z, b.z, c.z, d.z);
        precise float difference = lifted_product(own.x * LIFT, own.y) - lifted_product(own.z * LIFT, own.w);
        result = vec3(result.yz, difference);
    }
    return result;
}
