#version 460
#extension GL_GOOGLE_include_directive : require

// Copies one tile through shared memory: the source's rows come in as raw aligned 16-byte chunks,
// and the destination's rows go out as aligned packs, gathered element by element.
//
// A tile is any box of the array. The host lists its rows in tables (vkcopy/planner/tile_tables.py),
// so one kernel serves square transposes, 3-channel images, many short axes, steps and reversals.
// Tiles at the end of a marked axis are ragged and have tables of their own. Each set holds:
//   the destination's rows  3 words: byte offset, position, elements
//   the columns             1 word: position, added to the row's
//   the source's rows       2 words: byte offset, byte in the tile | bytes << 16
//   the factors             2 words: byte offsets of a scale and a bias
// A position is a bit in the tile | the number of a factor << 18.

#include "common.glsl"
#include "memory.glsl"
#include "axes.glsl"
#include "convert.glsl"

const uint SHARED_WORDS = OPTION;
const uint FACTOR_WORDS = FACTOR_SIZE / 2;
const uint POSITION_BITS = 18;

// The first two tables, the factors' values and then the tile.
shared uint cache[SHARED_WORDS];

uint src_rows() { return pushed.args.x & 0xffff; }
uint chunks_per_row() { return pushed.args.x >> 16; }
uint dst_rows() { return pushed.args.y & 0xffff; }
uint packs_per_row() { return pushed.args.y >> 16; }
uint lanes_per_row() { return pushed.args.z & 0xffff; }
uint factor_count() { return pushed.args.z >> 16; }
int dst_step() { return PACK > 1 ? int(DST_SIZE) : int(pushed.args.w); }
uint cached_quads() { return (3 * dst_rows() + (packs_per_row() + 1) * PACK + 3) / 4; }

// Exact below 2^16, also with Vulkan's loose division.
uint divide_small(uint n, uint d) { return uint((float(n) + 0.5) * (1.0 / float(d))); }

void cache_quad(uint index, uvec4 quad) {
    [[unroll]] for (uint i = 0; i < 4; i++) cache[4 * index + i] = quad[i];
}

void load_rows(uvec2 src, Pairs rows) {
    uint chunks = src_rows() * chunks_per_row();
    [[dont_unroll]] for (uint round = 0; item_index(round, 0) < chunks; round++) {
        uvec2 entries[MAX_UNROLL];
        int starts[MAX_UNROLL];
        [[unroll]] for (uint k = 0; k < UNROLL; k++) {
            uint chunk = item_index(round, k);
            uint row = min(divide_small(chunk, chunks_per_row()), src_rows() - 1);
            entries[k] = rows.at[row];
            starts[k] = int(chunk - row * chunks_per_row()) * 16; // past the row for a surplus chunk
        }
        uvec4 data[MAX_UNROLL];
        [[unroll]] for (uint k = 0; k < UNROLL; k++) {
            starts[k] -= int((src.x + entries[k].x) & 15);
            if (max(starts[k], 0) < int(entries[k].y >> 16))
                data[k] = load(advance(src, int(entries[k].x) + starts[k]), 16);
        }
        // The tile keeps each byte's place within its word, so whole words move.
        [[unroll]] for (uint k = 0; k < UNROLL; k++) {
            int word = (int((entries[k].y & 0xffff) + (src.x & 3)) + starts[k]) >> 2;
            [[unroll]] for (int i = 0; i < 4; i++) {
                if (uint(starts[k] + 4 * i + 3) < (entries[k].y >> 16) + 3) cache[word + i] = data[k][i];
            }
        }
    }
}

void cache_factors(Pairs offsets) {
    for (uint i = gl_LocalInvocationID.x; i < factor_count(); i += GROUP) {
        uvec4 factors = load_factors(places[0].factors + ivec2(offsets.at[i]));
        if (!IN_DOUBLE) factors.y = factors.z;
        [[unroll]] for (uint word = 0; word < FACTOR_WORDS; word++)
            cache[4 * cached_quads() + i * FACTOR_WORDS + word] = factors[word];
    }
}

// Lanes past a row's end hold stray positions, hence the clamps.
uvec4 cached_words(uint first, uint count) {
    uvec4 words = uvec4(0);
    [[unroll]] for (uint i = 0; i < count; i++) words[i] = cache[min(first, SHARED_WORDS - count) + i];
    return words;
}

uvec4 gather(uint position) {
    uvec4 factors = uvec4(0);
    if (SCALING == BY_ARRAYS) {
        factors = cached_words(4 * cached_quads() + (position >> POSITION_BITS) * FACTOR_WORDS, FACTOR_WORDS);
        if (!IN_DOUBLE) factors = factors.xxyy;
        position &= (1u << POSITION_BITS) - 1;
    }
    uvec4 element = cached_words(position >> 5, (SRC_SIZE + 3) / 4);
    if (SRC_SIZE < 4) element.x >>= position & 31;
    if (SRC_SIZE < 4 && !MOVES_BITS) element.x &= (1u << 8 * SRC_SIZE) - 1;
    return convert(element, factors);
}

// An invocation stays in one column of packs, so its columns' positions stay in registers.
void store_rows(uvec2 dst, uint tile_shift) {
    uint rows_per_pass = divide_small(GROUP, lanes_per_row());
    uint first_row = divide_small(gl_LocalInvocationID.x, lanes_per_row());
    uint lane = gl_LocalInvocationID.x - first_row * lanes_per_row();
    if (first_row >= rows_per_pass) return;

    [[dont_unroll]] for (uint number = lane; number < packs_per_row(); number += lanes_per_row()) {
        uint columns[MAX_PACK];
        int columns_start = -int(PACK);
        [[dont_unroll]] for (uint row = first_row; row < dst_rows(); row += rows_per_pass) {
            uint offset = cache[3 * row], position = cache[3 * row + 1];
            int start = int(number * PACK - (dst.x + offset) / DST_SIZE % PACK);
            int length = int(cache[3 * row + 2]);
            if (max(start, 0) >= length) continue;
            if (start != columns_start) {
                columns_start = start;
                [[unroll]] for (uint e = 0; e < PACK; e++)
                    columns[e] = cache[3 * dst_rows() + PACK + start + e] + tile_shift;
            }
            uvec4 pack = uvec4(0);
            [[unroll]] for (uint e = 0; e < PACK; e++) set_element(pack, DST_SIZE, e, gather(position + columns[e]));
            store_pack(advance(dst, int(offset) + start * dst_step()), pack, -start, length - start);
        }
    }
}

void main() {
    if (group_index() >= pushed.count) return;
    start_place(0, group_index());
    locate(pushed, 1, true, false);

    uint axis_quads = ((pushed.axis_info & 255) + 1) / 2 * 4;
    uint set_quads = cached_quads() + (src_rows() + factor_count() + 1) / 2;
    uint set = places[0].last.x + 2 * places[0].last.y;
    uvec2 tables = advance(pushed.table, 16 * int(axis_quads + set * set_quads));
    uvec2 rows = advance(tables, 16 * int(cached_quads()));
    uvec2 src = advance(pushed.src, places[0].src);

    // The first of the tables is fetched beside the source's rows rather than ahead of them.
    uint quad = gl_LocalInvocationID.x;
    uvec4 early = Quads(tables).at[min(quad, cached_quads() - 1)];
    load_rows(src, Pairs(rows));
    if (quad < cached_quads()) cache_quad(quad, early);
    for (quad += GROUP; quad < cached_quads(); quad += GROUP) cache_quad(quad, Quads(tables).at[quad]);
    if (SCALING == BY_ARRAYS) cache_factors(Pairs(advance(rows, 8 * int(src_rows()))));
    prepare_conversion();
    barrier();
    store_rows(advance(pushed.dst, places[0].dst), 8 * (src.x & 3));
}
