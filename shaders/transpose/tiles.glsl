// Works out where a tile, its rows and its lines lie. A row or a line costs divisions, so one
// invocation locates it and leaves the answer in shared memory. That holds, in this order:
//
//   the conversion's lookup table
//   the rows' offsets in the source, of two tiles if the group goes down
//   the lines' offsets in the destination
//   the lines themselves, each after room for the tail that it carries over from the tile above

const uint PER_WORD = SRC_SIZE < 4 ? 4 / SRC_SIZE : 1; // the columns that an invocation loads

struct Tile {
    ivec2 offsets; // of its matrix, in the destination and the source
    uint column;
    int top;
};

bool goes_down() { return GOES_ACROSS == 0; }
bool has_odd_rows() { return SRC_SIZE < 4 && way_odd_rows(pushed_way()) != 0; }
bool as_one_run() { return !goes_down() && way_as_one_run(pushed_way()) != 0; }
bool has_odd_lines() { return way_odd_lines(pushed_way()) != 0; }
uint steps() { return way_steps(pushed_way()); }
uint halo() { return goes_down() && way_has_halo(pushed_way()) != 0 ? HALO : 0; }
uint boundary() { return !has_odd_lines() ? 1 : halo() != 0 ? HALO : PACK; } // in elements
uint lines() { return pushed_lanes() * PER_WORD; }

// A tile stops each line at a boundary, so tiles must reach this far to write all of it.
int line_reach() { return int(pushed.rows + boundary() - 1); }

// These are words of shared memory. The pitch is odd, and the spare word after an invocation's
// lines keeps the distance to its neighbour's odd too, so that they use different banks.
uint pitch() { return (pushed_height() + halo()) * SRC_SIZE / 4 | 1; }
uint row_list(uint step) { return LOOKUP_WORDS + (goes_down() ? step % 2 * pushed_height() : 0); }
uint line_list() { return row_list(1) + pushed_height(); }
uint line_start(uint line) {
    uint first = line_list() + lines() + halo() * SRC_SIZE / 4;
    return first + line * pitch() + (PER_WORD > 1 ? line / PER_WORD : 0);
}

Tile tile_at(uint number) {
    uvec3 place = place_of(number, way_across_first(pushed_way()) != 0);
    uint top = goes_down() ? place.y * (steps() * pushed_height() - halo()) : 0;
    return Tile(matrix_offsets(place.z), place.x * lines(), int(top));
}

// A plan for a growing length has tiles for the longest.
bool is_surplus(Tile tile) { return tile.column >= pushed.columns || (tile.top > 0 && tile.top + halo() >= line_reach()); }

// Entries past the last row repeat it, so that loading needs no test for them.
void list_rows(uint step, int top) {
    [[dont_unroll]] for (uint slot = gl_LocalInvocationID.x; slot < pushed_height(); slot += GROUP) {
        uint row = min(top + slot, pushed.rows - 1);
        shared_words[row_list(step) + slot] = row_offsets(row).y;
    }
}

// From the last invocation down, because the first ones list the rows.
void list_lines(Tile tile) {
    [[dont_unroll]] for (uint line = GROUP - 1 - gl_LocalInvocationID.x; line < lines(); line += GROUP)
        shared_words[line_list() + line] = tile.offsets.x + column_offsets(tile.column + line).x;
}
