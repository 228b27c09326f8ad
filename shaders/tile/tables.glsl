// The tiled kernel's parameters and tables.
//
// A tile is any box of the array. The host lists its rows in tables (vkcopy/planner/tiles),
// so one kernel serves 3-channel images, many short axes, steps and reversals.
// The last tiles along axes 0 and 1 may be ragged, and have tables of their own. Each set holds:
//   the destination's rows  4 words: byte offset, position, elements, and
//                           the elements left in its run << 1 | whether it continues another row
//   the columns             a position to add to the row's, for all that each pack may reach
//   the source's rows       2 words: byte offset, byte in the tile | bytes << 16
//   the factors             2 words: byte offsets of a scale and a bias
// A position is a unit of shared_element | a factor's first word in shared memory << 16.

const uint FACTOR_WORDS = FACTOR_SIZE / 2;
const uint UNIT = SRC_SIZE < 4 ? SRC_SIZE : 4;

const uint MAX_TILES = 8, MAX_TABLE_QUADS = 256, NO_TILE = ~0u;
const uint RESERVED_WORDS = LOOKUP_WORDS + 8 * (MAX_TILES + 1);

// After the lookup table come the group's tiles: offsets, set, factors' offsets, neighbours.
#define TILE(turn, word) shared_words[LOOKUP_WORDS + 8 * (turn) + (word)]
// Then the first two tables, the factors' values, and the tile's bytes.
#define TABLE(word) shared_words[RESERVED_WORDS + (word)]

uint src_rows() { return pushed_src_rows(); }
uint chunks_per_row() { return pushed_chunks_per_row(); }
uint dst_rows() { return pushed_dst_rows(); }
uint columns() { return pushed_columns(); }
uint lanes_per_row() { return pushed_lanes_per_row(); }
uint ragged_axes() { return pushed_ragged_axes(); }
uint tiles_per_group() { return pushed_tiles_per_group(); }
uint factor_count() { return SCALING == BY_ARRAYS ? pushed_factor_count() : 0; }
int dst_step() { return PACK > 1 ? int(DST_SIZE) : pushed.step; }
uint columns_to_next_tile() { return PACK > 1 ? pushed.step : 0; } // 0 unless tiles overlap
bool has_edges() { return PACK > 1 && pushed_has_edges() != 0; }
uint column_pitch() { return has_edges() ? 2 * PACK - 1 : PACK | 1; }
uint table_quads() { return dst_rows() + ((columns() + PACK - 1) / PACK * column_pitch() + 3) / 4; }

uvec2 tables_of(uint set) {
    uint set_quads = table_quads() + (src_rows() + factor_count() + 1) / 2;
    return advance(table_tail(), 16 * int(set * set_quads));
}
