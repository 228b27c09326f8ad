#version 460
#extension GL_GOOGLE_include_directive : require

// The mean square of each row, by which some encoders weigh a row's blocks. ggml adds the squares
// one after another and the rounding matters, so an invocation takes a whole row. A long row is
// summed in several dispatches. The axes pick a row.

#include "common/prelude.glsl"
#include "abi/row_variance.glsl"
#include "common/memory.glsl"
#include "common/axes.glsl"
#include "common/cast.glsl"
#include "formats/shared/loading.glsl"
#include "formats/shared/exact.glsl"

void main() {
    uint row = item_index(group_index(), 0);
    if (row >= pushed.rows) return;
    start_place(0, row);
    locate(1, false, NO_RESTART);
    WritableWords result = WritableWords(advance(pushed.dst, places[0].dst));
    precise float sum = 0.0;
    if (pushed.resumes != 0) sum = uintBitsToFloat(result.at[0]);
    for (uint first = 0; first < pushed.columns; first += 32) {
        uvec2 start = advance(pushed.src, places[0].src + int(first * SRC_SIZE));
        [[unroll]] for (uint i = 0; i < 32; i++) {
            float value = float_at(start, SRC_TYPE, i);
            sum += value * value;
        }
    }
    result.at[0] = floatBitsToUint(exact_divide(sum, uintBitsToFloat(pushed.divisor)));
}
