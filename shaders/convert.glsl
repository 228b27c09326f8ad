// What a copy does to each element: nothing, a cast, or cast(x * scale + bias).

#include "cast.glsl"

const bool IN_DOUBLE = SRC_TYPE == FLOAT64 || DST_TYPE == FLOAT64;
const uint FACTOR_SIZE = IN_DOUBLE ? 8 : 4;
const bool MOVES_BITS = (SRC_TYPE >> 8 & 15) == RAW;

// A byte has 256 values, and looking one up is quicker than rounding it to a narrow type.
// Each condition has a name: glslang 12 miscompiles nested || and && of specialization constants.
const bool FROM_FLOAT = (SRC_TYPE >> 8 & 15) == FLOAT, TO_FLOAT = (DST_TYPE >> 8 & 15) == FLOAT;
const bool SCALAR_FACTORS = SCALING == BY_SCALARS;
const bool ROUNDS = FROM_FLOAT || TO_FLOAT || SCALAR_FACTORS;
const bool USES_LOOKUP = SRC_SIZE == 1 && DST_SIZE <= 2 && SCALING != BY_ARRAYS && ROUNDS;
shared uint lookup[USES_LOOKUP ? 256 : 1];

// Two roundings, as in NumPy.
uvec2 scale_value(uvec2 x, uvec2 scale, uvec2 bias) {
    if (!IN_DOUBLE) {
        precise float product = float_of(x) * float_of(scale);
        precise float sum = product + float_of(bias);
        // Beside a product of 2^-100 or more, a flushed subnormal changes nothing.
        bool plain_zero = x.x << 1 == 0 && (bias.x << 1) - 1 >= 0xffffffu;
        if (abs(product) >= uintBitsToFloat(27u << 23) || plain_zero) return bits_of(sum);
    }
    return soft_add(soft_multiply(x, scale, IN_DOUBLE), bias, IN_DOUBLE);
}

uvec2 compute_element(uvec2 x, uvec2 scale, uvec2 bias) {
    const uint WORK_TYPE = IN_DOUBLE ? FLOAT64 : FLOAT32;
    if (SCALING != UNSCALED) x = scale_value(cast_value(SRC_TYPE, WORK_TYPE, x, false), scale, bias);
    return cast_value(SCALING != UNSCALED ? WORK_TYPE : SRC_TYPE, DST_TYPE, x, SATURATE != 0);
}

// Every invocation of the group calls this once, before convert.
void prepare_conversion() {
    if (!USES_LOOKUP) return;
    for (uint byte = gl_LocalInvocationID.x; byte < 256; byte += GROUP)
        lookup[byte] = compute_element(uvec2(byte, 0), pushed.aux[0], pushed.aux[1]).x;
    barrier();
}

// `factors` holds the element's scale and bias when they come from arrays.
uvec4 convert(uvec4 element, uvec4 factors) {
    if (MOVES_BITS) return element;
    if (USES_LOOKUP) return uvec4(lookup[element.x]);
    if (SCALING == BY_SCALARS) factors = uvec4(pushed.aux[0], pushed.aux[1]);
    return compute_element(element.xy, factors.xy, factors.zw).xyxy;
}

uvec4 load_factors(ivec2 offsets) {
    return uvec4(load(advance(pushed.aux[0], offsets.x), FACTOR_SIZE).xy,
                 load(advance(pushed.aux[1], offsets.y), FACTOR_SIZE).xy);
}
