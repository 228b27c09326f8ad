// How much each value's error counts in a search. Every sum runs in ggml's order, as its rounding
// decides the bytes.

#include "formats/shared/underflow.glsl"

const float NEGLIGIBLE = 1e-15; // most searches take smaller magnitudes for zero

float add_squares(float start) {
    precise float sum = start;
    EACH_VALUE(i) sum += values[i] * values[i];
    return sum;
}

// The block's mean square. The sum passes from one lane to the next.
float block_variance() {
    if (LANES == 1) return add_squares(0.0) * (1.0 / 32.0);
    for (uint turn = opaque_zero(); turn < LANES; turn++) {
        if (lane() == turn) of_lanes[own_block()] = add_squares(turn == 0 ? 0.0 : of_lanes[own_block()]);
        barrier();
    }
    float sum = of_lanes[own_block()];
    barrier();
    return sum * (1.0 / 256.0);
}

void weigh_by_squares() {
    EACH_VALUE(i) {
        precise float square = values[i] * values[i];
        weights[i] = square;
    }
}

// Large values count for more than their importance alone says.
void weigh_by_importance(float variance) {
    EACH_VALUE(i) {
        precise float square = variance + values[i] * values[i];
        precise float weight = weights[i] * exact_root(square);
        weights[i] = weight;
    }
}

float total_weight() {
    precise float sum = weights[0];
    EACH_VALUE(i) if (i > 0) sum += weights[i];
    return sum;
}
