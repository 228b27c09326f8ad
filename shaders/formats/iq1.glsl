// iq1_s and iq1_m: each eight elements are one of 2048 patterns of -1, 0 and 1, moved by an eighth
// up or down. The codebook counts in eighths. These only decode.
//
// iq1_s: a float16 scale, 32 low bytes of indices, and for each 32 elements 16 bits: the high
//        three bits of four indices, three bits of scale, and the direction.
// iq1_m: 32 low bytes of indices, a nibble for each with its high bits and direction, and four
//        times 16 bits: four scales of three bits, and a quarter of the float16 scale.

#include "formats/shared/codebook.glsl"

Codes pattern(uint index, bool down, float scale, uint multiple, uint i) {
    float zero = float(down ? CODEBOOK_ZERO + 1 : CODEBOOK_ZERO - 1);
    return scaled(entry_of_eight(index, i), zero, odd_multiple(scale * 0.125, multiple & 7));
}

Codes read_codes(uvec2 block, uint i) {
    uint eight = i / 8;
    if (FORMAT == IQ1_S) {
        uint rest = short_at(block, 34 + i / 32 * 2);
        uint index = byte_at(block, 2 + eight) | (rest >> eight % 4 * 3 & 7) << 8;
        return pattern(index, rest >= 0x8000, half_at(block, 0), rest >> 12, i);
    }
    uvec2 scales = block_bytes(block, 48, 8);
    uint quarters = scales.x >> 12 & 0x000f000f | scales.y >> 4 & 0x0f000f00;
    uint multiple = (i < 128 ? scales.x : scales.y) >> i / 64 % 2 * 16 + i / 16 % 4 * 3;
    uint rest = nibble_at(block, 32, eight), index = byte_at(block, eight) | (rest & 7) << 8;
    return pattern(index, rest >= 8, half_of(quarters | quarters >> 12), multiple, i);
}
