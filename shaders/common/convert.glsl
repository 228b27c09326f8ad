// What a copy does to each element: nothing, a cast, or cast(x * scale + bias).
//
// A GPU's float arithmetic is exact except near zero, where it may flush subnormals. So `convert`
// takes the quick way and sets `needs_exact` if that may have been wrong. The kernel then goes
// over its pack again with `convert_exactly`, which uses integers alone.

#include "common/cast.glsl"

const uint FACTOR_SIZE = type_size(WORK_TYPE);
#ifdef WITH_64_BITS
const bool WIDE_FACTORS = FACTOR_SIZE == 8;
#else
const bool WIDE_FACTORS = false;
#endif
const bool MOVES_BITS = type_kind(SRC_TYPE) == RAW, IN_INTEGERS = type_kind(WORK_TYPE) != FLOAT;

// A byte has 256 values, and looking one up is quicker than rounding it to a narrow type.
// Each condition has a name: glslang 12 miscompiles nested || and && of specialization constants.
const bool FROM_FLOAT = type_kind(SRC_TYPE) == FLOAT, TO_FLOAT = type_kind(DST_TYPE) == FLOAT;
const bool TO_FLOAT8 = TO_FLOAT && DST_SIZE == 1, SCALED_TO_BYTES = SCALING == BY_SCALARS && DST_SIZE == 1;
const bool ROUNDS_SLOWLY = FROM_FLOAT || TO_FLOAT8 || SCALED_TO_BYTES;
#ifdef WITH_64_BITS
const bool USES_LOOKUP = false;
#else
const bool USES_LOOKUP = SRC_SIZE == 1 && DST_SIZE <= 2 && SCALING != BY_ARRAYS && ROUNDS_SLOWLY;
#endif
const uint LOOKUP_WORDS = USES_LOOKUP ? 256 : 0;

// The lookup table is the start of shared memory. A kernel that needs more declares it all.
#ifndef DECLARES_SHARED_WORDS
shared uint shared_words[LOOKUP_WORDS + 1];
#endif

bool needs_exact = false;

#ifdef WITH_SCALING
#include "common/scale.glsl"

uvec4 own_factors(uvec4 factors) { return SCALING == BY_SCALARS ? uvec4(pushed.scale, pushed.bias) : factors; }
#endif

uvec2 convert_exactly(uvec4 element, uvec4 factors) {
#if defined(WITH_SCALING)
    return scale_exactly(element.xy, own_factors(factors));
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
    return scale_quickly(element.xy, own_factors(factors)).xyxy;
#else
    return convert_exactly(element, factors).xyxy;
#endif
}

// The bound for the exact loop. A driver that knew it would unroll a large, rare loop.
uint exact_count() { return PACK + opaque_zero(); }

uvec4 load_factors(ivec2 offsets) {
#ifdef WITH_SCALING
    return uvec4(load(advance(pushed.scale, offsets.x), FACTOR_SIZE).xy,
                 load(advance(pushed.bias, offsets.y), FACTOR_SIZE).xy);
#else
    return uvec4(0);
#endif
}
