// q6_K: 16 sub-blocks of 16 elements with 6-bit codes. A block holds the codes' low nibbles, 128
// elements in each 64 bytes; their top two bits; a signed byte for each sub-block's scale; and the
// float16 unit of those scales.

const uint CRUMBS_AT = 128, SCALES_AT = 192, UNIT_AT = 208;

uint nibble_offset(uint i) { return i / 128 * 64 + i % 64; }
uint nibble_shift(uint i) { return i / 64 % 2 * 4; }

#ifdef DECODER

Codes read_codes(uvec2 block, uint i) {
    uvec2 codes = fields(block, nibble_offset(i), nibble_shift(i), 4) | crumbs(block, CRUMBS_AT, i) << 4;
    int multiple = bitfieldExtract(int(byte_at(block, SCALES_AT + i / 16)), 0, 8);
    return scaled(codes, 32.0, half_at(block, UNIT_AT) * float(multiple));
}

#else

#include "formats/shared/weights.glsl"
#include "formats/shared/centred_search.glsl"

bool encode_block() {
    if (WEIGHTED == 0) weigh_by_squares(); // importance serves as it is
    float scale = search_centred(32.0), largest = largest_in_block(scale);
    if (abs(largest) < NEGLIGIBLE) return values_in_reach(); // all bytes stay 0

    float inverse = quotient_of(-128.0, largest), unit = put_half(UNIT_AT, quotient_of(1.0, inverse));
    precise float position = inverse * scale;
    float multiple = min(nearest_integer(position), 127.0);
    put_bits(8 * (SCALES_AT + lane()), uint(int(multiple)) & 255);
    round_to_stored_scale(unit * multiple, 32.0);
    put_fields(nibble_offset(16 * lane()), nibble_shift(16 * lane()), 0, 4, 0, 16);
    put_crumbs(CRUMBS_AT, 4);
    return is_finite(unit) && values_in_reach();
}

#endif
