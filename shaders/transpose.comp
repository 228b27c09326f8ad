#version 460
#extension GL_GOOGLE_include_directive : require

// Transposes: the source is dense along some axes, and the destination along others.
// In vkcopy/planner, matrices.py and transposes.py draw a tile and name its parts; read those first.
//
// A group takes a few tiles in turn. It loads a tile's rows into registers, turns them there a word
// at a time, puts them in shared memory as the destination's lines, and writes those out in aligned
// packs. The next tile's loads are in flight meanwhile.
//
// Its instructions bound it as much as memory does. So the first tile is found and fetched before
// the loop: doing that inside it takes less code, but is a twentieth slower.

#include "common/prelude.glsl"
#include "abi/transpose.glsl"
#include "common/memory.glsl"
#include "common/shared.glsl"
#include "common/convert.glsl"
#include "transpose/matrices.glsl"
#include "transpose/tiles.glsl"
#include "transpose/load.glsl"
#include "transpose/store.glsl"

void main() {
    uint number = group_index() * (goes_down() ? 1 : steps());
    if (number >= pushed.total) return;
    Tile tile = tile_at(number);
    int height = int(pushed_height());
    if (goes_down() && is_surplus(tile)) return;

    list_rows(0, tile.top);
    if (goes_down() && steps() > 1) list_rows(1, tile.top + height);
    take_rows();
    prepare_conversion();
    barrier();
    fetch_rows(tile, 0);
    take_packs();

    for (uint step = 0;; step++) {
        Tile next = tile;
        bool goes_on = step + 1 < steps();
        if (goes_down()) {
            next.top += height;
            goes_on = goes_on && next.top < line_reach();
        } else {
            goes_on = goes_on && ++number < pushed.total;
            if (goes_on) next = tile_at(number);
        }

        if (step == 0 || !goes_down()) list_lines(tile);
        else if (halo() != 0) carry_tails();
        share_rows(tile, step);
        if (goes_on) fetch_rows(next, step + 1);
        barrier();

        store_lines(tile, step == 0 && tile.top > 0);
        if (!goes_on) return;
        if (goes_down() && step + 2 < steps()) list_rows(step + 2, next.top + height);
        tile = next;
        barrier();
    }
}
