#version 460
#extension GL_GOOGLE_include_directive : require

// Lists where a dense mask is set, in order. No group knows where its share of the list starts
// until all earlier ones have counted, so there are three passes:
//   COUNT  each group writes its chunk's count to dst
//   SUM    one group turns the counts at dst into starts, and puts the total after them
//   LIST   each group writes its chunk's coordinates to dst, from its start in `counts`

#include "common/prelude.glsl"
#include "abi/mask.glsl"
#include "common/memory.glsl"
#include "common/cast.glsl"
#include "common/indices.glsl"

const uint ROUND_BYTES = 16 * MASK_GROUP;

shared uint sums[MASK_GROUP];
shared uint found[PASS == LIST ? ROUND_BYTES : 1]; // positions within a round

// The sum of the earlier invocations' values in x, and of all in y.
uvec2 scan(uint value) {
    uint own = gl_LocalInvocationID.x, sum = value;
    [[unroll]] for (uint reach = 1; reach < MASK_GROUP; reach *= 2) {
        barrier();
        sums[own] = sum;
        barrier();
        if (own >= reach) sum += sums[own - reach];
    }
    barrier();
    sums[own] = sum;
    barrier();
    return uvec2(sum - value, sums[MASK_GROUP - 1]);
}

uvec2 round_start(uint chunk, uint round) { return multiply32(chunk * MASK_ROUNDS + round, ROUND_BYTES); }

// A bit for each of this invocation's 16 bytes that lies in the mask and is not zero.
uint set_bits(uvec2 start) {
    start.x += 16 * gl_LocalInvocationID.x;
    if (!less64(start, pushed.size)) return 0;
    uvec4 bytes = load(add64(pushed.mask, start), 16);
    uvec4 flags = ((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu | bytes) >> 7 & 0x01010101u;
    uvec4 nibbles = flags * 0x10204080u >> 28;
    uint bits = nibbles.x | nibbles.y << 4 | nibbles.z << 8 | nibbles.w << 12;
    uvec2 left = add64(pushed.size, negate64(start));
    return left.y == 0 && left.x < 16 ? bits & (1u << left.x) - 1 : bits;
}

void sum_counts() {
    WritablePairs counts = WritablePairs(pushed.dst);
    uvec2 total = uvec2(0);
    for (uint first = 0; first < pushed.chunks; first += 8 * MASK_GROUP) {
        uint own = first + 8 * gl_LocalInvocationID.x, before[9];
        before[0] = 0;
        [[unroll]] for (uint i = 0; i < 8; i++)
            before[i + 1] = before[i] + (own + i < pushed.chunks ? counts.at[own + i].x : 0);
        uvec2 sum = scan(before[8]);
        [[unroll]] for (uint i = 0; i < 8; i++) {
            if (own + i < pushed.chunks) counts.at[own + i] = add64(total, uvec2(sum.x + before[i], 0));
        }
        total = add64(total, uvec2(sum.y, 0));
    }
    if (gl_LocalInvocationID.x == 0) counts.at[pushed.chunks] = total;
}

// The positions pass through shared memory, so that neighbours write neighbouring entries.
uint list_round(uint bits, uvec2 start, uvec2 first_entry) {
    uvec2 sum = scan(bitCount(bits));
    for (uint entry = sum.x; bits != 0; bits &= bits - 1) found[entry++] = 16 * gl_LocalInvocationID.x + findLSB(bits);
    barrier();
    uvec2 entries = add64(pushed.dst, shift_left64(first_entry, findMSB(DST_SIZE)));
    for (uint entry = gl_LocalInvocationID.x; entry < sum.y; entry += MASK_GROUP) {
        uvec2 coordinate = start + uvec2(found[entry], 0);
        if (pushed.extent != pushed.size) coordinate = divide64(divide64(coordinate, pushed.divisor).xy, pushed.extent).zw;
        store(advance(entries, int(entry * DST_SIZE)), DST_SIZE, coordinate.xyxy);
    }
    return sum.y;
}

void main() {
    if (PASS == SUM) {
        sum_counts();
        return;
    }
    uint chunk = pushed.first_chunk + group_index();
    if (chunk >= pushed.chunks) return;
    uint bits[MASK_ROUNDS], count = 0;
    [[unroll]] for (uint round = 0; round < MASK_ROUNDS; round++) {
        bits[round] = set_bits(round_start(chunk, round));
        count += bitCount(bits[round]);
    }
    if (PASS == COUNT) {
        count = scan(count).y;
        if (gl_LocalInvocationID.x == 0) WritablePairs(pushed.dst).at[chunk] = uvec2(count, 0);
        return;
    }
    uvec2 entry = Pairs(pushed.counts).at[chunk];
    [[unroll]] for (uint round = 0; round < MASK_ROUNDS; round++)
        entry = add64(entry, uvec2(list_round(bits[round], round_start(chunk, round), entry), 0));
}
