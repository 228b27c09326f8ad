#version 460
#extension GL_GOOGLE_include_directive : require

// Takes each element from one of two sources, by a mask at `src`. A source may be the destination.

#include "common/prelude.glsl"
#include "abi/select.glsl"
#include "common/memory.glsl"
#include "common/strided.glsl"

Pending begin_source(Run run, uvec2 address, int step) {
    run.src = address;
    run.src_step = step;
    return begin_pack(run, pack_numbers[0], DST_SIZE);
}

void main() {
    locate_runs(true, NO_RESTART);
    Run run = run_of(0);
    ivec2 steps = ivec2(table_head().xy);
    Pending mask = begin_pack(run, pack_numbers[0], 1);
    Pending first = begin_source(run, advance(pushed.first, places[0].extras.x), steps.x);
    Pending second = begin_source(run, advance(pushed.second, places[0].extras.y), steps.y);
    if (is_skipped(first)) return;

    uvec4 flags = source_pack(mask, 1), chosen = uvec4(0);
    [[unroll]] for (uint e = 0; e < PACK; e++)
        set_element(chosen, DST_SIZE, e, uvec4(get_element(flags, 1, e).x != 0 ? ~0u : 0));
    store_result(first, source_pack(first, DST_SIZE) & chosen | source_pack(second, DST_SIZE) & ~chosen);
}
