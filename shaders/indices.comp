#version 460
#extension GL_GOOGLE_include_directive : require

// Turns indices into the row offsets that gather and scatter read: 64 bits with the top one
// flipped, so that the mark for a skipped row is the largest value of the high word.
// src: dense indices. aux: a hash table, and the status word.
// args: the axis's extent and its stride, 64 bits each. axes[0].x: the hash table's bits.
// With OPTION set, all but the last of equal indices are skipped; dst and the table start as zeros.

#include "common.glsl"
#include "memory.glsl"
#include "cast.glsl"

const uint SKIPPED_ROW = 0xffffffffu;

uvec2 wrapped_index(uint position) {
    uvec2 index = extend_integer(SRC_TYPE, load(advance(pushed.src, int(position * SRC_SIZE)), SRC_SIZE).xy);
    return kind_of(SRC_TYPE) == SIGNED && index.y >= SIGN ? add64(index, pushed.args.xy) : index;
}

// A slot holds one more than the latest position seen with its index. The table is at most half full.
void skip_earlier_duplicate(uint position, uvec2 index) {
    Words slots = Words(pushed.aux[0]);
    uint bits = pushed.axes[0].x;
    uint hash = (index.x ^ index.y * 0x85ebca6bu) * 0x9e3779b1u;
    uint slot = ((hash ^ hash >> 15) * 0x85ebca6bu) >> (32 - bits);
    for (uint probe = 0; probe < 1u << bits; probe++) {
        uint holder = atomicCompSwap(slots.at[slot], 0, position + 1);
        if (holder == 0) return;
        if (wrapped_index(holder - 1) == index) {
            uint earlier = min(atomicMax(slots.at[slot], position + 1) - 1, position);
            atomicMax(Words(pushed.dst).at[2 * earlier + 1], SKIPPED_ROW);
            return;
        }
        slot = (slot + probe + 1) & ((1u << bits) - 1);
    }
}

void main() {
    uint position = item_index(group_index(), 0);
    if (position >= pushed.count) return;
    uvec2 index = wrapped_index(position), stride = pushed.args.zw;
    bool valid = less64(index, pushed.args.xy);
    if (!valid) report(pushed.aux[1], BAD_INDEX);

    uvec2 offset = multiply32(index.x, stride.x);
    offset.y = valid ? (offset.y + index.x * stride.y + index.y * stride.x) ^ SIGN : SKIPPED_ROW;
    if (OPTION == 0) {
        Pairs(pushed.dst).at[position] = offset;
        return;
    }
    Words(pushed.dst).at[2 * position] = offset.x;
    atomicMax(Words(pushed.dst).at[2 * position + 1], offset.y);
    if (valid) skip_earlier_duplicate(position, index);
}
