// The second level of q2_K, q4_K and q5_K. Each sub-block has a scale and a minimum, which is its
// negated offset. The block stores both as small multiples of two float16 units.

#include "formats/shared/weights.glsl"
#include "formats/shared/centred_search.glsl"
#include "formats/shared/offset_search.glsl"

struct Multiples {
    vec2 units;  // of the scales and of the minimums, before they are rounded to float16
    uvec2 own;   // this lane's two multiples, each wrapped to a byte as in ggml
};

uint wrapped(float integer) { return uint(int(integer)) & 255; }

// Without importance, the block's largest scale and minimum take the top multiple.
// They are lifted, as they may be subnormal. Where ggml's inverse overflows, its multiples are 0.
Multiples multiples_by_largest(vec2 own, float top) {
    Multiples result;
    [[unroll]] for (uint k = 0; k < 2; k++) {
        float size = lifted(floatBitsToUint(own[k])), largest = largest_in_block(size > 0.0 ? size : 0.0);
        float inverse = largest > 0.0 ? quotient_of(top, largest) : 0.0;
        precise float position = inverse < LIFT ? inverse * size : 0.0;
        result.own[k] = wrapped(nearest_integer(position));
        result.units[k] = largest > 0.0 ? quotient_of(largest, top * LIFT) : 0.0;
    }
    return result;
}

// With importance there is a search for each unit. It runs on a list with an entry for each lane.
// The group's first invocations take a list each, so that the rest need not run beside them.
const uint LISTS = 2 * BLOCKS_PER_GROUP, LIST_PITCH = LANES + 1;
shared float listed[LISTS * LIST_PITCH], listed_codes[LISTS * LIST_PITCH], listed_weights[LISTS * LIST_PITCH];
shared float list_units[LISTS];

#define EACH_ENTRY(i, list) [[unroll]] for (uint k = 0, i = list * LIST_PITCH; k < LANES; k++, i++)
#define ROLLED_EACH_ENTRY(i, list) for (uint k = opaque_zero(), i = list * LIST_PITCH; k < LANES; k++, i++)

float nearest_code(float inverse, float value, float top) {
    precise float position = inverse * value;
    return min(nearest_integer(position), top);
}

// The three factors of an entry's error. In its first trial ggml wraps the code, and has no limit.
vec3 entry_miss(uint i, float inverse, float unit, float top, bool wraps) {
    float code = nearest_code(inverse, listed[i], wraps ? ROUNDER : top);
    precise float difference = listed[i] - unit * (wraps ? float(wrapped(code)) : code);
    return vec3(listed_weights[i], difference, difference);
}

// Puts the largest entry at the top code, and then up to 0.4 to either side of it.
float best_inverse(uint list, float largest, float top) {
    float best = 0.0;
    uint least_error = ~0u;
    for (int trial = int(opaque_zero()); trial < 9; trial++) {
        precise float position = 0.1 * float(tenths_of(trial, 4)) + top, error = 0.0;
        float inverse = quotient_of(position, largest), unit = quotient_of(1.0, inverse);
        EACH_ENTRY(i, list) {
            vec3 factors = entry_miss(i, inverse, unit, top, trial == 0);
            error += factors.x * factors.y * factors.z;
        }
        uint bits = floatBitsToUint(error);
        [[dont_flatten]] if (error < FAINT) {
            error = 0.0;
            ROLLED_EACH_ENTRY(i, list) error += lifted_product(entry_miss(i, inverse, unit, top, trial == 0));
            bits = floatBitsToUint(lowered(error));
        }
        if (bits < least_error) {
            least_error = bits;
            best = inverse;
        }
    }
    return best;
}

// ggml's make_qp_quants. Returns the unit, and leaves the multiples in listed_codes.
float search_unit(uint list, float top) {
    float largest = 0.0;
    EACH_ENTRY(i, list) largest = listed[i] > largest ? listed[i] : largest;
    if (largest < NEGLIGIBLE) return 0.0;
    float inverse = best_inverse(list, largest, top);
    Sums sums = Sums(0.0, 0.0);
    EACH_ENTRY(i, list) {
        float code = nearest_code(inverse, listed[i], top);
        add_code(sums, listed[i], listed_weights[i], code);
        listed_codes[i] = float(wrapped(code));
    }
    [[dont_flatten]] if (is_faint(sums)) {
        precise float cross = 0.0;
        ROLLED_EACH_ENTRY(i, list)
            cross += lifted_product(vec3(listed_weights[i], listed[i], nearest_code(inverse, listed[i], top)));
        sums.cross = lowered(cross);
    }
    bool changed = true;
    for (uint pass = opaque_zero(); pass < REFINING_PASSES && changed; pass++) {
        changed = false;
        ROLLED_EACH_ENTRY(i, list) {
            float code = listed_codes[i];
            if (!refine_code(sums, code, listed[i], listed_weights[i], vec2(-ROUNDER, top), true)) continue;
            listed_codes[i] = float(wrapped(code));
            changed = true;
        }
    }
    return scale_of(sums);
}

Multiples multiples_by_search(vec2 own, float top) {
    uvec2 lists = 2 * own_block() + uvec2(0, 1), at = lists * LIST_PITCH + lane();
    float weight = total_weight();
    [[unroll]] for (uint k = 0; k < 2; k++) {
        listed[at[k]] = own[k];
        listed_weights[at[k]] = weight;
        listed_codes[at[k]] = 0.0;
    }
    barrier();
    if (gl_LocalInvocationID.x < LISTS) list_units[gl_LocalInvocationID.x] = search_unit(gl_LocalInvocationID.x, top);
    barrier();
    return Multiples(vec2(list_units[lists.x], list_units[lists.y]), uvec2(listed_codes[at.x], listed_codes[at.y]));
}

Multiples multiples_of(Line line, float top) {
    vec2 own = vec2(line.scale, uintBitsToFloat(floatBitsToUint(line.offset) ^ SIGN));
    if (WEIGHTED != 0) return multiples_by_search(own, top);
    return multiples_by_largest(own, top);
}

// Stores the units at `byte`, and returns whether they are finite. With the scale and the minimum
// as a decoder will see them, other codes may be nearer. A scale of zero leaves those of the search.
bool put_units_and_round(uint byte, vec2 units, uvec2 multiples, float top) {
    vec2 stored = vec2(put_half(byte, units.x), put_half(byte + 2, units.y));
    precise vec2 own = stored * vec2(multiples);
    if (own.x != 0.0) {
        EACH_VALUE(i) {
            precise float above = values[i] + own.y;
            codes[i] = clamp(nearest_multiple(own.x < 0.0 ? -above : above, abs(own.x)), 0.0, top);
        }
    }
    return is_finite(stored.x) && is_finite(stored.y);
}
