// iq2_xxs, iq2_xs and iq2_s: each eight elements take their magnitudes from a codebook, and have
// signs of their own. These only decode. After a float16 scale, a block holds:
//
// iq2_xxs: for each 32 elements four indices, and a word with their signs and scale.
// iq2_xs:  32 times nine bits of index and seven signs; a nibble of scale for each 16 elements.
// iq2_s:   32 low bytes of indices, 32 bytes of signs, two high bits an index, the same scales.

#include "formats/shared/codebook.glsl"

Codes read_codes(uvec2 block, uint i) {
    uint eight = i / 8, index, signs, multiple;
    if (FORMAT == IQ2_XXS) {
        uint word = word_at(block, 6 + i / 32 * 8);
        index = byte_at(block, 2 + i / 32 * 8 + eight % 4);
        signs = signs_in_word(word, i);
        multiple = word >> 28;
    } else if (FORMAT == IQ2_XS) {
        uint both = short_at(block, 2 + 2 * eight);
        index = both & 511;
        signs = with_parity(both >> 9);
        multiple = nibble_at(block, 66, i / 16);
    } else {
        index = byte_at(block, 2 + eight) | (byte_at(block, 66 + i / 32) >> eight % 4 * 2 & 3) << 8;
        signs = byte_at(block, 34 + eight);
        multiple = nibble_at(block, 74, i / 16);
    }
    float scale = odd_multiple(half_at(block, 0) * 0.125, multiple);
    return scaled(with_signs(entry_of_eight(index, i), signs, i), float(CODEBOOK_ZERO), scale);
}
