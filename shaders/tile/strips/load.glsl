// Brings a tile's rows into registers, and from there into the lines in shared memory.
//
// An invocation keeps the same columns for the whole strip: one word of narrow elements, or one
// wider element. It takes them from UNROLL neighbouring rows.

const uint MAX_LOADS = 16, MAX_PER_WORD = 4;
const uint IDLE = 1u << 20;

uint columns[MAX_PER_WORD]; // their positions
uint first_row;             // or IDLE
uvec2 source;               // its address in a row whose listed offset is 0
uvec4 loaded[MAX_LOADS];    // a narrow row may start anywhere, so its word may lie in two

void take_columns() {
    Strip strip = shared_strip();
    uint sharer = divide_small(gl_LocalInvocationID.x, pushed_lanes());
    uint lane = gl_LocalInvocationID.x - sharer * pushed_lanes();
    first_row = IDLE;
    [[unroll]] for (uint e = 0; e < PER_WORD; e++) {
        columns[e] = shared_words[strip.data + lane * PER_WORD + e];
        if (columns[e] != NO_COLUMN) first_row = sharer * UNROLL;
    }
    source = advance(pushed.src, strip.offsets.y);
    source.x &= ~3u;
    source = add64(advance(source, int(lane * PER_WORD * SRC_SIZE)), uvec2(-OFFSET_BIAS, ~0u));
}

void fetch_rows(uint number) {
    if (first_row >= step_at(number).rows) return;
    uint spare_bytes = 0; // of the word, after its last column
    [[unroll]] for (uint e = 0; e < PER_WORD; e++) spare_bytes = columns[e] == NO_COLUMN ? spare_bytes + SRC_SIZE : 0;

    uint list = (row_offsets(number) + first_row) / 4;
    [[unroll]] for (uint quad = 0; quad < (UNROLL + 3) / 4; quad++) {
        uvec4 offsets = shared_quad(list + quad);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uvec2 address = add64(source, uvec2(SRC_SIZE < 4 ? offsets[i] & ~3u : offsets[i], 0));
            loaded[4 * quad + i] = load(address, PER_WORD * SRC_SIZE);
            // The next word is read only if it holds a wanted byte, so it lies in the allocation.
            if (SRC_SIZE < 4 && offsets[i] % 4 > spare_bytes) loaded[4 * quad + i].y = Words(address).at[1];
        }
    }
}

// In each block of PER_WORD words, afterwards word e holds element e of each.
void transpose(inout uvec4 words) {
    const uint EVEN = 0x00ff00ffu, LOW = 0xffffu;
    if (SRC_SIZE == 2) {
        words = uvec4(words.xz & LOW | words.yw << 16, words.xz >> 16 | words.yw & ~LOW).xzyw;
        return;
    }
    uvec2 evens = words.xz & EVEN | words.yw << 8 & ~EVEN, odds = words.xz >> 8 & EVEN | words.yw & ~EVEN;
    uvec2 first = uvec2(evens.x, odds.x), second = uvec2(evens.y, odds.y);
    words = uvec4(first & LOW | second << 16, first >> 16 | second & ~LOW);
}

// Takes the words of four rows, and those rows' positions.
void share_narrow_rows(uvec4 words, uvec4 positions, uint sharing) {
    if (sharing == BY_WORDS) {
        [[unroll]] for (uint i = 0; i < 4; i++) shared_words[(columns[0] + positions[i]) / 4] = words[i];
        return;
    }
    if (sharing == BY_TRANSPOSING) transpose(words);
    [[unroll]] for (uint e = 0; e < PER_WORD; e++) {
        if (columns[e] == NO_COLUMN) continue;
        if (sharing == BY_TRANSPOSING) {
            [[unroll]] for (uint i = 0; i < 4; i += PER_WORD) shared_words[(columns[e] + positions[i]) / 4] = words[i + e];
        } else {
            [[unroll]] for (uint i = 0; i < 4; i++) share_narrow(columns[e] + positions[i], words[i] >> 8 * SRC_SIZE * e);
        }
    }
}

void share_quads(uint list, uint sharing) {
    [[unroll]] for (uint quad = 0; quad < (UNROLL + 3) / 4; quad++) {
        uvec4 places = shared_quad(list + quad), words = uvec4(0);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uvec4 value = loaded[4 * quad + i];
            words[i] = funnel(value.x, value.y, places[i] >> 3 & 3);
            [[unroll]] for (uint word = 0; word < SRC_SIZE / 4; word++) shared_words[columns[0] + places[i] + word] = value[word];
        }
        if (SRC_SIZE < 4) share_narrow_rows(words, places >> 5, sharing);
    }
}

// Each call names its way, so that the choice is made once and not for each word.
void share_rows(uint number) {
    if (first_row >= step_at(number).rows) return;
    uint list = (row_places(number) + first_row) / 4;
    if (SRC_SIZE >= 4 || pushed_sharing() == BY_WORDS) share_quads(list, BY_WORDS);
    else if (pushed_sharing() == BY_TRANSPOSING) share_quads(list, BY_TRANSPOSING);
    else share_quads(list, BY_ELEMENTS);
}
