#version 460
#extension GL_GOOGLE_include_directive : require

// Marks each index of a scatter that a later one repeats, so that the last wins.
// src: the indices. dst: zeros, a word for each index's mark and then a hash table.
// args: the axis's extent in 64 bits, and the bits of the table's size.

#include "common.glsl"
#include "memory.glsl"
#include "cast.glsl"
#include "indices.glsl"

uvec2 index_at(uint position) { return wrapped_index(SRC_TYPE, pushed.src, position, pushed.args.xy); }

void main() {
    uint position = item_index(group_index(), 0), bits = pushed.args.z;
    if (position >= pushed.count) return;
    uvec2 index = index_at(position);
    if (!less64(index, pushed.args.xy)) return;

    // A table as large as the axis needs no hash. Any other is at most half full.
    uint hash = (index.x ^ index.y * 0x85ebca6bu) * 0x9e3779b1u;
    bool direct = less64(pushed.args.xy, uvec2((1u << bits) + 1, 0));
    uint slot = direct ? index.x : ((hash ^ hash >> 15) * 0x85ebca6bu) >> (32 - bits);

    // A slot holds one more than the latest position seen with its index.
    WritableWords words = WritableWords(pushed.dst);
    for (uint probe = 1; probe <= 1u << bits; probe++) {
        uint holder = atomicCompSwap(words.at[pushed.count + slot], 0, position + 1);
        if (holder == 0) return;
        if (index_at(holder - 1) == index) {
            uint earlier = min(atomicMax(words.at[pushed.count + slot], position + 1) - 1, position);
            words.at[earlier] = 1;
            return;
        }
        slot = (slot + probe) & ((1u << bits) - 1);
    }
}
