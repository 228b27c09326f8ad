// Converts a tile's lines, and writes them to the destination in aligned packs.
//
// Writing part of a sector is slow. So a step stops each line at a boundary, and the tail beyond
// it waits in shared memory for the next step. Strips overlap by a halo for the same reason, and
// hand each line over at a sector's start. Every element is written by exactly one invocation.

const uint PACK_WORDS = (PACK * SRC_SIZE + 3) / 4;

// The one axis of a line along which arrays of factors may vary: see vkcopy/core/abi/strips.py.
struct FactorAxis {
    uint step, reciprocal;
    uvec4 axis;
    ivec2 strides;
};

FactorAxis find_factor_axis() {
    if (SCALING != BY_ARRAYS) return FactorAxis(0, 0, uvec4(0), ivec2(0));
    uvec4 head = Quads(pushed.table).at[0];
    if (head.y == 0) return FactorAxis(0, 0, uvec4(0), ivec2(0));
    return FactorAxis(head.y, head.z, axis_at(head.x), strides_of(head.x, axis_at(head.x)).zw);
}

uint factor_index(FactorAxis along, int element) { return divide(max(element, 0), along.step, along.reciprocal); }

uvec4 factors_at(FactorAxis along, uint entry, int element) {
    if (SCALING != BY_ARRAYS) return uvec4(0);
    ivec2 offsets = ivec2(shared_words[entry + 1], shared_words[entry + 2]);
    uint index = factor_index(along, element);
    index -= divide(index, along.axis.x, along.axis.y) * along.axis.x;
    return load_factors(offsets + int(index) * along.strides);
}

// `first` is the element of the line at which the pack starts.
uvec4 converted(uvec4 source, FactorAxis along, uint entry, int first) {
    uvec4 result = source;
#ifdef WITH_CASTS
    needs_exact = false;
    if (along.step == 0 || factor_index(along, first) == factor_index(along, first + int(PACK) - 1)) {
        uvec4 factors = factors_at(along, entry, first);
        [[unroll]] for (uint e = 0; e < PACK; e++)
            set_element(result, DST_SIZE, e, convert(get_element(source, SRC_SIZE, e), factors));
    } else {
        [[unroll]] for (uint e = 0; e < PACK; e++) {
            uvec4 factors = factors_at(along, entry, first + int(e));
            set_element(result, DST_SIZE, e, convert(get_element(source, SRC_SIZE, e), factors));
        }
    }
#endif
#ifdef WITH_SCALING
    for (uint e = 0; needs_exact && e < exact_count(); e++) {
        uvec4 factors = factors_at(along, entry, first + int(e));
        result = with_element(result, DST_SIZE, e, convert_exactly(get_element(source, SRC_SIZE, e), factors));
    }
#endif
    return result;
}

// The last element up to `element` whose address has these bits clear, given element 0's phase.
int cut(int element, uint mask, uint phase) { return element - int((phase + element) & mask); }

void store_lines(uint number) {
    Strip strip = shared_strip();
    Step step = step_at(number);
    FactorAxis along = find_factor_axis();
    uint end_item = strip.lines * step.packs;
    [[dont_unroll]] for (uint item = strip.first_line * step.packs + gl_LocalInvocationID.x; item < end_item; item += GROUP) {
        uint line, unused;
        umulExtended(2 * item, step.packs_reciprocal, line, unused);
        uint entry = line_entry(strip, line), offset = shared_words[entry];
        uint phase = (pushed.dst.x + offset) / DST_SIZE;
        int first = cut(step.start, pushed_boundary() - 1, phase) + int((item - line * step.packs) * PACK);
        int begin = cut(step.from, step.from_mask, phase) - first, end = cut(step.to, step.to_mask, phase) - first;
        if (max(begin, 0) >= min(end, int(PACK))) continue;

        uvec4 source = shared_pack(line_start(strip, line), first - step.start, PACK_WORDS);
        uvec2 address = advance(pushed.dst, int(offset + first * (PACK > 1 ? DST_SIZE : pushed_dst_step())));
        store_pack(address, converted(source, along, entry, first), begin, end);
    }
}

// Moves the end of each line to just before its start. The planner keeps the two apart.
void carry_tails(uint number) {
    Strip strip = shared_strip();
    Step step = step_at(number);
    uint pairs = tail_words() / 2;
    [[dont_unroll]] for (uint item = gl_LocalInvocationID.x; item < strip.lines * pairs; item += GROUP) {
        uint word = line_start(strip, item >> findLSB(pairs)) - 2 - 2 * (item & (pairs - 1));
        uvec4 tail = shared_pack(word, step.to - step.start, 2);
        shared_words[word] = tail.x;
        shared_words[word + 1] = tail.y;
    }
}
