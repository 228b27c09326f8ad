#version 460
#extension GL_GOOGLE_include_directive : require

// Any strides on both sides. It is fast when both share their innermost axis, which is the run.
// The table's head holds the steps of the scale and the bias along the run.

#include "common/prelude.glsl"
#include "abi/strided.glsl"
#include "common/memory.glsl"
#include "common/strided.glsl"

void main() {
    locate_runs(SCALING == BY_ARRAYS, SOURCE == RESHAPED ? pushed.first_src_axis : NO_RESTART);
    Pending packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        if (SOURCE == IN_JOB) packs[k] = pack_of_value(run_of(k), pack_numbers[k], uvec4(pushed.scale, pushed.bias));
        else packs[k] = begin_pack(run_of(k), pack_numbers[k], SRC_SIZE);
    }
    prepare_conversion();
    ivec2 factor_steps = SCALING == BY_ARRAYS ? ivec2(table_head().xy) : ivec2(0);
    FOR_EACH_PACK(finish_pack(packs[k], places[k].extras, factor_steps))
}
