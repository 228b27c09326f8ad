#version 460
#extension GL_GOOGLE_include_directive : require

// An invocation encodes one block. The group stores its blocks together, through
// shared memory, so that neighbouring invocations touch neighbouring bytes.
// aux[0]: the status word. args: whether to report faults, and the widest store:
// 4 if the blocks are dense and start at a word, else 2 if each starts at an even address.

#include "common.glsl"
#include "memory.glsl"
#include "axes.glsl"
#include "cast.glsl"
#include "formats.glsl"
#include "encode.glsl"

const uint PITCH = (BLOCK_BYTES + 3) / 4 | 1; // odd, to spread the blocks over the banks

shared uint staged[GROUP * PITCH];
shared int dst_offsets[GROUP];

// The cache turns these strided loads into whole lines.
void load_values(uvec2 block) {
    const uint PER_CHUNK = 16 / SRC_SIZE;
    [[unroll]] for (uint chunk = 0; chunk < 32 / PER_CHUNK; chunk++) {
        uvec4 pack = Quads(block).at[chunk];
        [[unroll]] for (uint e = 0; e < PER_CHUNK; e++)
            values[chunk * PER_CHUNK + e] = uintBitsToFloat(widen(SRC_TYPE, get_element(pack, SRC_SIZE, e).x));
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
        [[unroll]] for (uint e = 0; e < 4 / UNIT; e++) set_element(pack, UNIT, e, uvec4(staged_unit(4 * word + e * UNIT)));
        words.at[word] = pack.x;
    }
}

void main() {
    uint first = group_index() * GROUP, own = gl_LocalInvocationID.x;
    if (first >= pushed.count) return;
    start_place(0, min(first + own, pushed.count - 1));
    locate(pushed, 1, NO_MARK);
    dst_offsets[own] = places[0].dst;
    load_values(advance(pushed.src, places[0].src));
    prepare_encoder();
    if (!encode_block() && pushed.args.x != 0) report(pushed.aux[0], NOT_FINITE);
    [[unroll]] for (uint word = 0; word < (BLOCK_BYTES + 3) / 4; word++) staged[own * PITCH + word] = encoded[word];
    barrier();

    uint blocks = min(pushed.count - first, GROUP);
    if (pushed.args.y == 4 && blocks == GROUP) store_dense_blocks();
    else if (BLOCK_BYTES % 2 == 0 && pushed.args.y >= 2) store_blocks(blocks, 2);
    else store_blocks(blocks, 1);
}
