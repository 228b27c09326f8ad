// iq4_nl and iq4_xs: 4-bit codes that pick unevenly spaced levels, in sub-blocks of 32 elements.
//
// iq4_nl: one sub-block: its float16 scale, and the codes.
// iq4_xs: eight: a float16 unit, the top two bits and the low nibble of each scale, and the codes.

const int IQ4_LEVELS[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
const uint SCALE_CRUMBS_AT = 2, SCALE_NIBBLES_AT = 4, CODES_AT = BLOCK_BYTES - BLOCK_LENGTH / 2;

#ifdef DECODER

#define LEVELS IQ4_LEVELS

Codes read_codes(uvec2 block, uint i) {
    if (FORMAT == IQ4_NL) return scaled(nibbles(block, CODES_AT, i), 0.0, half_at(block, 0));
    uint sub = i / 32, header = word_at(block, 0);
    uint low = byte_at(block, SCALE_NIBBLES_AT + sub / 2) >> sub % 2 * 4 & 15;
    uint high = header >> (8 * SCALE_CRUMBS_AT + 2 * sub) & 3;
    return scaled(nibbles(block, CODES_AT + 16 * sub, i), 0.0, half_of(header) * float(int(low | high << 4) - 32));
}

#else

#include "formats/shared/weights.glsl"
#include "formats/shared/centred_search.glsl"

// No two midpoints of levels lie in one cell of width 8. So for the cell around 8 * (cell - 32), a
// table has the first midpoint from its low end on, as a float, plus the code of the level below.
shared uint cells[64];
shared float levels[16];

void fill_tables() {
    int cell = int(gl_LocalInvocationID.x);
    if (cell < 64) {
        uint entry = floatBitsToUint(0.5 * float(IQ4_LEVELS[14] + IQ4_LEVELS[15])) | 14;
        [[unroll]] for (int code = 13; code >= 0; code--) {
            int twice = IQ4_LEVELS[code] + IQ4_LEVELS[code + 1];
            if (twice > 16 * (cell - 32) - 8) entry = floatBitsToUint(0.5 * float(twice)) | code;
        }
        cells[cell] = entry;
        if (cell < 16) levels[cell] = float(IQ4_LEVELS[cell]);
    }
    barrier();
}

// For positions within +-250. Ties go up.
uint nearest_code(float position) {
    // The sum's low bits are the cell. At a cell's edge either side serves: no midpoint is there.
    float cell = fma(position, 0.125, ROUNDER + 32.0);
    uint entry = cells[floatBitsToUint(cell) & 63];
    return (position >= uintBitsToFloat(entry & ~15u) ? entry + 1 : entry) & 15;
}

float nearest_level(float inverse, float value) {
    precise float position = inverse * value;
    return levels[nearest_code(position)];
}

// Not `sums_of_codes`, because ggml multiplies in another order here.
Sums sums_of_levels(float inverse) {
    precise float cross = 0.0, square = 0.0;
    EACH_VALUE(i) {
        float level = nearest_level(inverse, values[i]);
        precise float weighted = weights[i] * level;
        cross += weighted * values[i];
        square += weighted * level;
    }
    Sums sums = Sums(cross, square);
    [[dont_flatten]] if (is_faint(sums)) {
        cross = 0.0;
        for (uint i = opaque_zero(); i < SUB_LENGTH; i++) {
            vec2 entry = entry_at(i).xy;
            cross += lifted_product(vec3(entry.y, nearest_level(inverse, entry.x), entry.x));
        }
        sums.cross = lowered(cross);
    }
    return sums;
}

// Puts the largest value at the highest magnitude, and then at each of -134 to -120.
float search_scale() {
    float largest = first_largest();
    if (abs(largest) < NEGLIGIBLE) return 0.0;
    Fit best = Fit(0.0, 0.0);
    float inverse = quotient_of(1.0, quotient_of(largest, 127.0));
    for (int trial = int(opaque_zero()); trial < 16; trial++) {
        consider(best, sums_of_levels(inverse), trial == 0);
        inverse = quotient_of(float(trial - 134), largest);
    }
    return best.scale;
}

bool encode_block() {
    fill_tables();
    if (WEIGHTED != 0) weigh_by_importance(2.0 * block_variance());
    else weigh_by_squares();
    precise float scale = search_scale(), unit = scale;
    if (FORMAT == IQ4_XS) {
        unit = largest_in_block(scale) * (-1.0 / 32.0);
        precise float position = inverse_or_zero(unit) * scale;
        float multiple = clamp(nearest_integer(position), -32.0, 31.0);
        scale = unit * multiple;
        put_bits(8 * SCALE_NIBBLES_AT + 4 * lane(), uint(multiple + 32.0) & 15);
        put_bits(8 * SCALE_CRUMBS_AT + 2 * lane(), uint(multiple + 32.0) >> 4 & 3);
    }
    float inverse = inverse_or_zero(scale);
    [[unroll]] for (uint i = 0; i < 16; i += 2) {
        precise vec4 positions = inverse * vec4(values[i], values[i + 16], values[i + 1], values[i + 17]);
        uint two_bytes = 0;
        [[unroll]] for (uint k = 0; k < 4; k++) two_bytes |= nearest_code(clamp(positions[k], -128.0, 128.0)) << 4 * k;
        put_bits(8 * (CODES_AT + 16 * lane() + i), two_bytes);
    }
    return is_finite(put_half(0, unit)) && values_in_reach();
}

#endif
