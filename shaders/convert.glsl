// What a copy does to each element: nothing, a cast, or cast(x * scale + bias).

#include "cast.glsl"

#ifdef WITH_64_BITS
const bool IN_DOUBLE = SRC_TYPE == FLOAT64 || DST_TYPE == FLOAT64;
#else
const bool IN_DOUBLE = false;
#endif
const uint FACTOR_SIZE = IN_DOUBLE ? 8 : 4;
const bool MOVES_BITS = (SRC_TYPE >> 8 & 15) == RAW;

// A byte has 256 values, and looking one up is quicker than rounding it to a narrow type.
// Each condition has a name: glslang 12 miscompiles nested || and && of specialization constants.
const bool FROM_FLOAT = (SRC_TYPE >> 8 & 15) == FLOAT, TO_FLOAT = (DST_TYPE >> 8 & 15) == FLOAT;
const bool TO_FLOAT8 = TO_FLOAT && DST_SIZE == 1, SCALED_TO_BYTES = SCALING == BY_SCALARS && DST_SIZE == 1;
const bool ROUNDS_SLOWLY = FROM_FLOAT || TO_FLOAT8 || SCALED_TO_BYTES;
const bool USES_LOOKUP = SRC_SIZE == 1 && DST_SIZE <= 2 && SCALING != BY_ARRAYS && ROUNDS_SLOWLY;
const uint LOOKUP_WORDS = USES_LOOKUP ? 256 : 0;

// The lookup table is the start of shared memory. A kernel that needs more declares it all.
#ifndef DECLARES_SHARED_WORDS
shared uint shared_words[LOOKUP_WORDS + 1];
#endif

// Set by convert when the hardware's arithmetic may have been wrong. The kernel then goes over
// its pack again with convert_exactly. That is rare, except in float64, which has no other way.
bool needs_exact = false;

const uint WORK_TYPE = IN_DOUBLE ? FLOAT64 : FLOAT32;

uvec4 own_factors(uvec4 factors) { return SCALING == BY_SCALARS ? uvec4(pushed.aux[0], pushed.aux[1]) : factors; }

// Two roundings, as in NumPy.
uvec2 convert_exactly(uvec4 element, uvec4 factors) {
#if defined(WITH_SCALING)
    factors = own_factors(factors);
    uvec2 product = soft_multiply(to_float(SRC_TYPE, WORK_TYPE, element.xy, false), factors.xy, IN_DOUBLE);
    return cast_value(WORK_TYPE, DST_TYPE, soft_add(product, factors.zw, IN_DOUBLE), SATURATE != 0);
#elif defined(WITH_CASTS)
    return cast_value(SRC_TYPE, DST_TYPE, element.xy, SATURATE != 0);
#else
    return element.xy;
#endif
}

// Every invocation of the group calls this once, before convert.
void prepare_conversion() {
#if defined(WITH_CASTS) && !defined(WITH_64_BITS)
    if (!USES_LOOKUP) return;
    for (uint byte = gl_LocalInvocationID.x; byte < 256; byte += GROUP)
        shared_words[byte] = convert_exactly(uvec4(byte, 0, 0, 0), uvec4(0)).x;
    barrier();
#endif
}

// `factors` holds the element's scale and bias when they come from arrays.
uvec4 convert(uvec4 element, uvec4 factors) {
    if (MOVES_BITS) return element;
    if (USES_LOOKUP) return uvec4(shared_words[element.x]);
#ifdef WITH_SCALING
    if (IN_DOUBLE) {
        needs_exact = true;
        return element;
    }
    factors = own_factors(factors);
    uint x = to_float32(SRC_TYPE, element.xy, false);
    precise float product = uintBitsToFloat(x) * uintBitsToFloat(factors.x);
    precise float sum = product + uintBitsToFloat(factors.z);
    // Beside a product of 2^-100 or more, a flushed subnormal changes nothing.
    bool large = abs(FROM_FLOAT ? product : uintBitsToFloat(factors.x)) >= uintBitsToFloat(27u << 23);
    bool zero = x << 1 == 0, tiny_bias = (factors.z << 1) - 1 < 0xffffffu;
    needs_exact = any(bvec2(needs_exact, FROM_FLOAT ? (zero ? tiny_bias : !large) : any(bvec2(tiny_bias, !large))));
    return cast_value(FLOAT32, DST_TYPE, uvec2(rounded_first(sum), 0), SATURATE != 0).xyxy;
#else
    return convert_exactly(element, factors).xyxy;
#endif
}

// The bound for the exact loop. A driver that knew it would unroll a large, rare loop.
uint exact_count() { return PACK + opaque_zero(); }

uvec4 load_factors(ivec2 offsets) {
    return uvec4(load(advance(pushed.aux[0], offsets.x), FACTOR_SIZE).xy,
                 load(advance(pushed.aux[1], offsets.y), FACTOR_SIZE).xy);
}
