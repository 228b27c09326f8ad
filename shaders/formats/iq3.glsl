// iq3_xxs and iq3_s: each four elements take their magnitudes from a codebook, and have signs of
// their own. These only decode. After a float16 scale and 64 bytes of indices, a block holds:
//
// iq3_xxs: for each 32 elements a word with their signs and scale.
// iq3_s:   a ninth bit for each index, 32 bytes of signs, a nibble of scale for each 32 elements.

#include "formats/shared/codebook.glsl"

Codes read_codes(uvec2 block, uint i) {
    uint four = i / 4, signs;
    uvec2 indices = uvec2(byte_at(block, 2 + four), byte_at(block, 3 + four));
    float scale = half_at(block, 0);
    if (FORMAT == IQ3_XXS) {
        uint word = word_at(block, 66 + i / 32 * 4);
        signs = signs_in_word(word, i);
        scale = odd_multiple(scale * 0.25, word >> 28);
    } else {
        indices |= uvec2(byte_at(block, 66 + i / 32) >> four % 8) << uvec2(8, 7) & 256;
        signs = byte_at(block, 74 + i / 8);
        scale = odd_multiple(scale, nibble_at(block, 106, i / 32));
    }
    uvec2 bytes = uvec2(entry_of_four(indices.x), PACK == 8 ? entry_of_four(indices.y) : 0);
    return scaled(with_signs(bytes, signs, i), float(CODEBOOK_ZERO), scale);
}
