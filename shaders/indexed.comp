#version 460
#extension GL_GOOGLE_include_directive : require

// Gather and scatter: a strided copy in which each run is moved by an index, on the source's side
// or in a scatter on the destination's. Of a scatter's equal indices the last must win. A few are
// compared here, and more have lost their repeats in duplicates.comp.

#include "common/prelude.glsl"
#include "abi/indexed.glsl"
#include "common/memory.glsl"
#include "common/strided.glsl"
#include "common/indices.glsl"

#define RULE IndexRules(table_tail()).at[0]

uvec2 indices[MAX_UNROLL], more_indices[MAX_UNROLL];
bool left_out[MAX_UNROLL];

// RADV leaves a loop rolled that has another inside, as `bounded` does, and then keeps the arrays
// in scratch memory. So this is called for each k in turn. UNROLL is at most 4 here.
void bound_index(uint k, uvec2 extent) {
    if (k >= UNROLL) return;
    indices[k] = bounded(INDEX_TYPE, indices[k], extent, RULE.bounds);
    if (MOVEMENT == GATHER_BY_PAIRS) more_indices[k] = bounded(INDEX_TYPE, more_indices[k], RULE.more_extent, RULE.bounds);
    left_out[k] = false;
}

// The loop has no branch, so that its loads overlap. A scatter neither wraps nor clips.
void leave_out_repeats(uvec2 extent) {
    uint rivals = RULE.rivals, step = RULE.rival_step, followers[MAX_UNROLL];
    if (rivals == 1) return;
    uvec2 wrap = RULE.bounds == RAISE ? extent : uvec2(0);
    [[unroll]] for (uint k = 0; k < UNROLL; k++)
        followers[k] = rivals - 1 - (RULE.first_offset + places[k].extras.x) / step % rivals;
    for (uint later = 1; later < rivals; later++) {
        [[unroll]] for (uint k = 0; k < UNROLL; k++) {
            int offset = places[k].extras.x + int(min(later, followers[k]) * step);
            uvec2 rival = from_start(INDEX_TYPE, load_index(INDEX_TYPE, advance(pushed.indices, offset)), wrap);
            left_out[k] = left_out[k] || (later <= followers[k] && rival == indices[k]);
        }
    }
}

void main() {
    locate_runs(true, NO_RESTART);
    uvec2 extent = table_head().xy, stride = table_head().zw;
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        indices[k] = load_index(INDEX_TYPE, advance(pushed.indices, places[k].extras.x));
        if (MOVEMENT == GATHER_BY_PAIRS) more_indices[k] = load_index(INDEX_TYPE, advance(pushed.more_indices, places[k].extras.y));
    }
    bound_index(0, extent);
    bound_index(1, extent);
    bound_index(2, extent);
    bound_index(3, extent);
    if (MOVEMENT == SCATTER) leave_out_repeats(extent);

    Pending packs[MAX_UNROLL];
    bool valid[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        valid[k] = less64(indices[k], extent);
        uvec2 offset = multiply_low64(indices[k], stride);
        if (MOVEMENT == GATHER_BY_PAIRS) {
            valid[k] = valid[k] && less64(more_indices[k], RULE.more_extent);
            offset = add64(offset, multiply_low64(more_indices[k], RULE.more_stride));
        }
        if (!valid[k]) offset = uvec2(0);
        Run run = run_of(k);
        if (MOVEMENT == SCATTER) run.dst = add64(run.dst, offset);
        else run.src = add64(run.src, offset);
        if (left_out[k] || (!valid[k] && RULE.zeroes_skipped == 0)) run.count = 0;
        packs[k] = begin_pack(run, pack_numbers[k], SRC_SIZE);
    }

    prepare_conversion();
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        if (valid[k]) continue;
        if (RULE.bounds == RAISE) report(pushed.status, BAD_INDEX);
        packs[k].low = packs[k].high = uvec4(0);
    }
    FOR_EACH_PACK(finish_pack(packs[k], ivec2(0), ivec2(0)))
}
