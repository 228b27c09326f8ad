#version 460
#extension GL_GOOGLE_include_directive : require

// Both sides dense and in the same order, perhaps the same memory: no index arithmetic.

#include "common/prelude.glsl"
#include "abi/contiguous.glsl"
#include "common/memory.glsl"
#include "common/convert.glsl"
#include "common/runs.glsl"

void main() {
    Run run = Run(pushed.dst, pushed.src, pushed.run_length, int(DST_SIZE), int(SRC_SIZE), pushed.align_mask);
    Pending packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) packs[k] = begin_pack(run, item_index(group_index(), k), SRC_SIZE);
    prepare_conversion();
    FOR_EACH_PACK(finish_pack(packs[k], ivec2(0), ivec2(0)))
}
