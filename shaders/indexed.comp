#version 460
#extension GL_GOOGLE_include_directive : require

// Gather and scatter: a strided copy in which each run is moved by an index, on the source's side
// or with SCATTERS on the destination's. A scatter's indices hold no repeats; see duplicates.comp.

#include "common/prelude.glsl"
#include "abi/indexed.glsl"
#include "common/memory.glsl"
#include "common/strided.glsl"
#include "common/indices.glsl"

uvec2 indices[MAX_UNROLL];

void bound_index(uint k, uvec2 extent) {
    if (k < UNROLL) indices[k] = bounded(INDEX_TYPE, indices[k], extent, pushed_bounds());
}

void main() {
    locate_runs(true, NO_RESTART);
    uvec2 extent = table_head().xy, stride = table_head().zw;
    [[unroll]] for (uint k = 0; k < UNROLL; k++)
        indices[k] = load_index(INDEX_TYPE, advance(pushed.indices, places[k].extras.x));
    // RADV leaves a loop around `bounded` rolled, as that has one inside, and then keeps the
    // arrays in scratch memory. UNROLL is at most 4 here.
    bound_index(0, extent);
    bound_index(1, extent);
    bound_index(2, extent);
    bound_index(3, extent);

    Pending packs[MAX_UNROLL];
    bool valid[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        valid[k] = less64(indices[k], extent);
        if (SCATTERS != 0 && pushed_window_bits() != 0)
            valid[k] = valid[k] && indices[k].x >> pushed_window_bits() == pushed_window();
        uvec2 offset = valid[k] ? multiply_low64(indices[k], stride) : uvec2(0);
        Run run = run_of(k);
        if (SCATTERS != 0) run.dst = add64(run.dst, offset);
        else run.src = add64(run.src, offset);
        if (!valid[k] && pushed_zeroes_skipped() == 0) run.count = 0;
        packs[k] = begin_pack(run, pack_numbers[k], SRC_SIZE);
    }

    prepare_conversion();
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        if (valid[k]) continue;
        if (pushed_bounds() == RAISE) report(pushed.status, BAD_INDEX);
        packs[k].low = packs[k].high = uvec4(0);
    }
    FOR_EACH_PACK(finish_pack(packs[k], ivec2(0), ivec2(0)))
}
