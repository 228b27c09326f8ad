// Brings a tile's rows into registers, and from there into the lines in shared memory.
//
// An invocation takes one word of narrow elements, or one wider element, from each of UNROLL
// neighbouring rows. An odd row may start within a word, so that word may lie in two.

uint lane, first_row;
uvec4 loaded[MAX_UNROLL];

void take_rows() {
    uint sharer = divide_small(gl_LocalInvocationID.x, pushed_lanes_reciprocal(), RECIPROCAL_BITS);
    lane = gl_LocalInvocationID.x - sharer * pushed_lanes();
    first_row = sharer * UNROLL;
}

uint own_column(Tile tile) { return tile.column + lane * PER_WORD; }
uint own_start() { return line_start(lane * PER_WORD) + first_row * SRC_SIZE / 4; }
uvec4 own_offsets(uint step, uint quad) { return shared_quad((row_list(step) + first_row) / 4 + quad); }

bool has_rows(Tile tile) {
    return first_row < pushed_height() && tile.top + first_row < pushed.rows && own_column(tile) < pushed.columns;
}

void fetch_odd_rows(uvec2 base, uint step, uint spare_bytes) {
    [[unroll]] for (uint quad = 0; quad < UNROLL / 4; quad++) {
        uvec4 offsets = own_offsets(step, quad);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uvec2 first = advance(base, int(offsets[i]));
            Words words = Words(uvec2(first.x & ~3u, first.y));
            loaded[4 * quad + i].x = words.at[0];
            // The next word is read only if it holds a wanted byte, so it lies in the allocation.
            if (first.x % 4 > spare_bytes) loaded[4 * quad + i].y = words.at[1];
        }
    }
}

void fetch_rows(Tile tile, uint step) {
    if (!has_rows(tile)) return;
    uvec2 base = advance(pushed.src, tile.offsets.y + int(own_column(tile) * SRC_SIZE));
    if (has_odd_rows()) {
        fetch_odd_rows(base, step, (PER_WORD - min(pushed.columns - own_column(tile), PER_WORD)) * SRC_SIZE);
        return;
    }
    [[unroll]] for (uint quad = 0; quad < UNROLL / 4; quad++) {
        uvec4 offsets = own_offsets(step, quad);
        [[unroll]] for (uint i = 0; i < 4; i++) loaded[4 * quad + i] = load(advance(base, int(offsets[i])), PER_WORD * SRC_SIZE);
    }
}

void share_rows(Tile tile, uint step) {
    if (!has_rows(tile)) return;
    if (has_odd_rows()) {
        [[unroll]] for (uint quad = 0; quad < UNROLL / 4; quad++) {
            uvec4 leads = (own_offsets(step, quad) + pushed.src.x + tile.offsets.y) % 4;
            [[unroll]] for (uint i = 0; i < 4; i++) loaded[4 * quad + i].x = funnel(loaded[4 * quad + i].x, loaded[4 * quad + i].y, leads[i]);
        }
    }
    uint start = own_start();
    [[unroll]] for (uint quad = 0; quad < UNROLL / 4; quad++) {
        uvec4 words = uvec4(loaded[4 * quad].x, loaded[4 * quad + 1].x, loaded[4 * quad + 2].x, loaded[4 * quad + 3].x);
        if (SRC_SIZE < 4) words = turned(words);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (SRC_SIZE < 4) shared_words[start + i % PER_WORD * pitch() + quad * SRC_SIZE + i / PER_WORD] = words[i];
            [[unroll]] for (uint word = 0; word < SRC_SIZE / 4; word++)
                shared_words[start + (4 * quad + i) * (SRC_SIZE / 4) + word] = loaded[4 * quad + i][word];
        }
    }
}

// Moves the end of each line to just before its start. An invocation moves what it put there
// itself and is about to overwrite, so this needs no barrier.
void carry_tails() {
    uint height = pushed_height();
    if (first_row >= height || first_row + UNROLL + HALO <= height) return;
    [[unroll]] for (uint e = 0; e < PER_WORD; e++) {
        uint start = own_start() + e * pitch();
        [[unroll]] for (uint word = 0; word < UNROLL * SRC_SIZE / 4; word++) {
            if (HALO >= UNROLL || first_row + word * 4 / SRC_SIZE + HALO >= height)
                shared_words[start + word - height * SRC_SIZE / 4] = shared_words[start + word];
        }
    }
}
