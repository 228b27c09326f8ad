// Finds the scale and the offset for value = scale * code + offset, with codes from 0 to `top` and
// an offset that is not positive. This is ggml's make_qkx2_quants and make_qkx3_quants.
//
// Each trial spreads the values over a slightly different number of steps, rounds them to codes,
// fits a line to those by weighted least squares, and measures its error. Nearly all of an
// encoder's time goes here: 15 operations a value and trial, none of which may fuse or reorder.

struct Line {
    float scale, offset;
};

struct Trials {
    float first, step; // how many steps more than `top` the first trial takes, and each next one
    int count;
    bool absolute; // errors are not squared
};

const Trials WEIGHTED_TRIALS = Trials(-0.9, 0.05, 37, false);

// A way to round: code = nearest((value - low) * steps / range).
struct Grid {
    float low, range, steps;
};

// 32 values, weights and codes overflow Intel's registers. So there a trial keeps no codes, and
// rounds a value again at each use.
const bool ROUNDS_AGAIN = MANY_REGISTERS == 0 && SUB_LENGTH == 32;

struct Rounding {
    float low, inverse, top;
} rounding;

float rounded(float value) {
    precise float position = rounding.inverse * (value - rounding.low);
    return clamp(roundEven(position), 0.0, rounding.top);
}

float trial_code(float value, float kept) { return ROUNDS_AGAIN ? rounded(value) : kept; }

// A driver that saw the same roundings in two passes would keep the first one's after all.
void forget_codes() {
    if (ROUNDS_AGAIN) rounding.low = uintBitsToFloat(floatBitsToUint(rounding.low) ^ opaque_zero());
}

// Sets the rounding and its codes, and returns steps / range. `lowest` is the least of the values.
float round_to_grid(Grid grid, float lowest, float top) {
    // A range of zero is as good as a tiny one of its sign.
    float range = grid.range == 0.0 ? uintBitsToFloat(floatBitsToUint(grid.range) | 7u << 23) : grid.range;
    float inverse = quotient_of(grid.steps, range);
    rounding = Rounding(grid.low, inverse, top);
    if (ROUNDS_AGAIN) return inverse;
    EACH_VALUE(i) {
        precise float position = inverse * (values[i] - grid.low);
        codes[i] = roundEven(position);
    }
    // The highest value is at `steps`, so in most trials no code is out of bounds.
    float other_end = inverse * (lowest - grid.low);
    [[dont_flatten]] if (other_end < -0.499) EACH_VALUE(i) codes[i] = max(codes[i], 0.0);
    [[dont_flatten]] if (max(grid.steps, other_end) > top + 0.499) EACH_VALUE(i) codes[i] = min(codes[i], top);
    return inverse;
}

// The two factors of a value's error, before its weight.
vec2 miss(Line line, float value, float code, bool absolute) {
    precise float difference = line.scale * code + line.offset - value;
    return absolute ? vec2(abs(difference), 1.0) : vec2(difference);
}

// As bits, which compare as the errors do even if they are subnormal.
uint error_of(Line line, bool absolute) {
    precise float error = 0.0;
    forget_codes();
    EACH_VALUE(i) {
        vec2 factors = miss(line, values[i], trial_code(values[i], codes[i]), absolute);
        error += (absolute ? factors.x : factors.x * factors.y) * weights[i];
    }
    uint bits = floatBitsToUint(error);
    [[dont_flatten]] if (error < FAINT) {
        error = 0.0;
        for (uint i = opaque_zero(); i < SUB_LENGTH; i++) {
            vec3 entry = entry_at(i);
            error += lifted_product(vec3(miss(line, entry.x, trial_code(entry.x, entry.z), absolute), entry.y));
        }
        bits = floatBitsToUint(lowered(error));
    }
    return bits;
}

// Returns false if the codes determine no line.
bool fit_line(float sum_w, float sum_x, bool faint, out Line line) {
    precise float sum_c = 0.0, sum_cc = 0.0, sum_cx = 0.0;
    EACH_VALUE(i) {
        float code = trial_code(values[i], codes[i]);
        precise float weighted = weights[i] * code;
        sum_c += weighted;
        sum_cc += weighted * code;
        sum_cx += weighted * values[i];
    }
    vec3 a = vec3(sum_w, sum_w, sum_cc), b = vec3(sum_cc, sum_cx, sum_x);
    vec3 c = vec3(sum_c, sum_x, sum_c), d = vec3(sum_c, sum_c, sum_cx);
    precise vec3 minors = a * b - c * d; // of Cramer's rule
    [[dont_flatten]] if (faint) minors = lifted_differences(a, b, c, d);
    float determinant = minors.x, slope = minors.y, intercept = minors.z;
    if (!(determinant > 0.0)) return false;
    line.offset = quotient_of(intercept, determinant);
    bool through_zero = line.offset > 0.0;
    line.scale = quotient_of(through_zero ? sum_cx : slope, through_zero ? sum_cc : determinant);
    if (through_zero) line.offset = 0.0;
    return true;
}

// The errors of values below 2^-80 all underflow, so no trial gains on the first grid. Those values
// were lifted, and for what follows they are as good as zero.
Line line_of_tiny_values(float inverse, float low) {
    bool overflows = inverse >= LIFT;
    EACH_VALUE(i) {
        values[i] = 0.0;
        if (overflows) codes[i] = 0.0;
    }
    return Line(overflows ? 0.0 : lowered(exact_divide(1.0, inverse, 65)), lowered(low));
}

// Leaves the best trial's codes.
Line search_with_offset(float top, Trials trials) {
    bool tiny = floatBitsToUint(magnitude()) < 47u << 23;
    [[dont_flatten]] if (tiny) EACH_VALUE(i) values[i] = lifted(floatBitsToUint(values[i]));
    float lowest = values[0], high = values[0];
    precise float sum_x = weights[0] * values[0];
    EACH_VALUE(i) {
        // Unlike min and max, these settle the sign of a zero.
        lowest = values[i] < lowest ? values[i] : lowest;
        high = values[i] > high ? values[i] : high;
        if (i > 0) sum_x += weights[i] * values[i];
    }
    float low = lowest > 0.0 ? 0.0 : lowest;
    precise float range = high - low;
    float sum_w = total_weight(), inverse;
    bool faint = sum_w * sum_w * min(range, 1.0) < 1024.0 * FAINT;

    // The first pass takes its line from the plain grid, and the last only rounds to the best grid.
    // They share the trials' loop because a driver's time to compile grows with the code.
    Grid best_grid = Grid(low, range, top);
    Line best = Line(0.0, low);
    uint least_error = tiny || !(range > 0.0) ? 0 : ~0u;
    for (int trial = int(opaque_zero()) - 1;; trial++) {
        precise float steps = trials.first + trials.step * float(trial) + top, reach = high - best.offset;
        // Only with importance does ggml tell a range of -0 from one of +0, where all codes are 0.
        bool last = trial == trials.count || least_error == 0 || (WEIGHTED == 0 && reach == 0.0);
        Grid grid = Grid(best.offset, reach, trial < 0 ? top : steps);
        if (last) grid = best_grid;
        inverse = round_to_grid(grid, lowest, top);
        if (last) break;
        Line line = best;
        if (trial < 0) line.scale = quotient_of(1.0, inverse);
        else if (!fit_line(sum_w, sum_x, faint, line)) continue;
        uint error = error_of(line, trials.absolute);
        if (error < least_error) {
            least_error = error;
            best = line;
            best_grid = grid;
        }
    }
    if (ROUNDS_AGAIN) EACH_VALUE(i) codes[i] = rounded(values[i]);
    [[dont_flatten]] if (tiny) best = line_of_tiny_values(range > 0.0 ? inverse : LIFT, low);
    return best;
}
