// Converts a tile's lines, and writes them to the destination in aligned packs.
//
// Writing part of a sector is slow. So each line's part of a tile is moved back to a boundary in
// the destination, by the line's phase. It then starts in the tail that was carried over, or in a
// group's first tile, in the halo. Every element is written by exactly one invocation.

const uint PACK_WORDS = (PACK * SRC_SIZE + 3) / 4;

// An invocation writes the same pack of several lines.
uint first_line, lines_a_pass;
int own_element;

void take_packs() {
    uint reciprocal = small_reciprocal(pushed_packs());
    lines_a_pass = divide_small(GROUP, reciprocal);
    first_line = divide_small(gl_LocalInvocationID.x, reciprocal);
    own_element = int((gl_LocalInvocationID.x - first_line * pushed_packs()) * PACK);
    if (first_line >= lines_a_pass) first_line = lines();
}

// The pack that starts at an element of a line. With `may_shift`, that may lie within a word.
uvec4 shared_pack(uint line, int element, bool may_shift) {
    uvec4 pack = uvec4(0);
    int byte = element * int(SRC_SIZE);
    uint first = line_start(line) + (byte >> 2), low = shared_words[first];
    [[unroll]] for (uint i = 0; i < PACK_WORDS; i++) {
        uint high = may_shift || i + 1 < PACK_WORDS ? shared_words[first + i + 1] : 0;
        pack[i] = may_shift ? funnel(low, high, byte & 3) : low;
        low = high;
    }
    return pack;
}

uvec4 converted(uvec4 pack) {
    uvec4 result = pack;
#ifdef WITH_CASTS
    needs_exact = false;
    [[unroll]] for (uint e = 0; e < PACK; e++) set_element(result, DST_SIZE, e, convert(get_element(pack, SRC_SIZE, e), uvec4(0)));
#endif
#ifdef WITH_SCALING
    for (uint e = 0; needs_exact && e < exact_count(); e++)
        result = with_element(result, DST_SIZE, e, convert_exactly(get_element(pack, SRC_SIZE, e), uvec4(0)));
#endif
    return result;
}

void store_lines(Tile tile, bool starts_in_halo) {
    int element = tile.top + own_element, rows = int(pushed.rows);
    if (element >= line_reach() || (starts_in_halo && own_element < halo())) return;
    uint count = min(lines(), pushed.columns - min(tile.column, pushed.columns));
    uvec2 base = advance(pushed.dst, element * int(DST_SIZE));

    // Only where bits move, as a second copy of a conversion would take long to compile.
    if (MOVES_BITS && pushed_boundary() == 1 && element + PACK <= rows) {
        [[dont_unroll]] for (uint line = first_line; line < count; line += lines_a_pass)
            store(advance(base, int(shared_words[line_list() + line])), PACK * DST_SIZE, shared_pack(line, own_element, false));
        return;
    }
    [[dont_unroll]] for (uint line = first_line; line < count; line += lines_a_pass) {
        int offset = int(shared_words[line_list() + line]);
        int phase = int((pushed.dst.x + offset) / DST_SIZE & pushed_boundary() - 1), first = element - phase;
        uvec4 pack = converted(shared_pack(line, own_element - phase, SRC_SIZE < 4));
        uvec2 address = advance(base, offset - phase * int(DST_SIZE));
        if (first >= 0 && first + int(PACK) <= rows) store(address, PACK * DST_SIZE, pack);
        else if (first > -int(PACK) && first < rows) store_pack(address, pack, -first, rows - first);
    }
}
