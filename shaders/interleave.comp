#version 460
#extension GL_GOOGLE_include_directive : require

// Joins narrow inputs into a dense (rows, columns) destination. Copied one by one, each would
// write a sliver of every sector, so here an invocation gathers whole packs from all of them. Its
// packs are a whole number of rows apart, so each element of a pack stays with one column.

#include "common/prelude.glsl"
#include "abi/interleave.glsl"
#include "common/memory.glsl"
#include "common/convert.glsl"
#include "common/indices.glsl"

uvec2 row_address(uvec2 first, int row, int stride) {
    ivec2 offset;
    imulExtended(row, stride, offset.y, offset.x);
    return add64(first, uvec2(offset));
}

void main() {
    prepare_conversion();
    uint invocation = group_index() * GROUP + gl_LocalInvocationID.x;
    if (invocation >= pushed.total) return;
    uint spacing = pushed.spacing;
    uint first_pack = invocation + divide(invocation, spacing, pushed.spacing_reciprocal) * spacing * (UNROLL - 1);
    int start = int(first_pack * PACK - (pushed.dst.x / DST_SIZE) % PACK);

    uvec2 sources[MAX_PACK];
    int strides[MAX_PACK];
    [[unroll]] for (int e = 0; e < PACK; e++) {
        uint element = uint(start + e) + PACK * pushed.columns; // PACK rows on, so never negative
        uint row = divide(element, pushed.columns, pushed.columns_reciprocal);
        Column column = Columns(pushed.table).at[element - row * pushed.columns];
        uvec2 first = advance(Pairs(pushed.addresses).at[column.input_number], column.offset);
        first = add64(first, multiply_low64(pushed.first_row, uvec2(column.row_stride, column.row_stride >> 31)));
        sources[e] = row_address(first, int(row - PACK), column.row_stride);
        strides[e] = column.row_stride;
    }

    uvec4 packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        [[unroll]] for (int e = 0; e < PACK; e++) {
            uvec4 element = uvec4(0);
            if (uint(start + e) + k * spacing * PACK < pushed.size)
                element = load(row_address(sources[e], int(k * pushed.row_spacing), strides[e]), SRC_SIZE);
            set_element(packs[k], DST_SIZE, e, convert(element, uvec4(0)));
        }
    }
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        int first = start + int(k * spacing * PACK), end = int(pushed.size) - first;
        if (end > 0) store_pack(advance(pushed.dst, first * int(DST_SIZE)), packs[k], -first, end);
    }
}
