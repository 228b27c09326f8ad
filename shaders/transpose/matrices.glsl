// What both kernels for transposes need: where their tiles lie, and turning words in registers.

uvec4 axis_of(uint number) { return number < PUSHED_AXES ? pushed.axes[number] : Quads(pushed.table).at[2 * number + 1]; }

// The offsets of a flat index among the axes from `first` to before `end`: see common/axes.glsl.
ivec2 offsets_at(uint index, uint first, uint end) {
    ivec2 offsets = ivec2(0);
    for (uint number = first; number < end;) {
        uvec4 axis = axis_of(number);
        number += min(axis.x, 1); // a loaded 1, so that no driver unrolls this at a cost in registers
        uint rest = 0;
        if (number < end) rest = divide(index, axis.x, axis.y);
        offsets += ivec2((index - rest * axis.x) * axis.zw);
        index = rest;
    }
    return offsets;
}

// Each gives the offsets in the destination and the source.
ivec2 column_offsets(uint column) { return offsets_at(column, 0, pushed_across_end()); }
ivec2 row_offsets(uint row) { return offsets_at(row, pushed_across_end(), pushed_down_end()); }
ivec2 matrix_offsets(uint matrix) { return offsets_at(matrix, pushed_down_end(), pushed_rank()); }

// A number's place across and down its matrix, and that matrix.
uvec3 place_of(uint number, bool across_first) {
    uint rest = divide(number, pushed.near_count, pushed.near_reciprocal);
    uint matrix = divide(rest, pushed.far_count, pushed.far_reciprocal);
    uvec2 place = uvec2(number - rest * pushed.near_count, rest - matrix * pushed.far_count);
    return uvec3(across_first ? place : place.yx, matrix);
}

uvec2 turned_halves(uvec2 words) {
    return uvec2(bitfieldInsert(words.x, words.y, 16, 16), bitfieldInsert(words.y, words.x >> 16, 0, 16));
}

// Takes two pairs of words with two elements each, or four words of bytes. Afterwards word e of a
// pair, or of the four, holds element e of each.
uvec4 turned(uvec4 words) {
    if (SRC_SIZE == 2) return uvec4(turned_halves(words.xy), turned_halves(words.zw));
    uvec2 differing = (words.xz >> 8 ^ words.yw) & 0x00ff00ffu; // between the bytes that swap
    return uvec4(turned_halves(words.xz ^ differing << 8), turned_halves(words.yw ^ differing)).xzyw;
}
