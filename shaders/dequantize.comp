#version 460
#extension GL_GOOGLE_include_directive : require

// Neighbouring invocations write neighbouring packs. The axes pick a block.

#include "common/prelude.glsl"
#include "abi/dequantize.glsl"
#include "common/memory.glsl"
#include "common/axes.glsl"
#include "common/cast.glsl"
#include "formats/formats.glsl"
#include "formats/decode.glsl"

// An invocation decodes two packs that lie 16 elements apart, and so share scales and often bytes.
const uint LANES_PER_BLOCK = BLOCK_LENGTH / PACK / 2;

shared float levels[16];

float level_of(Codes codes, uint e) {
    uint code = bitfieldExtract(codes.bytes[e / 4], int(e % 4 * 8), 8);
    if (HAS_LEVELS) return levels[code];
    // The code becomes the low bits of 2^23, which is quicker than a conversion.
    precise float level = uintBitsToFloat(0x4b000000u | code) - (8388608.0 + codes.zero);
    return level;
}

uint value_of(Codes codes, uint e) {
    float level = level_of(codes, e);
    precise float value = codes.scale * level;
    if (HAS_OFFSET) value += codes.offset;
    if (FORMAT == MXFP4 && floatBitsToUint(codes.scale) < 0x800000u) {
        // The bits of a subnormal count steps of 2^-149.
        uint steps = floatBitsToUint(codes.scale) * uint(abs(level));
        uint normal = floatBitsToUint(float(steps)) - (149u << 23);
        return (steps < 0x800000u ? steps : normal) | (floatBitsToUint(level) & SIGN);
    }
    return rounded_first(value);
}

void main() {
    uint group = group_index();
    uint lane = gl_LocalInvocationID.x % LANES_PER_BLOCK; // the same in all of its blocks
    uint first = lane * PACK / 16 * 32 | lane * PACK % 16;
    [[unroll]] for (uint k = 0; k < UNROLL; k++)
        start_place(k, min(item_index(group, k) / LANES_PER_BLOCK, pushed.count - 1));
    locate(UNROLL, false, NO_RESTART);

    Codes codes[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < 2 * UNROLL; k++)
        codes[k] = read_codes(advance(pushed.src, places[k / 2].src), first | k % 2 * 16);

    if (HAS_LEVELS) {
        uint code = gl_LocalInvocationID.x;
        if (code < 16) levels[code] = float(FORMAT == MXFP4 ? MXFP4_LEVELS[code] : IQ4_LEVELS[code]);
        barrier();
    }
    [[unroll]] for (uint k = 0; k < 2 * UNROLL; k++) {
        uvec4 pack = uvec4(0);
        [[unroll]] for (uint e = 0; e < PACK; e++)
            set_element(pack, DST_SIZE, e, uvec4(narrow(DST_TYPE, value_of(codes[k], e), false)));
        if (item_index(group, k / 2) / LANES_PER_BLOCK < pushed.count)
            store(advance(pushed.dst, places[k / 2].dst + int((first | k % 2 * 16) * DST_SIZE)), 16, pack);
    }
}
