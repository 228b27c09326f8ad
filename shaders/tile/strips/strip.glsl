// Describes the strip of tiles that this group copies.
//
// That takes hundreds of instructions, which every invocation would repeat, and registers to hold
// the answers. So one invocation describes each step, in a header in shared memory. Shared memory
// holds, in this order:
//
//   the conversion's lookup table
//   the header               the Strip, each Step, and the axes
//   the rows of two steps    each one's offset in the source; then each one's place in the lines
//   the list of lines        each one's offset in the destination, and those of its factors
//   the lines themselves     each after room for the tail that it carries over from the last step

const uint STRIP_QUAD = LOOKUP_WORDS / 4, STEP_QUAD = STRIP_QUAD + 3, AXIS_QUAD = STEP_QUAD + 2 * MAX_STEPS;
const uint FIRST_ROW_WORD = LOOKUP_WORDS + 4 * HEADER_QUADS;
const uint LINE_WORDS = SCALING == BY_ARRAYS ? 3 : 1;

struct Strip {
    ivec4 offsets;   // in the destination, the source, the scale and the bias
    uint lines;
    uint first_line; // those before it belong to the tile before
    uint list, data; // the words at which the list of lines and the first line start
    uint steps;      // 0 in a surplus group
    uint across;     // the place at which its rows start
    uint pieces;     // into which a split axis is cut, or 0
};

// `from` and `to` are elements of a line. Each moves back to an address with its mask's bits clear.
struct Step {
    int start, from, to;
    uint from_mask, to_mask;
    uint packs, packs_reciprocal; // of each line, at most
    uint first_unit, rows;
};

Strip shared_strip() {
    uvec4 a = shared_quad(STRIP_QUAD + 1), b = shared_quad(STRIP_QUAD + 2);
    return Strip(ivec4(shared_quad(STRIP_QUAD)), a.x, a.y, a.z, a.w, b.x, b.y, b.z);
}

Step step_at(uint number) {
    uvec4 a = shared_quad(STEP_QUAD + 2 * number), b = shared_quad(STEP_QUAD + 2 * number + 1);
    return Step(int(a.x), int(a.y), int(a.z), a.w & 0xffff, a.w >> 16, b.x, b.y, b.z, b.w);
}

// An axis is its extent, that extent's reciprocal, and the strides of dst and src.
uvec4 axis_at(uint number) { return shared_quad(AXIS_QUAD + number); }

void share_axes() {
    uint number = gl_LocalInvocationID.x;
    if (number >= pushed_rank()) return;
    uvec4 axis = pushed.axes[0];
    [[unroll]] for (uint i = 1; i < PUSHED_AXES; i++) axis = number == i ? pushed.axes[i] : axis;
    if (number >= PUSHED_AXES) axis = Quads(pushed.table).at[2 * number + 1];
    share_quad(AXIS_QUAD + number, axis);
}

ivec4 strides_of(uint number, uvec4 axis) {
    return ivec4(axis.zw, SCALING == BY_ARRAYS ? Quads(pushed.table).at[2 * number + 2].xy : uvec2(0));
}

// A 1 that depends on a loaded value. A driver that can count a loop's turns may unroll it, even
// against `dont_unroll`, and these loops are too short to repay the registers.
uint one(uvec4 axis) { return min(axis.x, 1); }

// Splits `index` among the axes from `first` to before `end`, and gives the four offsets.
// It leaves in `index` what lies beyond those axes.
ivec4 walk(inout uint index, uint first, uint end) {
    ivec4 offsets = ivec4(0);
    for (uint number = first; number < end;) {
        uvec4 axis = axis_at(number);
        uint rest = divide(index, axis.x, axis.y);
        offsets += int(index - rest * axis.x) * strides_of(number, axis);
        index = rest;
        number += one(axis);
    }
    return offsets;
}

uint count_of(uint first, uint end) {
    uint count = 1;
    for (uint number = first; number < end; number += one(axis_at(number))) count *= axis_at(number).x;
    return count;
}

// Exact below 2^16, and much quicker than a division of integers.
uint divide_small(uint n, uint divisor) { return uint((float(n) + 0.5) / float(divisor)); }

uint divide_up(uint n, uint divisor) { return (n + divisor - 1) / divisor; }

bool carries() { return pushed_boundary() > PACK; }
uint tail_words() { return carries() ? pushed_boundary() * SRC_SIZE / 4 : 0; }
uint padded_rows(uint rows) { return (rows + UNROLL - 1) / UNROLL * UNROLL; }
uint row_room() { return padded_rows(pushed_core_rows() * pushed_height()); }

// These are words of shared memory.
uint row_offsets(uint step) { return FIRST_ROW_WORD + step % 2 * 2 * row_room(); }
uint row_places(uint step) { return row_offsets(step) + row_room(); }
uint line_entry(Strip strip, uint line) { return strip.list + line * LINE_WORDS; }
uint line_start(Strip strip, uint line) { return strip.data + line * pushed_pitch() + (line >> pushed_skew()); }

// A unit's flat index down. The last piece of a split axis steps back, so as to be whole.
uint place_down(uint unit, uint pieces) {
    if (pieces == 0) return unit;
    uint outer = unit / pieces, extent = axis_at(pushed_rows_end()).x;
    return outer * extent + min((unit - outer * pieces) * pushed_width(), extent - pushed_width());
}

// `number` counts the strips down, and `units` is how many units there are in all of them.
Strip find_strip(out uint number, out uint units) {
    Strip strip;
    uvec2 counts = uvec2(pushed.strips, pushed.tiles_across);
    if (pushed_across_first() != 0) counts = counts.yx;
    uint rest = group_index() / counts.x, batch = rest / counts.y;
    uvec2 place = uvec2(group_index() - rest * counts.x, rest - batch * counts.y);
    if (pushed_across_first() != 0) place = place.yx;
    number = place.x;
    strip.offsets = walk(batch, pushed_down_end(), pushed_rank());
    strip.steps = uint(batch == 0);

    bool splits = pushed_across_end() == pushed_columns_end() && pushed_width() > 1;
    units = count_of(pushed_rows_end() + uint(splits), pushed_down_end());
    strip.lines = pushed_core_lines();
    strip.across = strip.first_line = strip.pieces = 0;
    if (splits) {
        strip.pieces = divide_up(axis_at(pushed_rows_end()).x, pushed_width());
        units *= strip.pieces;
    } else {
        // The last tile across steps back too, so that every row is whole.
        uint own = place.y * pushed_width();
        strip.across = min(own, count_of(pushed_columns_end(), pushed_across_end()) - pushed_width());
        strip.offsets.y += int(strip.across * pushed_period());
        strip.first_line = (own - strip.across) * pushed_core_lines();
        strip.lines *= pushed_width();
    }
    strip.list = FIRST_ROW_WORD + ROW_WORDS * row_room();
    strip.data = line_entry(strip, strip.lines) + tail_words();
    return strip;
}

void describe_step(uint step) {
    const uint SECTOR_MASK = SECTOR_BYTES / DST_SIZE - 1;
    uint number, units, height = pushed_height(), boundary = pushed_boundary();
    Strip strip = find_strip(number, units);
    uint most = pushed_steps() * height, first = number * (most - pushed_halo()), end = min(first + most, units);
    if (step == 0) {
        strip.steps *= divide_small(end - first + height - 1, height);
        share_quad(STRIP_QUAD, uvec4(strip.offsets));
        share_quad(STRIP_QUAD + 1, uvec4(strip.lines, strip.first_line, strip.list, strip.data));
        share_quad(STRIP_QUAD + 2, uvec4(strip.steps, strip.across, strip.pieces, 0));
    }

    uint first_unit = min(first + step * height, end), end_unit = min(first_unit + height, end);
    uint start = place_down(first_unit, strip.pieces) * pushed_core_length();
    uint to = place_down(end_unit, strip.pieces) * pushed_core_length();
    uint from = start, from_mask = 0, to_mask = 0;
    if (carries()) {
        bool has_halo = pushed_halo() != 0;
        uint own_first = first + (number == 0 ? 0 : pushed_halo());
        from = place_down(own_first, strip.pieces) * pushed_core_length();
        if (has_halo && number != 0) from_mask = SECTOR_MASK;
        to_mask = end_unit < end ? boundary - 1 : has_halo && end < units ? SECTOR_MASK : 0;
    }
    uint reach = to - start + (to_mask == boundary - 1 ? 0 : pushed_slack());
    uint packs = max(((reach + boundary - 1) & -boundary) / PACK, 1);
    uint rows = (end_unit - first_unit) * pushed_core_rows();
    share_quad(STEP_QUAD + 2 * step, uvec4(start, from, to, from_mask | to_mask << 16));
    share_quad(STEP_QUAD + 2 * step + 1, uvec4(packs, (1u << 31) / packs + 1, first_unit, rows));
}
