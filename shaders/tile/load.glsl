// Brings a tile's source rows, tables and factors into shared memory.

// An invocation's chunks: offset in the source, and byte in the tile | bytes left in the row << 16.
ivec2 chunks[MAX_UNROLL];
uvec4 data[MAX_UNROLL];

void find_chunks(uint set) {
    Pairs rows = Pairs(advance(tables_of(set), 16 * int(table_quads())));
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uint row = min(divide_small(item_index(0, k), pushed.chunks_reciprocal, RECIPROCAL_BITS), src_rows() - 1);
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
        if (!WIDE_FACTORS) factors.y = factors.z;
        [[unroll]] for (uint word = 0; word < FACTOR_WORDS; word++)
            TABLE(4 * table_quads() + i * FACTOR_WORDS + word) = factors[word];
    }
}
