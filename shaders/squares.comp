#version 460
#extension GL_GOOGLE_include_directive : require

// Transposes whose rows and lines are whole, aligned packs, with no cast.
// vkcopy/planner/squares.py draws how invocations are arranged.
//
// An invocation loads one pack from each of PACK rows, turns that square in its registers, and
// stores one pack to each of PACK lines. With no shared memory, that takes a fraction of the
// instructions that transpose.comp does.

#include "common/prelude.glsl"
#include "abi/squares.glsl"
#include "common/memory.glsl"
#include "transpose/matrices.glsl"

uvec4 rows[MAX_PACK];

// The place of this invocation's square in a tile.
uvec2 own_square() {
    uint in_patch = gl_LocalInvocationID.x % PATCH_SQUARES, patch_number = gl_LocalInvocationID.x / PATCH_SQUARES;
    uint patch_bits = pushed_patch_width_bits(), tile_bits = pushed_tile_width_bits();
    uint across = in_patch & (1 << patch_bits) - 1 | (patch_number & (1 << tile_bits) - 1) << patch_bits;
    uint down = in_patch >> patch_bits | (patch_number >> tile_bits) * (PATCH_SQUARES >> patch_bits);
    return uvec2(across, down);
}

// Word `word` of line `line`. The compiler shares the turning among the lines that need it.
uint line_word(uint line, uint word) {
    if (SRC_SIZE >= 4) return rows[word * 4 / SRC_SIZE][line * (SRC_SIZE / 4) + word % max(SRC_SIZE / 4, 1)];
    uint first = word / SRC_SIZE * 4, source = line * SRC_SIZE / 4;
    uvec4 words = turned(uvec4(rows[first][source], rows[first + 1][source], rows[first + 2][source], rows[first + 3][source]));
    return words[SRC_SIZE == 1 ? line % 4 : word % 2 * 2 + line % 2];
}

void main() {
    if (group_index() >= pushed.total) return;
    uvec3 tile = place_of(group_index(), pushed_across_first() != 0);
    uint width_bits = pushed_patch_width_bits() + pushed_tile_width_bits();
    uvec2 square = uvec2(tile.x << width_bits, tile.y * (GROUP >> width_bits)) + own_square();
    bool exists = square.x < pushed.columns && square.y < pushed.rows;

    square = min(square, uvec2(pushed.columns, pushed.rows) - 1);
    ivec2 offsets = column_offsets(square.x) + row_offsets(square.y) + matrix_offsets(tile.z);
    uvec2 dst = advance(pushed.dst, offsets.x), src = advance(pushed.src, offsets.y);
    [[unroll]] for (int row = 0; row < PACK; row++) {
        if (exists) rows[row] = load(advance(src, row * pushed.row_stride), 16);
    }
    barrier(); // only for speed: a group whose patches store together is about 1% faster
    if (!exists) return;
    [[unroll]] for (int line = 0; line < PACK; line++) {
        uvec4 pack = uvec4(line_word(line, 0), line_word(line, 1), line_word(line, 2), line_word(line, 3));
        store(advance(dst, line * pushed.line_stride), 16, pack);
    }
}
