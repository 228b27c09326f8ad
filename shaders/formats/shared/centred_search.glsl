// Finds the scale for value = scale * code, where codes have either sign.
//
// For given codes, least squares gives the scale sum(w x code) / sum(w code^2), and the error is
// least where sum(w x code)^2 / sum(w code^2) is greatest. A search tries several ways to round the
// values to codes, and keeps the first that is best by that measure.

struct Sums {
    float cross, square; // of w x code, and of w code^2
};

bool is_faint(Sums sums) { return abs(sums.cross) < FAINT && sums.square > 0.0; }

float scale_of(Sums sums) {
    if (!(sums.square > 0.0)) return 0.0;
    bool faint = is_faint(sums);
    float scale = quotient_of(faint ? lifted(floatBitsToUint(sums.cross)) : sums.cross, sums.square);
    return faint ? scale * (1.0 / LIFT) : scale;
}

struct Fit {
    float scale, cross;
};

// Returns whether the candidate became the best.
bool consider(inout Fit best, Sums sums, bool is_first) {
    bool better = is_first;
    if (!is_first && sums.square > 0.0)
        better = product_exceeds(vec3(sums.cross, sums.cross, 1.0), vec3(best.scale, best.cross, sums.square));
    if (better) best = Fit(scale_of(sums), sums.cross);
    return better;
}

void add_code(inout Sums sums, float value, float weight, float code) {
    precise float cross = sums.cross + weight * value * code, square = sums.square + weight * code * code;
    sums = Sums(cross, square);
}

// Rounds each value times `inverse` to a code in [-reach, reach).
void round_centred(float inverse, float reach) {
    EACH_VALUE(i) {
        precise float position = inverse * values[i];
        codes[i] = clamp(roundEven(position), -reach, reach - 1.0);
    }
}

Sums sums_of_codes() {
    Sums sums = Sums(0.0, 0.0);
    EACH_VALUE(i) add_code(sums, values[i], weights[i], codes[i]);
    [[dont_flatten]] if (is_faint(sums)) {
        precise float cross = 0.0;
        for (uint i = opaque_zero(); i < SUB_LENGTH; i++) cross += lifted_product(entry_at(i));
        sums.cross = lowered(cross);
    }
    return sums;
}

// Codes are stored from 0 up. Those of a negligible sub-block are stored as 0, not as the middle.
void shift_codes(float reach, bool negligible) { EACH_VALUE(i) codes[i] = negligible ? 0.0 : codes[i] + reach; }

// The trials come in this order: 0, and then the others from -most to most.
int tenths_of(int trial, int most) { return trial == 0 ? 0 : trial - most - int(trial <= most); }

// ggml's make_qx_quants: puts the largest value at the lowest code, and then up to 0.9 to either
// side of it. Returns the scale, and leaves the codes as they are stored.
float search_centred(float reach) {
    float largest = first_largest(), best_inverse = 0.0;
    bool negligible = abs(largest) < NEGLIGIBLE;
    Fit best = Fit(0.0, 0.0);
    for (int trial = int(opaque_zero()); trial < 19 && !negligible; trial++) {
        precise float position = reach + 0.1 * float(tenths_of(trial, 9));
        float inverse = quotient_of(-position, largest);
        round_centred(inverse, reach);
        if (consider(best, sums_of_codes(), trial == 0)) best_inverse = inverse;
    }
    round_centred(best_inverse, reach);
    shift_codes(reach, negligible);
    return best.scale;
}

// Once the scale is rounded as the block stores it, other codes may be nearer. A scale of zero
// leaves those of the search.
void round_to_stored_scale(float scale, float reach) {
    if (scale == 0.0) return;
    EACH_VALUE(i) {
        float code = nearest_multiple(scale < 0.0 ? -values[i] : values[i], abs(scale));
        codes[i] = clamp(code, -reach, reach - 1.0) + reach;
    }
}

Sums without_code(Sums sums, float value, float weight, float code) {
    precise float cross = sums.cross - weight * value * code, square = sums.square - weight * code * code;
    return Sums(cross, square);
}

// A function of its own, as glslang 12 never ends if `precise` reaches two structs that set each other.
float position_among(Sums others, float value) {
    precise float numerator = value * others.square;
    return quotient_of(numerator, others.cross);
}

// Moves one code to where the scale of all the others would put it, if that is a better fit.
// With `needs_others`, only while those others have some weight.
bool refine_code(inout Sums sums, inout float code, float value, float weight, vec2 limits, bool needs_others) {
    Sums changed = without_code(sums, value, weight, code);
    if (!(changed.cross > 0.0) || (needs_others && !(changed.square > 0.0))) return false;
    float moved = clamp(nearest_integer(position_among(changed, value)), limits.x, limits.y);
    if (moved == code) return false;
    add_code(changed, value, weight, moved);
    if (!(changed.square > 0.0)) return false;
    if (!product_exceeds(vec3(changed.cross, changed.cross, sums.square), vec3(sums.cross, sums.cross, changed.square)))
        return false;
    sums = changed;
    code = moved;
    return true;
}

const uint REFINING_PASSES = 5;
