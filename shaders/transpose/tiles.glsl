// Works out where a tile, its rows and its lines lie. A row or a line costs divisions, so one
// invocation locates it and leaves the answer in shared memory. That holds, in this order:
//
//   the conversion's lookup table
//   the rows' offsets in the source, of two tiles if the group goes down
//   the lines' offsets in the destination
//   the lines themselves, each after room for the tail that it carries over from the tile above

const uint PER_WORD = SRC_SIZE < 4 ? 4 / SRC_SIZE : 1; // the columns that an invocation loads
const uint OFFSET_BIAS = 1u << 31;                     // makes a row's offset unsigned, which is quicker to add

struct Tile {
    ivec2 offsets; // of its matrix, in the destination and the source
    uint column;
    int top;
};

bool goes_down() { return way_goes_down(pushed_way()) != 0; }
bool has_odd_rows() { return SRC_SIZE < 4 && way_odd_rows(pushed_way()) != 0; }
uint halo() { return goes_down() && pushed_boundary() > 1 ? pushed_boundary() : 0; }
uint lines() { return pushed_lanes() * PER_WORD; }

// A tile stops each line at a boundary, so tiles must reach this far to write all of it.
int line_reach() { return int(pushed.rows + pushed_boundary() - 1); }

// These are words of shared memory. The pitch is odd, and the spare word after an invocation's
// lines keeps the distance to its neighbour's odd too, so that they use different banks.
uint row_list(uint step) { return LOOKUP_WORDS + (goes_down() ? step % 2 * pushed_height() : 0); }
uint line_list() { return row_list(1) + pushed_height(); }
uint line_start(uint line) {
    uint first = line_list() + lines() + halo() * SRC_SIZE / 4;
    return first + line * pushed_pitch() + (PER_WORD > 1 ? line / PER_WORD : 0);
}

ivec2 step_along(inout uint index, uvec4 axis) {
    uint rest = divide(index, axis.x, axis.y), coordinate = index - rest * axis.x;
    index = rest;
    return ivec2(coordinate * axis.zw);
}

// The offsets of a flat index among the axes from `first` to before `end`: see common/axes.glsl.
ivec2 offsets_at(uint index, uint first, uint end) {
    ivec2 offsets = ivec2(0);
    [[unroll]] for (uint number = 0; number < PUSHED_AXES; number++) {
        if (number >= first && number < end) offsets += step_along(index, pushed.axes[number]);
    }
    for (uint number = max(first, PUSHED_AXES); number < end;) {
        uvec4 axis = Quads(pushed.table).at[2 * number + 1];
        offsets += step_along(index, axis);
        number += min(axis.x, 1); // a loaded 1, so that no driver unrolls this at a cost in registers
    }
    return offsets;
}

// A group that goes down has one number for all its tiles.
Tile tile_at(uint number) {
    uint rest = divide(number, pushed.near_count, pushed.near_reciprocal);
    uint matrix = divide(rest, pushed.far_count, pushed.far_reciprocal);
    uvec2 place = uvec2(number - rest * pushed.near_count, rest - matrix * pushed.far_count);
    if (way_across_first(pushed_way()) == 0) place = place.yx;
    uint top = place.y * (pushed_steps() * pushed_height() - halo());
    return Tile(offsets_at(matrix, pushed_down_end(), pushed_rank()), place.x * lines(), int(top));
}

// A plan for a growing length has tiles for the longest.
bool is_surplus(Tile tile) { return tile.column >= pushed.columns || (tile.top > 0 && tile.top + halo() >= line_reach()); }

// Entries past the last row repeat it, so that loading needs no test for them.
void list_rows(uint step, int top) {
    [[dont_unroll]] for (uint slot = gl_LocalInvocationID.x; slot < pushed_height(); slot += GROUP) {
        uint row = min(top + slot, pushed.rows - 1);
        shared_words[row_list(step) + slot] = offsets_at(row, pushed_across_end(), pushed_down_end()).y + OFFSET_BIAS;
    }
}

// From the last invocation down, because the first ones list the rows.
void list_lines(Tile tile) {
    [[dont_unroll]] for (uint line = GROUP - 1 - gl_LocalInvocationID.x; line < lines(); line += GROUP)
        shared_words[line_list() + line] = tile.offsets.x + offsets_at(tile.column + line, 0, pushed_across_end()).x;
}
