#version 460
#extension GL_GOOGLE_include_directive : require

// Joins narrow inputs into a dense (rows, columns) destination, writing whole packs. An
// invocation's packs are a whole number of rows apart, so each lane stays with one column.
// The table has a uvec4 a column: its input's number in the list of addresses at `src`, its
// byte offset there, and the input's row stride.
// args: elements, the rows between an invocation's packs, and the first row as a
// signed low word plus a high word.
// axes: the packs between an invocation's packs, and the columns.

#include "common.glsl"
#include "memory.glsl"
#include "axes.glsl"
#include "convert.glsl"

uvec2 row_address(uvec2 first, int row, int stride) {
    ivec2 offset;
    imulExtended(row, stride, offset.y, offset.x);
    return add64(first, uvec2(offset));
}

void main() {
    prepare_conversion();
    uint invocation = group_index() * GROUP + gl_LocalInvocationID.x;
    if (invocation >= pushed.count) return;
    uint spacing = pushed.axes[0].x, columns = pushed.axes[1].x;
    uint first_pack = invocation + divide(invocation, pushed.axes[0]) * spacing * (UNROLL - 1);
    int start = int(first_pack * PACK - (pushed.dst.x / DST_SIZE) % PACK);

    uvec2 sources[MAX_PACK];
    int strides[MAX_PACK];
    [[unroll]] for (int e = 0; e < PACK; e++) {
        uint element = uint(start + e) + PACK * columns; // PACK rows on, so never negative
        uint row = divide(element, pushed.axes[1]);
        ivec4 column = ivec4(Quads(pushed.table).at[element - row * columns]);
        uvec2 first = advance(Pairs(pushed.src).at[column.x], column.y);
        first.y += pushed.args.w * uint(column.z);
        first = row_address(first, int(pushed.args.z), column.z);
        sources[e] = row_address(first, int(row - PACK), column.z);
        strides[e] = column.z;
    }

    uvec4 packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        [[unroll]] for (int e = 0; e < PACK; e++) {
            uvec4 element = uvec4(0);
            if (uint(start + e) + k * spacing * PACK < pushed.args.x)
                element = load(row_address(sources[e], int(k * pushed.args.y), strides[e]), SRC_SIZE);
            set_element(packs[k], DST_SIZE, e, convert(element, uvec4(0)));
        }
    }
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        int first = start + int(k * spacing * PACK), end = int(pushed.args.x) - first;
        if (end > 0) store_pack(advance(pushed.dst, first * int(DST_SIZE)), packs[k], -first, end);
    }
}
