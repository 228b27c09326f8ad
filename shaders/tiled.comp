#version 460
#extension GL_GOOGLE_include_directive : require

// Copies tiles through shared memory: the source's rows come in as raw aligned 16-byte chunks,
// and the destination's rows go out as aligned packs, gathered element by element.
//
// Shared memory is too small to hold all that must be in flight, so a group takes several tiles,
// and the next one loads into registers while the current one goes out.

#include "common/prelude.glsl"
#include "abi/tiled.glsl"
#include "common/memory.glsl"
#include "common/axes.glsl"
#include "common/shared.glsl"
#include "common/convert.glsl"
#include "tile/tables.glsl"
#include "tile/load.glsl"
#include "tile/store.glsl"

// The group's tiles lie a whole grid apart, and one invocation locates each.
void list_tiles() {
    uint turn = gl_LocalInvocationID.x;
    if (turn > tiles_per_group()) return;
    uint tile = group_index() + turn * pushed.total;
    start_place(0, tile);
    locate(1, SCALING == BY_ARRAYS, NO_RESTART);
    bvec2 last = equal(places[0].first_two + 1, uvec2(pushed.axes[0].x, pushed.axes[1].x));
    bool exists = turn < tiles_per_group() && places[0].rest == 0;
    TILE(turn, 0) = places[0].dst;
    TILE(turn, 1) = places[0].src;
    TILE(turn, 2) = exists ? (uint(last.x) | uint(last.y) << 1) & ragged_axes() : NO_TILE;
    TILE(turn, 3) = places[0].extras.x;
    TILE(turn, 4) = places[0].extras.y;
    TILE(turn, 5) = columns_to_next_tile() == 0 ? 0 : uint(places[0].first_two.x != 0) | uint(!last.x) << 1;
}

uvec2 source_of(uint turn) { return advance(pushed.src, int(TILE(turn, 1))); }

void main() {
    if (group_index() >= pushed.total) return;
    list_tiles();
    prepare_conversion();
    barrier();

    // Turn 0 only fetches. Each later one shares what was fetched, fetches more, and stores.
    uint set = NO_TILE, lane = own_lane();
    ivec2 shared_factors = ivec2(0);
    for (uint turn = 0;; turn++) {
        uvec2 src = source_of(max(turn, 1) - 1);
        if (turn > 0) share_chunks(src);
        uint next_set = TILE(turn, 2);
        if (next_set != NO_TILE) {
            if (next_set != set) find_chunks(next_set);
            fetch_chunks(source_of(turn));
        }
        if (turn > 0) {
            barrier();
            uvec2 dst = advance(pushed.dst, int(TILE(turn - 1, 0)));
            uint neighbours = TILE(turn - 1, 5);
            store_packs(dst, (src.x & 3) / UNIT, neighbours, lane);
            if (has_edges() && neighbours != 3) store_edges(dst, (src.x & 3) / UNIT, neighbours);
            if (next_set == NO_TILE) return;
            barrier();
        }
        ivec2 factors = ivec2(TILE(turn, 3), TILE(turn, 4));
        if (next_set != set) share_tables(next_set);
        if (SCALING == BY_ARRAYS && (next_set != set || factors != shared_factors)) share_factors(next_set, factors);
        shared_factors = factors;
        set = next_set;
    }
}
