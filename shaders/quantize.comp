#version 460
#extension GL_GOOGLE_include_directive : require

// An invocation encodes one block. The group stores its blocks together, through
// shared memory, so that neighbouring invocations touch neighbouring bytes.

#include "common/prelude.glsl"
#include "abi/quantize.glsl"
#include "common/memory.glsl"
#include "common/axes.glsl"
#include "common/cast.glsl"
#include "formats/formats.glsl"
#include "formats/encode.glsl"

// Pitches are odd, to spread the blocks over the banks.
const uint PITCH = (BLOCK_BYTES + 3) / 4 | 1, HALF_BLOCK_PITCH = 17;

shared uint staged[GROUP * (SRC_SIZE == 4 ? HALF_BLOCK_PITCH : PITCH)];
shared int src_offsets[GROUP], dst_offsets[GROUP];

// Blocks of 16-bit values are short enough for the cache to join these loads into whole lines.
void load_own_block() {
    Quads block = Quads(advance(pushed.src, places[0].src));
    [[unroll]] for (uint i = 0; i < 32; i++)
        values[i] = uintBitsToFloat(widen(SRC_TYPE, get_element(block.at[i / 8], 2, i % 8).x));
}

// Four invocations load each half block. Passing a half at a time saves scarce shared memory.
void load_blocks_together() {
    uint own = gl_LocalInvocationID.x;
    src_offsets[own] = places[0].src;
    barrier();
    uvec4 chunks[8];
    [[unroll]] for (uint k = 0; k < 8; k++)
        chunks[k] = Quads(advance(pushed.src, src_offsets[(k / 2 * GROUP + own) / 4])).at[k % 2 * 4 + own % 4];
    [[unroll]] for (uint part = 0; part < 2; part++) {
        [[unroll]] for (uint i = 0; i < 16; i++) {
            uint chunk = i / 4 * GROUP + own;
            staged[4 * chunk + chunk / 4 + i % 4] = chunks[i / 4 * 2 + part][i % 4];
        }
        barrier();
        [[unroll]] for (uint i = 0; i < 16; i++)
            values[16 * part + i] = uintBitsToFloat(staged[own * HALF_BLOCK_PITCH + i]);
        barrier();
    }
}

void store_blocks(uint blocks, uint unit) {
    uint units = BLOCK_BYTES / unit;
    for (uint item = gl_LocalInvocationID.x; item < blocks * units; item += GROUP) {
        uint block = item / units, byte = (item - block * units) * unit;
        uint value = staged[block * PITCH + byte / 4] >> byte % 4 * 8;
        store(advance(pushed.dst, dst_offsets[block] + int(byte)), unit, uvec4(value));
    }
}

uint staged_unit(uint byte) {
    uint block = byte / BLOCK_BYTES, within = byte - block * BLOCK_BYTES;
    return staged[block * PITCH + within / 4] >> within % 4 * 8;
}

// The group's blocks lie end to end, from a word's start.
void store_dense_blocks() {
    const uint UNIT = BLOCK_BYTES % 4 == 0 ? 4 : 2 - BLOCK_BYTES % 2, WORDS = GROUP * BLOCK_BYTES / 4;
    WritableWords words = WritableWords(advance(pushed.dst, dst_offsets[0]));
    [[unroll]] for (uint first = 0; first < WORDS; first += GROUP) {
        uint word = first + gl_LocalInvocationID.x;
        if (word >= WORDS) return;
        uvec4 pack = uvec4(0);
        [[unroll]] for (uint e = 0; e < 4 / UNIT; e++)
            set_element(pack, UNIT, e, uvec4(staged_unit(4 * word + e * UNIT)));
        words.at[word] = pack.x;
    }
}

void main() {
    uint first = group_index() * GROUP, own = gl_LocalInvocationID.x;
    if (first >= pushed.count) return;
    start_place(0, min(first + own, pushed.count - 1));
    locate(1, false, NO_RESTART);
    dst_offsets[own] = places[0].dst;
    if (SRC_SIZE == 4) load_blocks_together();
    else load_own_block();
    prepare_encoder();
    if (!encode_block() && pushed.check_finite != 0) report(pushed.status, NOT_FINITE);
    [[unroll]] for (uint word = 0; word < (BLOCK_BYTES + 3) / 4; word++) staged[own * PITCH + word] = encoded[word];
    barrier();

    uint blocks = min(pushed.count - first, GROUP);
    if (pushed.widest_store == 4 && blocks == GROUP) store_dense_blocks();
    else if (BLOCK_BYTES % 2 == 0 && pushed.widest_store >= 2) store_blocks(blocks, 2);
    else store_blocks(blocks, 1);
}
