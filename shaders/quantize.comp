#version 460
#extension GL_GOOGLE_include_directive : require

// An invocation encodes one block. The group loads and stores its blocks together, through
// shared memory, so that neighbouring invocations touch neighbouring bytes.
// aux[0]: the status word. args: whether to report faults, whether every block is 2-byte aligned.

#include "common.glsl"
#include "memory.glsl"
#include "axes.glsl"
#include "cast.glsl"
#include "formats.glsl"
#include "encode.glsl"

const uint CHUNKS = 2 * SRC_SIZE;      // of 16 bytes, in a block's values
const uint PITCH = 4 * CHUNKS + 1;     // odd, to spread the blocks over the banks

shared uint staged[GROUP * PITCH];
shared int src_offsets[GROUP], dst_offsets[GROUP];

void load_values() {
    uvec4 chunks[8];
    [[unroll]] for (uint k = 0; k < CHUNKS; k++) {
        uint chunk = k * GROUP + gl_LocalInvocationID.x;
        chunks[k] = load(advance(pushed.src, src_offsets[chunk / CHUNKS] + int(chunk % CHUNKS * 16)), 16);
    }
    [[unroll]] for (uint k = 0; k < CHUNKS; k++) {
        uint chunk = k * GROUP + gl_LocalInvocationID.x;
        [[unroll]] for (uint i = 0; i < 4; i++) staged[4 * chunk + chunk / CHUNKS + i] = chunks[k][i];
    }
    barrier();
    [[unroll]] for (uint i = 0; i < 32; i++) {
        uvec4 word = uvec4(staged[gl_LocalInvocationID.x * PITCH + i * SRC_SIZE / 4]);
        values[i] = uintBitsToFloat(widen(SRC_TYPE, get_element(word, SRC_SIZE, i % (4 / SRC_SIZE)).x));
    }
}

void store_blocks(uint blocks, uint unit) {
    uint units = BLOCK_BYTES / unit;
    for (uint item = gl_LocalInvocationID.x; item < blocks * units; item += GROUP) {
        uint block = item / units, byte = item % units * unit;
        uint value = staged[block * PITCH + byte / 4] >> byte % 4 * 8;
        store(advance(pushed.dst, dst_offsets[block] + int(byte)), unit, uvec4(value));
    }
}

void main() {
    uint first = group_index() * GROUP, own = gl_LocalInvocationID.x;
    if (first >= pushed.count) return;
    start_place(0, min(first + own, pushed.count - 1));
    locate(pushed, 1, false, false);
    src_offsets[own] = places[0].src;
    dst_offsets[own] = places[0].dst;
    prepare_encoder();
    barrier();

    load_values();
    if (!encode_block() && pushed.args.x != 0) report(pushed.aux[0], NOT_FINITE);
    [[unroll]] for (uint word = 0; word < (BLOCK_BYTES + 3) / 4; word++) staged[own * PITCH + word] = encoded[word];
    barrier();

    uint blocks = min(pushed.count - first, GROUP);
    if (BLOCK_BYTES % 2 == 0 && pushed.args.y != 0) store_blocks(blocks, 2);
    else store_blocks(blocks, 1);
}
