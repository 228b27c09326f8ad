#version 460
#extension GL_GOOGLE_include_directive : require

// Gather and scatter: a strided copy in which each run is moved by an index, on the source's side
// or with SCATTERS on the destination's. Of a scatter's equal indices the last must win. A few
// are compared here, and more have lost their repeats in duplicates.comp.

#include "common/prelude.glsl"
#include "abi/indexed.glsl"
#include "common/memory.glsl"
#include "common/strided.glsl"
#include "common/indices.glsl"

bool is_left_out(uvec2 index, int offset) {
    Skipping skipping = Skippings(table_tail()).at[0];
    if (skipping.rivals == 1) return skipping.window_bits != 0 && index.x >> skipping.window_bits != skipping.window;
    bool repeated = false;
    uint position = (skipping.first_offset + offset) / skipping.rival_step % skipping.rivals;
    for (uint later = 1; position + later < skipping.rivals; later++) {
        uvec2 rival = load_index(INDEX_TYPE, advance(pushed.indices, offset + int(later * skipping.rival_step)));
        repeated = repeated || bounded(INDEX_TYPE, rival, table_head().xy, pushed_bounds()) == index;
    }
    return repeated;
}

uvec2 indices[MAX_UNROLL];
bool left_out[MAX_UNROLL];

void judge_index(uint k, uvec2 extent) {
    if (k >= UNROLL) return;
    indices[k] = bounded(INDEX_TYPE, indices[k], extent, pushed_bounds());
    left_out[k] = SCATTERS != 0 && is_left_out(indices[k], places[k].extras.x);
}

void main() {
    locate_runs(true, NO_RESTART);
    uvec2 extent = table_head().xy, stride = table_head().zw;
    [[unroll]] for (uint k = 0; k < UNROLL; k++)
        indices[k] = load_index(INDEX_TYPE, advance(pushed.indices, places[k].extras.x));
    // RADV leaves a loop rolled that has another inside, and then keeps the arrays in scratch
    // memory. UNROLL is at most 4 here.
    judge_index(0, extent);
    judge_index(1, extent);
    judge_index(2, extent);
    judge_index(3, extent);

    Pending packs[MAX_UNROLL];
    bool valid[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        valid[k] = less64(indices[k], extent);
        uvec2 offset = valid[k] ? multiply_low64(indices[k], stride) : uvec2(0);
        Run run = run_of(k);
        if (SCATTERS != 0) run.dst = add64(run.dst, offset);
        else run.src = add64(run.src, offset);
        if (left_out[k] || (!valid[k] && pushed_zeroes_skipped() == 0)) run.count = 0;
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
