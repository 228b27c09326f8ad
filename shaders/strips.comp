#version 460
#extension GL_GOOGLE_include_directive : require

// Copies whose two sides run along different axes. vkcopy/planner/tiles/strips/__init__.py draws a
// tile and names its parts; read that first.
//
// A group walks down a strip of tiles. In each step it takes the tile's rows from registers, puts
// their elements in shared memory as the destination's lines, and writes those out in aligned
// packs. Shared memory is too small to hold all that must be in flight, so the next tile loads
// into registers meanwhile.

#include "common/prelude.glsl"
#include "abi/strips.glsl"
#include "common/memory.glsl"
#include "tile/strips/cache.glsl"
#include "common/convert.glsl"
#include "tile/strips/strip.glsl"
#include "tile/strips/lists.glsl"
#include "tile/strips/load.glsl"
#include "tile/strips/store.glsl"

void main() {
    share_axes();
    prepare_conversion();
    barrier();
    if (gl_LocalInvocationID.x < pushed_steps()) describe_step(gl_LocalInvocationID.x);
    barrier();
    uint steps = shared_strip().steps;
    if (steps == 0) return;
    list_columns();

    // Turn 0 lists rows, turn 1 also fetches them, and each later one also shares and stores.
    for (uint turn = 0;; turn++) {
        if (turn == 1) take_columns();
        if (turn > 1) share_rows(turn - 2);
        if (turn > 0 && turn <= steps) fetch_rows(turn - 1);
        if (turn > 0) barrier();

        if (turn > 1) store_lines(turn - 2);
        if (turn > steps) return;
        if (turn < steps) list_rows(turn);
        barrier();
        if (turn > 1 && carries()) {
            carry_tails(turn - 2);
            barrier();
        }
    }
}
