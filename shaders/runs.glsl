// Copies along a run of elements, a pack at a time. Packs are aligned in the destination; the
// source may lie anywhere. begin_pack only starts the loads, so that several can be in flight.

const uint SRC_PACK_BYTES = PACK * SRC_SIZE;
const uint CHUNK = SRC_PACK_BYTES < 4 ? 4 : SRC_PACK_BYTES;

struct Run {
    uvec2 dst, src;
    int count, dst_step, src_step;
    uint align_mask; // packs count from the last destination address with these bits clear
};

struct Pending {
    uvec2 dst;
    uvec4 low, high; // the aligned chunks that hold the source's pack
    uint shift;      // where in them it starts
    int start, end;  // the run's index of element 0, and the pack's index of the run's end
};

bool is_wanted(Pending pack) { return pack.end > max(-pack.start, 0) && pack.start > -int(PACK); }

Pending begin_pack(Run run, uint number) {
    Pending pack;
    pack.start = int(number * PACK - (run.dst.x & run.align_mask) / DST_SIZE);
    pack.end = run.count - pack.start;
    pack.dst = advance(run.dst, pack.start * run.dst_step);
    pack.low = pack.high = uvec4(0);
    pack.shift = 0;
    if (!is_wanted(pack)) return pack;

    uvec2 src = advance(run.src, pack.start * run.src_step);
    if (PACK == 1) {
        pack.low = load(src, SRC_SIZE);
    } else if (run.src_step == SRC_SIZE) {
        // A chunk is read only if it holds one of the run's bytes, so it lies in their allocation.
        pack.shift = src.x & (CHUNK - 1);
        src.x -= pack.shift;
        int in_low = int((CHUNK - pack.shift) / SRC_SIZE);
        if (-pack.start < in_low) pack.low = load(src, CHUNK);
        if (min(pack.end, int(PACK)) > in_low) pack.high = load(advance(src, int(CHUNK)), CHUNK);
    } else if (run.src_step == 0) {
        uvec4 element = load(src, SRC_SIZE);
        [[unroll]] for (uint e = 0; e < PACK; e++) set_element(pack.low, SRC_SIZE, e, element);
    } else {
        [[unroll]] for (int e = 0; e < PACK; e++) {
            int index = clamp(pack.start + e, 0, run.count - 1);
            set_element(pack.low, SRC_SIZE, e, load(advance(run.src, index * run.src_step), SRC_SIZE));
        }
    }
    return pack;
}

uvec4 source_pack(Pending pack) {
    if (pack.shift == 0) return pack.low;
    uvec4 a = pack.low, b = pack.high;
    if (CHUNK == 4) a.y = b.x;
    if (CHUNK == 8) a.zw = b.xy;
    if (CHUNK == 16 && (pack.shift & 8) != 0) { a = uvec4(a.zw, b.xy); b.xy = b.zw; }
    if (CHUNK >= 8 && (pack.shift & 4) != 0) { a = uvec4(a.yzw, b.x); b.x = b.y; }
    if (SRC_SIZE >= 4) return a;
    uint bytes = pack.shift & 3;
    return uvec4(funnel(a.x, a.y, bytes), funnel(a.y, a.z, bytes), funnel(a.z, a.w, bytes), funnel(a.w, b.x, bytes));
}

// The offsets are those of the run's first scale and bias, when they come from arrays.
void finish_pack(Pending pack, ivec2 factor_offsets, ivec2 factor_steps) {
    if (!is_wanted(pack)) return;
    uvec4 source = source_pack(pack), result = source;
    if (!MOVES_BITS) {
        uvec4 factors[MAX_PACK];
        if (SCALING == BY_ARRAYS && factor_steps == ivec2(0)) {
            uvec4 common_factors = load_factors(factor_offsets);
            [[unroll]] for (int e = 0; e < PACK; e++) factors[e] = common_factors;
        } else if (SCALING == BY_ARRAYS) {
            [[unroll]] for (int e = 0; e < PACK; e++) {
                int index = max(pack.start + min(e, pack.end - 1), 0);
                factors[e] = load_factors(factor_offsets + index * factor_steps);
            }
        }
        [[unroll]] for (uint e = 0; e < PACK; e++)
            set_element(result, DST_SIZE, e, convert(get_element(source, SRC_SIZE, e), factors[e]));
    }
    store_pack(pack.dst, result, -pack.start, pack.end);
}
