// Converts a tile's lines, and writes them to the destination in aligned packs.
//
// Writing part of a sector is slow. So each line's part of a tile is moved back to a boundary in
// the destination, by the line's phase. It then starts in the tail that was carried over, or in a
// group's first tile, in the halo. Every element is written by exactly one invocation.
//
// Short lines would be mostly ends. Where they follow each other in the destination, a tile goes
// out as one run instead, in which a pack may take the end of one line and the start of the next.

const uint PACK_WORDS = (PACK * SRC_SIZE + 3) / 4;

// An invocation writes the same pack of several lines.
uint first_line, lines_a_pass;
int own_element;

void take_packs() {
    lines_a_pass = divide_small(GROUP, pushed_packs_reciprocal(), RECIPROCAL_BITS);
    first_line = divide_small(gl_LocalInvocationID.x, pushed_packs_reciprocal(), RECIPROCAL_BITS);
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

// A pack that runs past its line's end after `own` elements, completed from the next line.
uvec4 continued(uvec4 pack, uint line, int own) {
    uvec4 next = shared_pack(line + 1, -own, SRC_SIZE < 4);
    [[unroll]] for (int i = 0; i < PACK_WORDS; i++)
        pack[i] = bitfieldInsert(next[i], pack[i], 0, 8 * clamp(own * int(SRC_SIZE) - 4 * i, 0, 4));
    return pack;
}

// An item is a line, or a pack of the one run. `first` counts from the start of either.
void store_packs(int element, uint count, bool in_one_run) {
    int rows = int(pushed.rows), length = in_one_run ? rows * int(count) : rows;
    uint items = in_one_run ? (length + 2 * PACK - 2) / PACK : count, spacing = in_one_run ? GROUP : lines_a_pass;
    uint rows_reciprocal = 0;
    if (in_one_run) rows_reciprocal = ~0u / pushed.rows + 1;
    [[dont_unroll]] for (uint item = in_one_run ? gl_LocalInvocationID.x : first_line; item < items; item += spacing) {
        uint line = in_one_run ? 0 : item, fraction;
        int offset = int(shared_words[line_list() + line]);
        int phase = int((pushed.dst.x + offset) / DST_SIZE & boundary() - 1);
        int first = element - phase, in_line = own_element - phase;
        if (in_one_run) {
            first = int(item * PACK) - phase;
            umulExtended(max(first, 0), rows_reciprocal, line, fraction);
            in_line = first - int(line) * rows;
        }
        uvec4 pack = shared_pack(line, in_line, SRC_SIZE < 4);
        if (in_one_run && in_line + int(PACK) > rows && line + 1 < count) pack = continued(pack, line, rows - in_line);
        pack = converted(pack);
        uvec2 address = advance(pushed.dst, offset + first * int(DST_SIZE));
        if (first >= 0 && first + int(PACK) <= length) store(address, PACK * DST_SIZE, pack);
        else if (first > -int(PACK) && first < length) store_pack(address, pack, -first, length - first);
    }
}

void store_lines(Tile tile, bool starts_in_halo) {
    int element = tile.top + own_element;
    uint count = min(lines(), pushed.columns - min(tile.column, pushed.columns));
    if (!as_one_run() && (element >= line_reach() || (starts_in_halo && own_element < halo()))) return;
#ifdef WITH_CASTS
    // One loop serves all cases, as each copy of a conversion takes long to compile.
    store_packs(element, count, as_one_run());
#else
    if (!has_odd_lines() && element + PACK <= pushed.rows) {
        uvec2 base = advance(pushed.dst, element * int(DST_SIZE));
        [[dont_unroll]] for (uint line = first_line; line < count; line += lines_a_pass)
            store(advance(base, int(shared_words[line_list() + line])), PACK * DST_SIZE, shared_pack(line, own_element, false));
    } else if (as_one_run()) {
        store_packs(element, count, true);
    } else {
        store_packs(element, count, false);
    }
#endif
}
