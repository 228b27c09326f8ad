#version 460
#extension GL_GOOGLE_include_directive : require

// Decodes ggml's blocks. The family's file in formats/ reads the codes and their scale. Neighbouring
// invocations write neighbouring packs. The axes pick a block.

#define DECODER
#include "common/prelude.glsl"
#include "abi/dequantize.glsl"
#include "common/memory.glsl"
#include "common/axes.glsl"
#include "common/cast.glsl"
#include "formats/shared/reading.glsl"
#include "abi/dequantize.variant.glsl"

// An invocation decodes two packs that lie 16 elements apart, and so share scales and often bytes.
// It does that at the same place in each of the UNROLL spans of its block.
const uint SPAN = BLOCK_LENGTH / UNROLL, LANES = SPAN / PACK / 2;

#ifdef LEVELS
shared float levels[16];
#endif

float level_of(Codes codes, uint e) {
    uint code = bitfieldExtract(codes.bytes[e / 4], int(e % 4 * 8), 8);
#ifdef LEVELS
    return levels[code];
#else
    // The code becomes the low bits of 2^23, which is quicker than a conversion.
    precise float level = uintBitsToFloat(0x4b000000u | code) - (8388608.0 + codes.zero);
    return level;
#endif
}

uint value_of(Codes codes, uint e) {
    float level = level_of(codes, e);
    precise float value = codes.scale * level;
    if (codes.has_offset) value += codes.offset;
    if (codes.scale_may_be_subnormal && floatBitsToUint(codes.scale) < 0x800000u) {
        // The bits of a subnormal count steps of 2^-149.
        uint steps = floatBitsToUint(codes.scale) * uint(abs(level));
        uint normal = floatBitsToUint(float(steps)) - (149u << 23);
        return (steps < 0x800000u ? steps : normal) | (floatBitsToUint(level) & SIGN);
    }
    return rounded_first(value);
}

uint element_of(Codes codes, uint e) {
    uint bits = value_of(codes, e);
    if (DST_TYPE != BFLOAT16) return narrow(DST_TYPE, bits, false);
    // Quicker than `narrow`, which tests each value for NaN. Here either none is a NaN, or all are
    // quiet NaNs and infinities, which need no rounding.
    uint rounds = uint((floatBitsToUint(codes.scale + codes.offset) & INFINITY) != INFINITY);
    return (bits + rounds * 0x7fff + (bits >> 16 & rounds)) >> 16;
}

uint first_of_pack(uint lane, uint k) { return lane * PACK / 16 * 32 | lane * PACK % 16 | k % 2 * 16 | k / 2 * SPAN; }

void main() {
    uint block = (group_index() * GROUP + gl_LocalInvocationID.x) / LANES, lane = gl_LocalInvocationID.x % LANES;
    start_place(0, min(block, pushed.blocks - 1));
    locate(1, false, NO_RESTART);

    Codes codes[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < 2 * UNROLL; k++)
        codes[k] = read_codes(advance(pushed.src, places[0].src), first_of_pack(lane, k));

#ifdef LEVELS
    if (gl_LocalInvocationID.x < 16) levels[gl_LocalInvocationID.x] = float(LEVELS[gl_LocalInvocationID.x]);
    barrier();
#endif
    if (block >= pushed.blocks) return;
    WritableQuads packs = WritableQuads(advance(pushed.dst, places[0].dst + int(first_of_pack(lane, 0) * DST_SIZE)));
    [[unroll]] for (uint k = 0; k < 2 * UNROLL; k++) {
        uvec4 pack = uvec4(0);
        [[unroll]] for (uint e = 0; e < PACK; e++) set_element(pack, DST_SIZE, e, uvec4(element_of(codes[k], e)));
        packs.at[first_of_pack(0, k) / PACK] = pack;
    }
}
