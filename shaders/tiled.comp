#version 460
#extension GL_GOOGLE_include_directive : require

// Copies tiles through shared memory: the source's rows come in as raw aligned 16-byte chunks,
// and the destination's rows go out as aligned packs, gathered element by element.
//
// A tile is any box of the array. The host lists its rows in tables (vkcopy/planner/tile_tables.py),
// so one kernel serves square transposes, 3-channel images, many short axes, steps and reversals.
// The last tiles along axes 0 and 1 may be ragged, and have tables of their own. Each set holds:
//   the destination's rows  4 words: byte offset, position, elements, unused
//   the columns             a position to add to the row's, for all that each pack may reach
//   the source's rows       2 words: byte offset, byte in the tile | bytes << 16
//   the factors             2 words: byte offsets of a scale and a bias
// A position is a unit of tile_cache.glsl | a factor's first word in shared memory << 16.
//
// Shared memory is too small to hold all that must be in flight, so a group takes several tiles,
// and the next one loads into registers while the current one goes out.

#include "common.glsl"
#include "memory.glsl"
#include "axes.glsl"
#include "tile_cache.glsl"
#include "convert.glsl"

const uint FACTOR_WORDS = FACTOR_SIZE / 2;
const uint UNIT = SRC_SIZE < 4 ? SRC_SIZE : 4;

const uint MAX_TILES = 8, MAX_TABLE_QUADS = 256, NO_TILE = ~0u;
const uint RESERVED_WORDS = LOOKUP_WORDS + 8 * (MAX_TILES + 1);

// After the lookup table come the group's tiles: offsets, set, factors' offsets, neighbours.
#define TILE(turn, word) shared_words[LOOKUP_WORDS + 8 * (turn) + (word)]
// Then the first two tables, the factors' values, and the tile's bytes.
#define TABLE(word) shared_words[RESERVED_WORDS + (word)]

uint src_rows() { return pushed.args.x & 0xffff; }
uint chunks_per_row() { return pushed.args.x >> 16; }
uint dst_rows() { return pushed.args.y & 0xffff; }
uint columns() { return pushed.args.y >> 16; }
uint lanes_per_row() { return pushed.args.z & 0xffff; }
uint factor_count() { return SCALING == BY_ARRAYS ? pushed.args.z >> 16 : 0; }
int dst_step() { return PACK > 1 ? int(DST_SIZE) : int(pushed.args.w); }
uint columns_to_next_tile() { return PACK > 1 ? pushed.args.w : 0; } // 0 unless tiles overlap
uint ragged_axes() { return pushed.axis_info >> 8 & 3; }
bool has_edges() { return PACK > 1 && (pushed.axis_info & 1 << 10) != 0; }
uint tiles_per_group() { return pushed.axis_info >> 11; }
uint column_pitch() { return has_edges() ? 2 * PACK - 1 : PACK | 1; }
uint table_quads() { return dst_rows() + ((columns() + PACK - 1) / PACK * column_pitch() + 3) / 4; }

// Exact for n * d below 2^20.
uint small_reciprocal(uint d) { return (1u << 20) / d + 1; }
uint divide_small(uint n, uint reciprocal) { return n * reciprocal >> 20; }

uvec2 tables_of(uint set) {
    uint set_quads = table_quads() + (src_rows() + factor_count() + 1) / 2;
    return advance(pushed.table, 16 * int(2 * (pushed.axis_info & 255) + 1 + set * set_quads));
}

// An invocation's chunks: offset in the source, and byte in the tile | bytes left in the row << 16.
ivec2 chunks[MAX_UNROLL];
uvec4 data[MAX_UNROLL];

void find_chunks(uint set) {
    Pairs rows = Pairs(advance(tables_of(set), 16 * int(table_quads())));
    uint reciprocal = small_reciprocal(chunks_per_row());
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uint row = min(divide_small(item_index(0, k), reciprocal), src_rows() - 1);
        int start = int(item_index(0, k) - row * chunks_per_row()) * 16; // past the row if surplus
        ivec2 entry = ivec2(rows.at[row]);
        int left = entry.y >> 16 == 0 ? -16 : max((entry.y >> 16) - start, -16);
        chunks[k] = ivec2(entry.x + start, (entry.y + start) & 0xffff | left << 16);
    }
}

int lead_of(uint k, uvec2 src) { return int(src.x + chunks[k].x) & 15; }
bool is_wanted(uint k, uvec2 src) { return (chunks[k].y >> 16) + lead_of(k, src) > 0; }

void fetch_chunks(uvec2 src) {
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        if (is_wanted(k, src)) data[k] = load(advance(src, chunks[k].x - lead_of(k, src)), 16);
    }
}

// Whole chunks go in, and each byte keeps its place within its word. The host leaves room.
void share_chunks(uvec2 src) {
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uint word = (chunks[k].y + (src.x & 3) - lead_of(k, src)) >> 2 & 0x3fff;
        if (is_wanted(k, src)) {
            [[unroll]] for (uint i = 0; i < 4; i++) TABLE(word + i) = data[k][i];
        }
    }
}

void share_tables(uint set) {
    Quads tables = Quads(tables_of(set));
    [[unroll]] for (uint first = 0; first < MAX_TABLE_QUADS; first += GROUP) {
        uint index = first + gl_LocalInvocationID.x;
        if (index >= table_quads()) return;
        uvec4 quad = tables.at[index];
        [[unroll]] for (uint i = 0; i < 4; i++) TABLE(4 * index + i) = quad[i];
    }
}

void share_factors(uint set, ivec2 first) {
    Pairs offsets = Pairs(advance(tables_of(set), int(16 * table_quads() + 8 * src_rows())));
    for (uint i = gl_LocalInvocationID.x; i < factor_count(); i += GROUP) {
        uvec4 factors = load_factors(first + ivec2(offsets.at[i]));
        if (!IN_DOUBLE) factors.y = factors.z;
        [[unroll]] for (uint word = 0; word < FACTOR_WORDS; word++)
            TABLE(4 * table_quads() + i * FACTOR_WORDS + word) = factors[word];
    }
}

uvec4 element_at(uint position) {
    return shared_element(4 * RESERVED_WORDS / UNIT + (SCALING == BY_ARRAYS ? position & 0xffff : position));
}

uvec4 factors_at(uint position) {
    uvec4 factors = uvec4(0);
    if (SCALING != BY_ARRAYS) return factors;
    [[unroll]] for (uint i = 0; i < FACTOR_WORDS; i++) factors[i] = TABLE((position >> 17) * 2 + i);
    return IN_DOUBLE ? factors : factors.xxyy;
}

uint column_slot(uint column) { return 4 * dst_rows() + column / PACK * column_pitch() + column % PACK; }

struct Row {
    int offset;
    uint position;
    uint begin, end; // the columns that this tile writes
    uint head;       // the first column at which a pack is aligned
};

// Writing part of a sector is slow. So where rows are misaligned, the tiles along axis 0 overlap,
// and hand each row over to the next at a sector's start. `neighbours` says on which sides.
Row row_of(uvec2 dst, uint number, uint neighbours) {
    const uint SECTOR = 32 / DST_SIZE;
    Row row = Row(int(TABLE(4 * number)), TABLE(4 * number + 1), 0, TABLE(4 * number + 2), 0);
    uint to_sector = -(dst.x + row.offset) / DST_SIZE;
    row.head = to_sector % PACK;
    if ((neighbours & 1) != 0) row.begin = to_sector % SECTOR;
    if ((neighbours & 2) != 0)
        row.end = min(row.end, columns_to_next_tile() + (to_sector - columns_to_next_tile()) % SECTOR);
    return row;
}

// An invocation stays in one column of packs, so its columns' positions stay in registers.
uint positions[MAX_PACK];
uint known_start = ~0u;

uvec4 gather_pack(uint row_position, uint start) {
    if (start != known_start) {
        known_start = start;
        uint slot = column_slot(start);
        [[unroll]] for (uint e = 0; e < PACK; e++) positions[e] = TABLE(slot + e);
    }
    uvec4 pack = uvec4(0), row_factors = factors_at(row_position);
    needs_exact = false;
    [[unroll]] for (uint e = 0; e < PACK; e++) {
        uint position = row_position + positions[e];
        uvec4 factors = OPTION >> 16 != 0 ? row_factors : factors_at(position);
        set_element(pack, DST_SIZE, e, convert(element_at(position), factors));
    }
#ifdef WITH_SCALING
    for (uint e = 0; needs_exact && e < exact_count(); e++) {
        uint position = row_position + TABLE(column_slot(start) + e);
        pack = with_element(pack, DST_SIZE, e, convert_exactly(element_at(position), factors_at(position)));
    }
#endif
    return pack;
}

// The first row | the rows in a pass << 10 | the first column << 20. Spare invocations have no row.
uint own_lane() {
    uint reciprocal = small_reciprocal(lanes_per_row());
    uint rows_per_pass = divide_small(GROUP, reciprocal), row = divide_small(gl_LocalInvocationID.x, reciprocal);
    uint column = (gl_LocalInvocationID.x - row * lanes_per_row()) * PACK;
    return (row < rows_per_pass ? row : 1023) | rows_per_pass << 10 | column << 20;
}

void store_packs(uvec2 dst, uint shift, uint neighbours, uint lane) {
    uint first = lane >> 20;
    for (uint number = lane & 1023; number < dst_rows(); number += lane >> 10 & 1023) {
        Row row = row_of(dst, number, neighbours);
        uint start = first + row.head;
        if (start < row.begin || start + PACK > row.end) continue;
        uvec4 pack = gather_pack(row.position + shift, start);
        store(advance(dst, row.offset + int(start) * dst_step()), PACK * DST_SIZE, pack);
    }
}

// The elements at either end of a row that fill no pack. PACK invocations share a row.
void store_edges(uvec2 dst, uint shift, uint neighbours) {
    for (uint number = gl_LocalInvocationID.x / PACK; number < dst_rows(); number += GROUP / PACK) {
        Row row = row_of(dst, number, neighbours);
        uint head = min(row.head, row.end), middle = (row.end - head) / PACK * PACK;
        for (uint i = gl_LocalInvocationID.x % PACK; i + middle < row.end; i = i < PACK ? i + PACK : row.end) {
            uint column = i < head ? i : i + middle;
            if (column < row.begin) continue;
            uint position = row.position + shift + TABLE(column_slot(column));
            needs_exact = false;
            uvec4 element = convert(element_at(position), factors_at(position));
#ifdef WITH_SCALING
            if (needs_exact) element.xy = convert_exactly(element_at(position), factors_at(position));
#endif
            store(advance(dst, row.offset + int(column * DST_SIZE)), DST_SIZE, element);
        }
    }
}

// The group's tiles lie a whole grid apart, and one invocation locates each.
void list_tiles() {
    uint turn = gl_LocalInvocationID.x;
    if (turn > tiles_per_group()) return;
    uint tile = group_index() + turn * pushed.count;
    start_place(0, tile);
    locate(pushed, 1, NO_MARK);
    bvec2 last = equal(places[0].first_two + 1, uvec2(pushed.axes[0].x, pushed.axes[1].x));
    bool exists = turn < tiles_per_group() && places[0].rest == 0;
    TILE(turn, 0) = places[0].dst;
    TILE(turn, 1) = places[0].src;
    TILE(turn, 2) = exists ? (uint(last.x) | uint(last.y) << 1) & ragged_axes() : NO_TILE;
    TILE(turn, 3) = places[0].factors.x;
    TILE(turn, 4) = places[0].factors.y;
    TILE(turn, 5) = columns_to_next_tile() == 0 ? 0 : uint(places[0].first_two.x != 0) | uint(!last.x) << 1;
}

uvec2 source_of(uint turn) { return advance(pushed.src, int(TILE(turn, 1))); }

void main() {
    if (group_index() >= pushed.count) return;
    list_tiles();
    prepare_conversion();
    barrier();

    // Turn 0 only fetches. Each later one shares what was fetched, fetches more, and stores.
    uint set = NO_TILE, lane = own_lane();
    ivec2 shared_factors = ivec2(0);
    for (uint turn = 0;; turn++) {
        uvec2 src = source_of(max(turn, 1) - 1);
        if (turn > 0) share_chunks(src);
        uint next_set = TILE(turn, 2);
        if (next_set != NO_TILE) {
            if (next_set != set) find_chunks(next_set);
            fetch_chunks(source_of(turn));
        }
        if (turn > 0) {
            barrier();
            uvec2 dst = advance(pushed.dst, int(TILE(turn - 1, 0)));
            uint neighbours = TILE(turn - 1, 5);
            store_packs(dst, (src.x & 3) / UNIT, neighbours, lane);
            if (has_edges() && neighbours != 3) store_edges(dst, (src.x & 3) / UNIT, neighbours);
            if (next_set == NO_TILE) return;
            barrier();
        }
        ivec2 factors = ivec2(TILE(turn, 3), TILE(turn, 4));
        if (next_set != set) share_tables(next_set);
        if (SCALING == BY_ARRAYS && (next_set != set || factors != shared_factors)) share_factors(next_set, factors);
        shared_factors = factors;
        set = next_set;
    }
}
