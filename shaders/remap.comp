#version 460
#extension GL_GOOGLE_include_directive : require

// Writes a dense destination once, in whole packs, where each axis maps its coordinates to the
// source's in its own way: shifted, wrapped, mirrored, clamped, or by a list.
//
// Finding an element's source costs far more than moving it. So an invocation's packs lie a whole
// number of steps apart along one axis, the walked one, and agree on all others. It locates one
// pack's elements, and then only adds a constant for as long as the walked axis runs straight.
//
// Every element is loaded by itself, with no branch, and one that is a constant is overwritten
// afterwards. Many loads that miss in one sector are slow, so of narrow elements, one of each
// pack's goes ahead.

#include "common/prelude.glsl"
#include "abi/remap.glsl"
#include "common/memory.glsl"
#include "common/convert.glsl"
#include "common/indices.glsl"

uint offsets[MAX_PACK]; // from the source's lowest byte; a constant has the nearest element's
uvec4 constant_mask, constant_bits;
uint straight; // how far all elements can advance along the walked axis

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

// The bits of a pack that element e takes.
uvec4 element_mask(uint e) {
    uint byte = e * DST_SIZE, bits = ~0u >> (32 - 8 * min(DST_SIZE, 4)) << (byte % 4 * 8);
    return mix(uvec4(0), uvec4(bits), lessThan(uvec4(0, 1, 2, 3) - byte / 4, uvec4(max(DST_SIZE / 4, 1))));
}

void locate_pack(int start) {
    uint rests[MAX_PACK];
    [[unroll]] for (int e = 0; e < PACK; e++) {
        rests[e] = clamp(start + e, 0, int(pushed.size) - 1);
        offsets[e] = pushed.origin;
    }
    constant_mask = constant_bits = uvec4(0);
    straight = ~0u;
    [[dont_unroll]] for (uint number = 0; number < pushed.rank; number++) {
        AxisRow axis = AxisRows(pushed.table).at[number];
        uvec4 before = uvec4(0), after = uvec4(0);
        [[unroll]] for (uint e = 0; e < PACK; e++) {
            uint rest = divide(rests[e], axis.extent, axis.reciprocal), coordinate = rests[e] - rest * axis.extent;
            rests[e] = rest;
            bool forwards;
            int x = mapped(axis, coordinate, forwards);
            if (number == pushed.walked_axis)
                straight = forwards ? min(straight, min(axis.src_extent - x, axis.extent - coordinate) - 1) : 0;
            offsets[e] += max(min(x, int(axis.src_extent) - 1), 0) * axis.stride;
            if (x < 0) before |= element_mask(e);
            if (x >= int(axis.src_extent)) after |= element_mask(e);
        }
        // In a corner, the faster axis wins.
        constant_bits |= (before & axis.before | after & axis.after) & ~constant_mask;
        constant_mask |= before | after;
    }
}

// Brings the packs' sources into the cache, and gives a zero for which later loads must wait.
uint touch_packs(uint done) {
    uint seen = 0;
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uvec2 src = advance(pushed.src, int(done + k) * pushed.src_spacing);
        seen |= load(add64(src, uvec2(offsets[PACK / 2], 0)), DST_SIZE).x;
    }
    return seen & opaque_zero();
}

// Copies `count` packs, a constant, from the `done`-th after the located one.
void copy_packs(int start, uint done, uint count) {
    uvec4 packs[MAX_UNROLL];
    if (count > 1 && DST_SIZE < 4) done += touch_packs(done);
    [[unroll]] for (uint k = 0; k < count; k++) {
        uvec2 src = advance(pushed.src, int(done + k) * pushed.src_spacing);
        [[unroll]] for (uint e = 0; e < PACK; e++)
            set_element(packs[k], DST_SIZE, e, load(add64(src, uvec2(offsets[e], 0)), DST_SIZE));
    }
    [[unroll]] for (uint k = 0; k < count; k++) {
        uvec2 dst = advance(pushed.dst, (start + int((done + k) * pushed.spacing * PACK)) * int(DST_SIZE));
        uvec4 pack = packs[k] & ~constant_mask | constant_bits;
        if (count == 1) store_pack(dst, pack, -start, int(pushed.size) - start);
        else store(dst, PACK * DST_SIZE, pack);
    }
}

void main() {
    uint invocation = group_index() * GROUP + gl_LocalInvocationID.x;
    if (invocation >= pushed.total) return;
    uint band = divide(invocation, pushed.spacing, pushed.spacing_reciprocal), stride = pushed.spacing * PACK;
    uint first_pack = invocation + band * pushed.spacing * (pushed.packs_each - 1);
    int start = int(first_pack * PACK - pushed.dst.x / DST_SIZE % PACK), size = int(pushed.size);

    for (uint left = pushed.packs_each; left > 0 && start < size;) {
        locate_pack(start);
        bool whole = start >= 0 && start + int(PACK) <= size;
        uint alike = whole ? min(left, straight / pushed.walked_step + 1) : 1;
        uint done = 0;
        for (; done + UNROLL <= alike; done += UNROLL) copy_packs(start, done, UNROLL);
        for (; done < alike; done++) copy_packs(start, done, 1);
        left -= alike;
        start += int(alike * stride);
    }
}
