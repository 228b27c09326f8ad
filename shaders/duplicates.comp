#version 460
#extension GL_GOOGLE_include_directive : require

// Of a scatter's equal keys the last must win, but invocations run in no order. So this pass sets
// the sign bit of each key that a later one repeats, and the scatter then skips it.
//
// The slots start as zeros. Each comes to hold one more than the latest position with its key.

#include "common/prelude.glsl"
#include "abi/duplicates.glsl"
#include "common/memory.glsl"
#include "common/cast.glsl"

uvec2 key_address(uint position) { return add64(pushed.keys, multiply32(position, DST_SIZE)); }
WritableWords slot_at(uint slot) { return WritableWords(add64(pushed.slots, multiply32(slot, 4))); }

uvec2 without_sign(uvec2 key) { return key & (DST_SIZE == 4 ? uvec2(~SIGN, 0) : uvec2(~0u, ~SIGN)); }

void compete(uint slot, uint position) {
    uint rival = atomicMax(slot_at(slot).at[0], position + 1);
    if (rival != 0) atomicOr(WritableWords(key_address(min(rival - 1, position))).at[DST_SIZE / 8], SIGN);
}

// The table is at most half full, and these probes visit all of it.
void compete_by_hash(uvec2 key, uint position) {
    uint hash = (key.x ^ key.y * 0x85ebca6bu) * 0x9e3779b1u;
    uint slot = ((hash ^ hash >> 15) * 0x85ebca6bu) >> (32 - pushed.slot_bits);
    for (uint probe = 1; probe <= 1u << pushed.slot_bits; probe++) {
        uint holder = atomicCompSwap(slot_at(slot).at[0], 0, position + 1);
        if (holder == 0) return;
        if (without_sign(load(key_address(holder - 1), DST_SIZE).xy) == key) {
            compete(slot, position);
            return;
        }
        slot = (slot + probe) & ((1u << pushed.slot_bits) - 1);
    }
}

void main() {
    uvec2 keys[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uint position = min(pushed.start + item_index(group_index(), k), pushed.stop - 1);
        keys[k] = load(key_address(position), DST_SIZE).xy;
    }
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uint position = pushed.start + item_index(group_index(), k);
        if (position >= pushed.stop || without_sign(keys[k]) != keys[k]) continue;
        if (pushed.hashed != 0) compete_by_hash(keys[k], position);
        else compete(keys[k].x, position);
    }
}
