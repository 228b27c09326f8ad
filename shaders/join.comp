#version 460
#extension GL_GOOGLE_include_directive : require

// Many strided copies in one dispatch, into neighbouring columns of one destination. The table has
// a single row for each input, so a group finds its input by bisecting their first groups.

#include "common/prelude.glsl"
#include "abi/join.glsl"
#include "common/memory.glsl"
#include "common/convert.glsl"
#include "common/runs.glsl"
#include "common/indices.glsl"

// The last input that starts at or before this group. Those that are left out have no groups.
uint input_of(uint group) {
    uint low = 0, high = pushed.inputs;
    while (high - low > 1) {
        uint middle = (low + high) / 2;
        if (JoinInputs(pushed.table).at[middle].first_group <= group) low = middle;
        else high = middle;
    }
    return low;
}

Pending begin_item(JoinInput own, uvec2 address, uint item) {
    uint run = item / own.packs, row = run / own.runs_a_row, outer_row = row / own.inner_rows;
    uint run_in_row = run - row * own.runs_a_row, inner_row = row - outer_row * own.inner_rows;
    int src = int(run_in_row) * own.run_stride + int(inner_row) * own.inner_row_stride + int(outer_row) * own.outer_row_stride;
    uvec2 column = add64(own.first_column, uvec2(run_in_row * own.run_length, 0));
    uvec2 dst = add64(shift_left64(column, findMSB(DST_SIZE)), multiply_low64(uvec2(row, 0), pushed.dst_row_stride));
    int count = run < own.runs ? own.run_length : 0;
    Run whole = Run(add64(pushed.dst, dst), advance(address, src), count, int(DST_SIZE), own.src_step, pushed.align_mask);
    return begin_pack(whole, item - run * own.packs, SRC_SIZE);
}

void main() {
    uint group = pushed.first_group + group_index();
    if (group > pushed.last_group) return;
    uint number = input_of(group);
    JoinInput own = JoinInputs(pushed.table).at[number];
    uvec2 address = pushed.are_listed != 0 ? pushed.listed[number] : Pairs(pushed.listed[0]).at[number];

    Pending packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) packs[k] = begin_item(own, address, item_index(group - own.first_group, k));
    prepare_conversion();
    FOR_EACH_PACK(finish_pack(packs[k], ivec2(0), ivec2(0)))
}
