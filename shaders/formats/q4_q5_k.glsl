// q4_K and q5_K: 8 sub-blocks of 32 elements. A block holds two float16 units; 12 bytes with six
// bits each of every sub-block's scale and minimum; for q5_K the codes' fifth bits; and their
// nibbles, those of two sub-blocks in the same 32 bytes.

const bool FIVE_BITS = FORMAT == Q5_K;
const uint MULTIPLES_AT = 4, FIFTH_BITS_AT = 16, NIBBLES_AT = BLOCK_BYTES - 128;

// Sub-blocks s and s + 4 share three bytes, four apart. The first has the low six bits of two of
// them. The second has a nibble each of the third, and above those the bits that are left.
uvec2 unpack_multiples(uvec3 bytes, uint sub) {
    return sub < 4 ? bytes.xy & 63 : uvec2(bytes.z & 15, bytes.z >> 4) | bytes.xy >> 6 << 4;
}

#ifdef DECODER

Codes read_codes(uvec2 block, uint i) {
    uint sub = i / 32, at = MULTIPLES_AT + sub % 4;
    uvec3 bytes = uvec3(byte_at(block, at), byte_at(block, at + 4), byte_at(block, at + 8));
    vec2 own = two_halves_at(block, 0) * vec2(unpack_multiples(bytes, sub));
    uvec2 codes = fields(block, NIBBLES_AT + i / 64 * 32 + i % 32, sub % 2 * 4, 4);
    if (FIVE_BITS) codes |= single_bits(block, FIFTH_BITS_AT, i) << 4;
    return shifted(codes, own.x, -own.y);
}

#else

#include "formats/shared/scales_and_minimums.glsl"

// Returns the multiples as a decoder will read them, which differs if a lane's are above 63.
uvec2 put_multiples(uvec2 own) {
    uint at = MULTIPLES_AT + lane() % 4;
    uvec3 bytes = lane() < 4 ? uvec3(own, 0) : uvec3(own >> 4 << 6 & 255, own.x & 15 | (own.y & 15) << 4);
    [[unroll]] for (uint k = 0; k < 3; k++) put_bits(8 * (at + 4 * k), bytes[k]);
    barrier();
    bytes = uvec3(staged_byte(at), staged_byte(at + 4), staged_byte(at + 8));
    return unpack_multiples(bytes, lane());
}

bool encode_block() {
    const float TOP = FIVE_BITS ? 31.0 : 15.0;
    bool in_reach = values_in_reach();
    Trials trials = WEIGHTED_TRIALS;
    if (WEIGHTED != 0) {
        weigh_by_importance(2.0 * block_variance());
    } else {
        float typical = exact_root(add_squares(0.0) * (1.0 / 32.0));
        EACH_VALUE(i) {
            precise float weight = typical + abs(values[i]);
            weights[i] = weight;
        }
        trials = Trials(FIVE_BITS ? -0.5 : -1.0, 0.1, FIVE_BITS ? 16 : 21, false);
    }
    Multiples multiples = multiples_of(search_with_offset(TOP, trials), 63.0);
    if (FIVE_BITS || WEIGHTED == 0) multiples.own = min(multiples.own, 63); // ggml omits the other case
    bool fits = put_units_and_round(0, multiples.units, put_multiples(multiples.own), TOP);
    put_fields(NIBBLES_AT + lane() / 2 * 32, lane() % 2 * 4, 0, 4, 0, 32);
    if (FIVE_BITS) put_single_bits(FIFTH_BITS_AT, 4);
    return fits && in_reach;
}

#endif
