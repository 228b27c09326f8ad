// Gathers a tile's destination rows from shared memory, and stores them.

uvec4 element_at(uint position) {
    return shared_element(4 * RESERVED_WORDS / UNIT + (SCALING == BY_ARRAYS ? position & 0xffff : position));
}

uvec4 factors_at(uint position) {
    uvec4 factors = uvec4(0);
    if (SCALING != BY_ARRAYS) return factors;
    [[unroll]] for (uint i = 0; i < FACTOR_WORDS; i++) factors[i] = TABLE((position >> 17) * 2 + i);
    return WIDE_FACTORS ? factors : factors.xxyy;
}

uint column_slot(uint column) { return 4 * dst_rows() + column / PACK * column_pitch() + column % PACK; }

struct Row {
    int offset;
    uint position;
    uint begin, end; // the columns that this tile writes
    uint head;       // the first column at which a pack is aligned
    uint reach;      // its last pack may go on into the next row of the same run, up to here
};

// Writing part of a sector is slow. So where rows are misaligned, the tiles along axis 0 overlap,
// and hand each row over to the next at a sector's start. `neighbours` says on which sides.
Row row_of(uvec2 dst, uint number, uint neighbours) {
    const uint SECTOR = 32 / DST_SIZE;
    Row row = Row(int(TABLE(4 * number)), TABLE(4 * number + 1), 0, TABLE(4 * number + 2), 0, TABLE(4 * number + 3) / 2);
    uint to_sector = -(dst.x + row.offset) / DST_SIZE;
    row.head = to_sector % PACK;
    if (TABLE(4 * number + 3) % 2 != 0 && row.head <= row.reach) row.begin = row.head;
    if ((neighbours & 1) != 0) row.begin = to_sector % SECTOR;
    if ((neighbours & 2) != 0)
        row.reach = row.end = min(row.end, columns_to_next_tile() + (to_sector - columns_to_next_tile()) % SECTOR);
    return row;
}

// An invocation stays in one column of packs, so its columns' positions stay in registers.
uint positions[MAX_PACK];
uint known_start;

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
        uvec4 factors = ONE_FACTOR_A_ROW != 0 ? row_factors : factors_at(position);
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
    uint rows_per_pass = divide_small(GROUP, pushed.lanes_reciprocal, RECIPROCAL_BITS);
    uint row = divide_small(gl_LocalInvocationID.x, pushed.lanes_reciprocal, RECIPROCAL_BITS);
    uint column = (gl_LocalInvocationID.x - row * lanes_per_row()) * PACK;
    return (row < rows_per_pass ? row : 1023) | rows_per_pass << 10 | column << 20;
}

void store_packs(uvec2 dst, uint shift, uint neighbours, uint lane) {
    uint first = lane >> 20;
    // Kept from the last tile, these would hold their registers while the next one loads.
    known_start = ~0u;
    [[unroll]] for (uint e = 0; e < PACK; e++) positions[e] = 0;
    for (uint number = lane & 1023; number < dst_rows(); number += lane >> 10 & 1023) {
        Row row = row_of(dst, number, neighbours);
        uint start = first + row.head;
        if (start < row.begin || start >= row.end || start + PACK > row.reach) continue;
        uvec4 pack = gather_pack(row.position + shift, start);
        store(advance(dst, row.offset + int(start) * dst_step()), PACK * DST_SIZE, pack);
    }
}

// The elements at either end of a run that fill no pack. PACK invocations share a row.
void store_edges(uvec2 dst, uint shift, uint neighbours) {
    for (uint number = gl_LocalInvocationID.x / PACK; number < dst_rows(); number += GROUP / PACK) {
        Row row = row_of(dst, number, neighbours);
        uint leading = row.begin == 0 ? min(row.head, row.end) : 0;
        uint tail = row.reach - (row.reach - min(row.head, row.reach)) % PACK;
        uint count = leading + row.end - min(tail, row.end);
        for (uint i = gl_LocalInvocationID.x % PACK; i < count; i = i < PACK ? i + PACK : count) {
            uint column = i < leading ? i : tail + i - leading;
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
