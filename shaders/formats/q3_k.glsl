// q3_K: 16 sub-blocks of 16 elements with 3-bit codes. A block holds the codes' third bits; their
// low two; the low nibbles and then the top two bits of each sub-block's scale; and the float16
// unit of those scales.

const uint THIRD_BITS_AT = 0, CRUMBS_AT = 32, SCALE_NIBBLES_AT = 96, SCALE_CRUMBS_AT = 104, UNIT_AT = 108;

#ifdef DECODER

Codes read_codes(uvec2 block, uint i) {
    uint sub = i / 16;
    uint low = byte_at(block, SCALE_NIBBLES_AT + sub % 8) >> sub / 8 * 4 & 15;
    uint high = byte_at(block, SCALE_CRUMBS_AT + sub % 4) >> sub / 4 * 2 & 3;
    uvec2 codes = crumbs(block, CRUMBS_AT, i) | single_bits(block, THIRD_BITS_AT, i) << 2;
    return scaled(codes, 4.0, half_at(block, UNIT_AT) * float(int(low | high << 4) - 32));
}

#else

#include "formats/shared/weights.glsl"
#include "formats/shared/centred_search.glsl"

// A bit for each code that `refine_code` might move. Most are clearly where they belong.
uint doubtful_codes(Sums sums) {
    uint doubtful = 0;
    EACH_VALUE(i) {
        Sums others = without_code(sums, values[i], weights[i], codes[i]);
        float position = values[i] * others.square * rough_inverse(others.cross);
        bool stays = abs(clamp(position, -4.0, 3.0) - codes[i]) < 0.499 && abs(position) < 1e6;
        doubtful |= others.cross > 0.0 && !stays ? 1u << i : 0;
    }
    return doubtful;
}

// Tries the doubtful codes in turn for one round from `step`, until one moves.
bool move_a_code(inout Sums sums, inout uint step) {
    uint first = step, waiting = doubtful_codes(sums) * 0x10001u >> first % 16 & 0xffff;
    for (; waiting != 0; waiting &= waiting - 1) {
        step = first + uint(findLSB(waiting));
        if (step >= 16 * REFINING_PASSES) break;
        vec3 entry = entry_at(step % 16);
        if (refine_code(sums, entry.z, entry.x, entry.y, vec2(-4.0, 3.0), false)) {
            EACH_VALUE(i) codes[i] = i == step % 16 ? entry.z : codes[i];
            return true;
        }
    }
    return false;
}

// ggml's make_q3_quants: rounds once, and then improves one code at a time.
float search_by_refining() {
    weigh_by_squares();
    float largest = first_largest();
    bool negligible = abs(largest) < NEGLIGIBLE;
    round_centred(negligible ? 0.0 : quotient_of(-4.0, largest), 4.0);
    Sums sums = sums_of_codes();
    uint step = 0;
    while (move_a_code(sums, step)) step++;
    shift_codes(4.0, negligible);
    return scale_of(sums);
}

// These two return the block's unit, and give the lane's scale as a multiple of it, plus 32.
float unit_by_largest(float scale, out float multiple) {
    float largest = largest_in_block(scale);
    multiple = 0.0;
    if (largest == 0.0) return 0.0;
    float inverse = quotient_of(-32.0, largest);
    precise float position = inverse * scale;
    multiple = clamp(nearest_integer(position), -32.0, 31.0) + 32.0;
    return quotient_of(1.0, inverse);
}

shared vec2 scales_and_weights[GROUP];

// A block has as many scales as a sub-block has values, so every lane searches them as it did those.
float unit_by_search(float scale, out float multiple) {
    scales_and_weights[gl_LocalInvocationID.x] = vec2(scale, total_weight());
    barrier();
    vec2 kept[16];
    EACH_VALUE(i) {
        kept[i] = vec2(values[i], codes[i]);
        values[i] = scales_and_weights[own_block() * LANES + i].x;
        weights[i] = scales_and_weights[own_block() * LANES + i].y;
    }
    float unit = search_centred(32.0);
    multiple = 0.0;
    EACH_VALUE(i) {
        if (i == lane()) multiple = codes[i];
        values[i] = kept[i].x;
        codes[i] = kept[i].y;
    }
    return unit;
}

bool encode_block() {
    float unit, multiple;
    if (WEIGHTED != 0) {
        weigh_by_importance(2.0 * block_variance());
        unit = unit_by_search(search_centred(4.0), multiple);
    } else {
        unit = unit_by_largest(search_by_refining(), multiple);
    }
    put_bits(8 * (SCALE_NIBBLES_AT + lane() % 8) + lane() / 8 * 4, uint(multiple) & 15);
    put_bits(8 * (SCALE_CRUMBS_AT + lane() % 4) + lane() / 4 * 2, uint(multiple) >> 4 & 3);
    unit = put_half(UNIT_AT, unit);
    round_to_stored_scale(unit * (multiple - 32.0), 4.0);
    put_crumbs(CRUMBS_AT, 0);
    put_single_bits(THIRD_BITS_AT, 2);
    return is_finite(unit) && values_in_reach();
}

#endif
