#version 460
#extension GL_GOOGLE_include_directive : require

// Turns several index arrays into one array of keys, so that one gather or scatter can serve.
// A key counts steps from the lowest address that the indices can reach. A negative one is skipped.
//
// For a scatter that reaches much of its table, this instead notes the last position of each key.
// A gather by those winners then writes the table in order, which is far quicker than at random.

#include "common/prelude.glsl"
#include "abi/combine.glsl"
#include "common/memory.glsl"
#include "common/axes.glsl"
#include "common/cast.glsl"
#include "common/indices.glsl"

const uvec2 SKIPPED = uvec2(~0u);

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Winner { int position; };

shared uvec2 group_keys[GROUP];

uvec2 with_array(uvec2 key, uint number, uvec2 address) {
    if (number >= pushed_arrays()) return key;
    IndexArray array = IndexArrays(table_tail()).at[number];
    uvec2 index = array.type == 0 ? address : load_index(array.type, address);
    index = bounded(array.type, index, array.extent, pushed_bounds());
    if (less64(index, array.extent)) return key.y >= SIGN ? key : add64(key, multiply_low64(index, array.step));
    if (pushed_bounds() == RAISE) report(pushed.status, BAD_INDEX);
    return SKIPPED;
}

bool is_repeated(uvec2 key) {
    group_keys[gl_LocalInvocationID.x] = key;
    barrier();
    for (uint later = gl_LocalInvocationID.x + 1; later < pushed.total; later++) {
        if (group_keys[later] == key) return true;
    }
    return false;
}

void main() {
    uint position = item_index(group_index(), 0);
    start_place(0, min(position, pushed.total - 1));
    locate(1, true, NO_RESTART);
    uvec2 address = advance(pushed.dst, places[0].dst), key = pushed.origin;
    if (pushed_accumulates() != 0) key = load_index(DST_TYPE, address);
    key = with_array(key, 0, advance(pushed.src, places[0].src));
    key = with_array(key, 1, advance(pushed.first, places[0].extras.x));
    key = with_array(key, 2, advance(pushed.second, places[0].extras.y));
    if (pushed_drops_repeats() != 0 && is_repeated(key)) key = SKIPPED;
    if (position >= pushed.total) return;
    if (pushed_finds_winners() == 0) store(address, DST_SIZE, key.xyxy);
    else if (key.y < SIGN && (pushed_window_bits() == 0 || key.x >> pushed_window_bits() == pushed_window()))
        atomicMax(Winner(add64(pushed.winners, multiply32(key.x, 4))).position, int(address.x));
}
