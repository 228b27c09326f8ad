// Copies along a run of elements, a pack at a time. Packs are aligned in the destination; the
// source may lie anywhere. begin_pack only starts the loads, so that several can be in flight.

struct Run {
    uvec2 dst, src;
    int count, dst_step, src_step;
    uint align_mask; // packs count from the last destination address with these bits clear
};

struct Pending {
    uvec2 dst;
    uvec4 low, high; // the aligned chunks that hold the source's pack
    bool plain;      // whole and aligned on both sides
    uint shift;      // where in them it starts
    int start, end;  // the run's index of element 0, and the pack's index of the run's end
};

bool is_wanted(Pending pack) { return pack.end > max(-pack.start, 0) && pack.start > -int(PACK); }

uint chunk_bytes(uint size) { return max(PACK * size, 4); }

// Where a pack goes. It has no elements yet, and `plain` says only that it is whole.
Pending place_pack(Run run, uint number) {
    Pending pack;
    pack.start = int(number * PACK - (run.dst.x & run.align_mask) / DST_SIZE);
    pack.end = run.count - pack.start;
    pack.dst = advance(run.dst, pack.start * run.dst_step);
    pack.low = pack.high = uvec4(0);
    pack.shift = 0;
    pack.plain = pack.start >= 0 && pack.end >= int(PACK);
    return pack;
}

Pending pack_of_value(Run run, uint number, uvec4 value) {
    Pending pack = place_pack(run, number);
    if (!is_wanted(pack)) pack.end = 0;
    [[unroll]] for (uint e = 0; e < PACK; e++) set_element(pack.low, SRC_SIZE, e, value);
    return pack;
}

// `size` is that of the source's elements, and a constant.
Pending begin_pack(Run run, uint number, uint size) {
    uint chunk = chunk_bytes(size);
    Pending pack = place_pack(run, number);
    uvec2 src = advance(run.src, pack.start * run.src_step);
    pack.plain = pack.plain && (PACK == 1 || (run.src_step == size && src.x % (PACK * size) == 0));
    if (pack.plain) {
        pack.low = load(src, PACK * size);
    } else if (PACK == 1 || !is_wanted(pack)) {
        pack.end = 0;
    } else if (run.src_step == size) {
        // A chunk is read only if it holds one of the run's bytes, so it lies in their allocation.
        pack.shift = src.x & (chunk - 1);
        src.x -= pack.shift;
        int in_low = int((chunk - pack.shift) / size);
        if (-pack.start < in_low) pack.low = load(src, chunk);
        if (min(pack.end, int(PACK)) > in_low) pack.high = load(advance(src, int(chunk)), chunk);
    } else if (run.src_step == 0) {
        uvec4 element = load(src, size);
        [[unroll]] for (uint e = 0; e < PACK; e++) set_element(pack.low, size, e, element);
    } else {
        [[unroll]] for (int e = 0; e < PACK; e++) {
            int index = clamp(pack.start + e, 0, run.count - 1);
            set_element(pack.low, size, e, load(advance(run.src, index * run.src_step), size));
        }
    }
    return pack;
}

uvec4 source_pack(Pending pack, uint size) {
    if (pack.shift == 0) return pack.low;
    uint chunk = chunk_bytes(size);
    uvec4 a = pack.low, b = pack.high;
    if (chunk == 4) a.y = b.x;
    if (chunk == 8) a.zw = b.xy;
    if (chunk == 16 && (pack.shift & 8) != 0) { a = uvec4(a.zw, b.xy); b.xy = b.zw; }
    if (chunk >= 8 && (pack.shift & 4) != 0) { a = uvec4(a.yzw, b.x); b.x = b.y; }
    if (size >= 4) return a;
    uint bytes = pack.shift & 3;
    return uvec4(funnel(a.x, a.y, bytes), funnel(a.y, a.z, bytes), funnel(a.z, a.w, bytes), funnel(a.w, b.x, bytes));
}

bool is_skipped(Pending pack) { return !pack.plain && pack.end <= 0; }

void store_result(Pending pack, uvec4 result) {
    if (pack.plain) store(pack.dst, PACK * DST_SIZE, result);
    else store_pack(pack.dst, result, -pack.start, pack.end);
}

uvec4 factors_of(Pending pack, ivec2 offsets, ivec2 steps, int e) {
    if (SCALING != BY_ARRAYS) return uvec4(0);
    return load_factors(offsets + max(pack.start + min(e, pack.end - 1), 0) * steps);
}

// The offsets are those of the run's first scale and bias, when they come from arrays.
void finish_pack(Pending pack, ivec2 factor_offsets, ivec2 factor_steps) {
    if (is_skipped(pack)) return;
    uvec4 source = source_pack(pack, SRC_SIZE), result = source;
#ifdef WITH_CASTS
    uvec4 factors[MAX_PACK];
    factors[0] = factors_of(pack, factor_offsets, factor_steps, 0);
    [[unroll]] for (int e = 1; e < PACK; e++) factors[e] = factors[0];
    if (factor_steps != ivec2(0)) {
        [[unroll]] for (int e = 1; e < PACK; e++) factors[e] = factors_of(pack, factor_offsets, factor_steps, e);
    }
    needs_exact = false;
    [[unroll]] for (uint e = 0; e < PACK; e++)
        set_element(result, DST_SIZE, e, convert(get_element(source, SRC_SIZE, e), factors[e]));
#endif
#ifdef WITH_SCALING
    for (uint e = 0; needs_exact && e < exact_count(); e++) {
        uvec4 own = factors_of(pack, factor_offsets, factor_steps, int(e));
        result = with_element(result, DST_SIZE, e, convert_exactly(get_element(source, SRC_SIZE, e), own));
    }
#endif
    store_result(pack, result);
}

// Runs a statement for each k below UNROLL. RADV leaves a loop around finish_pack's scaling code
// rolled, and then keeps the packs in scratch memory. Scaling never has more than two of them.
#ifdef WITH_SCALING
#define FOR_EACH_PACK(statement) { const uint k = 0; statement; } if (UNROLL > 1) { const uint k = 1; statement; }
#else
#define FOR_EACH_PACK(statement) [[unroll]] for (uint k = 0; k < UNROLL; k++) statement;
#endif
