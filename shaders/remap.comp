#version 460
#extension GL_GOOGLE_include_directive : require

// Writes a dense destination once, in whole packs, where each axis maps its coordinates to the
// source's in its own way: shifted, wrapped, mirrored, clamped, or by a list.
//
// Finding an element's source costs far more than moving it. So an invocation's packs lie a whole
// number of steps apart along one axis, the walked one, and agree on all others. It locates one
// pack's elements, and then only adds a constant for as long as the walked axis runs straight.

#include "common/prelude.glsl"
#include "abi/remap.glsl"
#include "common/memory.glsl"
#include "common/convert.glsl"
#include "common/runs.glsl"
#include "common/indices.glsl"

uvec2 sources[MAX_PACK]; // a constant is read from the table
uint constants;          // a bit for each element that is one
uint straight;           // how far all elements can advance along the walked axis

// The source's coordinate, which is outside the axis only for a constant.
int mapped(AxisRow axis, uint coordinate, out bool forwards) {
    int x = int(coordinate) + axis.shift;
    forwards = uint(x) < axis.src_extent;
    if (axis.beyond == EDGE) return clamp(x, 0, int(axis.src_extent) - 1);
    if (axis.beyond == PERIODIC) {
        x -= int(divide(x, axis.period, axis.period_reciprocal) * axis.period);
        forwards = x < axis.src_extent;
        return forwards ? x : int(axis.mirror) - x;
    }
    if (INDEX_TYPE == 0 || axis.beyond != LISTED) return x;
    forwards = false;
    uvec2 index = load_index(INDEX_TYPE, add64(pushed.indices, multiply_low64(uvec2(coordinate, 0), axis.index_stride)));
    index = bounded(INDEX_TYPE, index, uvec2(axis.src_extent, 0), pushed.bounds);
    if (less64(index, uvec2(axis.src_extent, 0))) return int(index.x);
    report(pushed.status, BAD_INDEX);
    return -1;
}

void locate_pack(int start) {
    uint rests[MAX_PACK];
    [[unroll]] for (int e = 0; e < PACK; e++) {
        rests[e] = clamp(start + e, 0, int(pushed.size) - 1);
        sources[e] = pushed.src;
    }
    constants = 0;
    straight = ~0u;
    [[dont_unroll]] for (uint number = 0; number < pushed.rank; number++) {
        AxisRow axis = AxisRows(pushed.table).at[number];
        [[unroll]] for (uint e = 0; e < PACK; e++) {
            uint rest = divide(rests[e], axis.extent, axis.reciprocal), coordinate = rests[e] - rest * axis.extent;
            rests[e] = rest;
            bool forwards;
            int x = mapped(axis, coordinate, forwards);
            if (number == pushed.walked_axis)
                straight = forwards ? min(straight, min(axis.src_extent - x, axis.extent - coordinate) - 1) : 0;
            if ((constants >> e & 1) != 0) continue; // in a corner, the faster axis wins
            if (uint(x) < axis.src_extent) {
                sources[e] = add64(sources[e], multiply_low64(uvec2(x, 0), axis.stride));
            } else {
                sources[e] = advance(pushed.table, int(number * AXIS_ROW_BYTES + CONSTANTS_AT) + (x < 0 ? 0 : 16));
                constants |= 1u << e;
            }
        }
    }
}

bool sources_are_neighbours() {
    uint differences = constants;
    [[unroll]] for (uint e = 1; e < PACK; e++)
        differences |= sources[e].x - sources[0].x - e * DST_SIZE | sources[e].y - sources[0].y;
    return PACK > 1 && differences == 0;
}

// Each of these copies `count` packs, at most UNROLL, and leaves `sources` at the pack after them.

void copy_neighbours(uvec2 dst, uint count) {
    Pending packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uvec2 own = advance(dst, int(k * pushed.spacing * PACK * DST_SIZE));
        packs[k] = begin_pack(Run(own, sources[0], k < count ? int(PACK) : 0, int(DST_SIZE), int(DST_SIZE), 0), 0, DST_SIZE);
        sources[0] = add64(sources[0], pushed.src_spacing);
    }
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        if (k < count) store(packs[k].dst, PACK * DST_SIZE, source_pack(packs[k], DST_SIZE));
    }
}

void copy_elements(uvec2 dst, uint count, int start) {
    uvec4 packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        if (k >= count) break;
        [[unroll]] for (uint e = 0; e < PACK; e++) {
            set_element(packs[k], DST_SIZE, e, load(sources[e], DST_SIZE));
            if ((constants >> e & 1) == 0) sources[e] = add64(sources[e], pushed.src_spacing);
        }
    }
    store_pack(dst, packs[0], -start, int(pushed.size) - start);
    [[unroll]] for (uint k = 1; k < UNROLL; k++) {
        if (k < count) store(advance(dst, int(k * pushed.spacing * PACK * DST_SIZE)), PACK * DST_SIZE, packs[k]);
    }
}

void main() {
    uint invocation = group_index() * GROUP + gl_LocalInvocationID.x;
    if (invocation >= pushed.count) return;
    uint band = divide(invocation, pushed.spacing, pushed.spacing_reciprocal), stride = pushed.spacing * PACK;
    uint first_pack = invocation + band * pushed.spacing * (pushed.packs_each - 1);
    int start = int(first_pack * PACK - pushed.dst.x / DST_SIZE % PACK), size = int(pushed.size);

    for (uint left = pushed.packs_each; left > 0 && start < size;) {
        locate_pack(start);
        bool whole = start >= 0 && start + int(PACK) <= size, neighbours = sources_are_neighbours();
        uint alike = whole ? min(left, straight / pushed.walked_step + 1) : 1;
        left -= alike;
        while (alike > 0) {
            uint count = min(alike, UNROLL);
            uvec2 dst = advance(pushed.dst, start * int(DST_SIZE));
            if (neighbours && whole) copy_neighbours(dst, count);
            else copy_elements(dst, count, start);
            alike -= count;
            start += int(count * stride);
        }
    }
}
