#version 460
#extension GL_GOOGLE_include_directive : require

// Encodes ggml's blocks. An invocation holds one sub-block in registers, and the family's file in
// formats/ encodes it. The group stores its blocks together, through shared memory, so that
// neighbouring invocations touch neighbouring bytes. The axes pick a block.

#include "common/prelude.glsl"
#include "abi/quantize.glsl"
#include "common/memory.glsl"
#include "common/axes.glsl"
#include "common/cast.glsl"
#include "formats/shared/loading.glsl"
#include "formats/shared/exact.glsl"
#include "formats/shared/writing.glsl"
#include "abi/quantize.variant.glsl"

shared int src_offsets[GROUP], dst_offsets[BLOCKS_PER_GROUP];

int sub_block_offset() { return places[0].src + int(lane() * SUB_LENGTH * SRC_SIZE); }

// These runs are short enough for the cache to join the loads into whole lines.
void load_own_values() { EACH_VALUE(i) values[i] = float_at(advance(pushed.src, sub_block_offset()), SRC_TYPE, i); }

// For sub-blocks of 32: four invocations load each run of 64 bytes, and pass it to its owner.
// Passing one run at a time saves scarce shared memory.
void load_values_together() {
    const uint RUNS = SRC_SIZE / 2, RUN_LENGTH = 32 / RUNS, PER_WORD = 4 / SRC_SIZE;
    uint own = gl_LocalInvocationID.x;
    src_offsets[own] = sub_block_offset();
    barrier();
    uvec4 chunks[8];
    [[unroll]] for (uint k = 0; k < 4 * RUNS; k++)
        chunks[k] = Quads(advance(pushed.src, src_offsets[(k / RUNS * GROUP + own) / 4])).at[k % RUNS * 4 + own % 4];
    [[unroll]] for (uint run = 0; run < RUNS; run++) {
        [[unroll]] for (uint i = 0; i < 16; i++) {
            uint chunk = i / 4 * GROUP + own;
            staged[4 * chunk + chunk / 4 + i % 4] = chunks[i / 4 * RUNS + run][i % 4];
        }
        barrier();
        [[unroll]] for (uint i = 0; i < RUN_LENGTH; i++) {
            uint bits = get_element(uvec4(staged[own * RUN_PITCH + i / PER_WORD]), SRC_SIZE, i % PER_WORD).x;
            values[RUN_LENGTH * run + i] = uintBitsToFloat(widen(SRC_TYPE, bits));
        }
        barrier();
    }
}

// A bad weight counts as zero, so that it causes no second fault in the block's other lanes.
void load_importance() {
    uvec2 start = advance(pushed.importance, places[0].extras.x + int(lane() * SUB_LENGTH * 4));
    bool bad = false;
    EACH_VALUE(i) {
        uint bits = floatBitsToUint(float_at(start, FLOAT32, i));
        weights[i] = bits < INFINITY ? uintBitsToFloat(bits) : 0.0;
        bad = any(bvec2(bad, bits >= INFINITY && bits != SIGN));
    }
    if (bad) report(pushed.status, BAD_IMPORTANCE);
    if (USES_ROW_VARIANCE != 0)
        row_variance = uintBitsToFloat(Words(advance(pushed.variances, places[0].extras.y)).at[0]);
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
    const uint UNIT = BLOCK_BYTES % 4 == 0 ? 4 : 2 - BLOCK_BYTES % 2, WORDS = BLOCKS_PER_GROUP * BLOCK_BYTES / 4;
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

void clear_block() {
    if (LANES == 1) {
        [[unroll]] for (uint word = 0; word < BLOCK_WORDS; word++) encoded[word] = 0;
        return;
    }
    for (uint word = lane(); word < BLOCK_WORDS; word += LANES) staged[own_block() * PITCH + word] = 0;
    barrier();
}

void main() {
    uint first = group_index() * BLOCKS_PER_GROUP;
    if (first >= pushed.blocks) return;
    start_place(0, min(first + own_block(), pushed.blocks - 1));
    locate(1, WEIGHTED != 0, NO_RESTART);
    if (lane() == 0) dst_offsets[own_block()] = places[0].dst;
    if (LOADS_TOGETHER != 0) load_values_together();
    else load_own_values();
    if (WEIGHTED != 0) load_importance();

    clear_block();
    if (!encode_block() && pushed.check_finite != 0) report(pushed.status, NOT_FINITE);
    if (LANES == 1) {
        [[unroll]] for (uint word = 0; word < BLOCK_WORDS; word++) staged[own_block() * PITCH + word] = encoded[word];
    }
    barrier();

    uint blocks = min(pushed.blocks - first, BLOCKS_PER_GROUP);
    if (pushed.widest_store == 4 && blocks == BLOCKS_PER_GROUP) store_dense_blocks();
    else if (BLOCK_BYTES % 2 == 0 && pushed.widest_store >= 2) store_blocks(blocks, 2);
    else store_blocks(blocks, 1);
}
