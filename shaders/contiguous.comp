#version 460
#extension GL_GOOGLE_include_directive : require

// Both sides dense and in the same order, perhaps the same memory: no index arithmetic.
// args: length, unused, unused, alignment mask.

#include "common.glsl"
#include "memory.glsl"
#include "convert.glsl"
#include "runs.glsl"

void main() {
    Run run = Run(pushed.dst, pushed.src, int(pushed.args.x), int(DST_SIZE), int(SRC_SIZE), pushed.args.w);
    Pending packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) packs[k] = begin_pack(run, item_index(group_index(), k));
    prepare_conversion();
    [[unroll]] for (uint k = 0; k < UNROLL; k++) finish_pack(packs[k], ivec2(0), ivec2(0));
}
