// q2_K: 16 sub-blocks of 16 elements with 2-bit codes. A block holds a byte for each sub-block, with
// four bits each of its scale and its minimum; then the codes; then the two float16 units.

const uint CODES_AT = 16, UNITS_AT = 80;

#ifdef DECODER

Codes read_codes(uvec2 block, uint i) {
    vec2 units = two_halves_at(block, UNITS_AT);
    uint multiples = byte_at(block, i / 16);
    return shifted(crumbs(block, CODES_AT, i), units.x * float(multiples & 15), -(units.y * float(multiples >> 4)));
}

#else

#include "formats/shared/scales_and_minimums.glsl"

bool encode_block() {
    bool in_reach = values_in_reach();
    Trials trials = WEIGHTED_TRIALS;
    if (WEIGHTED != 0) {
        weigh_by_importance(block_variance());
    } else {
        EACH_VALUE(i) weights[i] = abs(values[i]);
        trials = Trials(-0.5, 0.1, 16, true);
    }
    Multiples multiples = multiples_of(search_with_offset(3.0, trials), 15.0);
    uint byte = (multiples.own.x | multiples.own.y << 4) & 255;
    put_bits(8 * lane(), byte);
    bool fits = put_units_and_round(UNITS_AT, multiples.units, uvec2(byte & 15, byte >> 4), 3.0);
    put_crumbs(CODES_AT, 0);
    return fits && in_reach;
}

#endif
