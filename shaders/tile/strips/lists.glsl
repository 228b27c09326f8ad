// Works out where a tile's rows, columns and lines lie. Each costs divisions, so one invocation
// does it and leaves the answer in shared memory.
//
// An element's position in shared memory is the sum of its column's and its row's.

const uint PER_WORD = SRC_SIZE < 4 ? 4 / SRC_SIZE : 1; // the columns that an invocation loads
const uint UNIT = SRC_SIZE < 4 ? 1 : 4;                // the bytes that a position counts
const uint NO_COLUMN = ~0u;
const uint OFFSET_BIAS = 1u << 31; // makes a row's offset unsigned, which is quicker to add

// From bytes along a line of the destination to a position.
uint in_line(uint dst_bytes) { return dst_bytes / (PACK > 1 ? DST_SIZE : pushed_dst_step()) * (SRC_SIZE / UNIT); }

// A row is read upwards in memory, so it meets a reversed axis from the far end.
uint forwards(uint coordinate, uint extent, uvec4 axis) { return int(axis.w) < 0 ? extent - 1 - coordinate : coordinate; }

// Gives a column's position, or NO_COLUMN in a gap. The first column of each line lists the line.
uint locate_column(Strip strip, uint column) {
    uint byte = column * SRC_SIZE, place = divide_small(byte, pushed_period());
    uint line = place, dst_bytes = 0;
    bool exists = place < pushed_width();
    ivec4 offsets = strip.offsets;
    byte -= place * pushed_period();
    if (strip.pieces != 0) {
        uvec4 axis = axis_at(pushed_rows_end());
        line = 0;
        dst_bytes = forwards(place, pushed_width(), axis) * axis.z;
    } else {
        uint index = strip.across + place;
        offsets += walk(index, pushed_columns_end(), pushed_across_end());
    }
    for (uint number = pushed_columns_end(); number > 0;) {
        uvec4 axis = axis_at(number - 1);
        number -= one(axis);
        uint stride = abs(int(axis.w)), coordinate = divide_small(byte, stride);
        byte -= coordinate * stride;
        exists = exists && coordinate < axis.x;
        coordinate = forwards(coordinate, axis.x, axis);
        if (2 * axis.z <= pushed_core_length() * pushed_dst_step()) { // a line holds it whole too
            dst_bytes += coordinate * axis.z;
        } else {
            line = line * axis.x + coordinate;
            offsets += int(coordinate) * strides_of(number, axis);
        }
    }
    if (!exists || byte != 0) return NO_COLUMN;
    if (dst_bytes == 0) {
        shared_words[line_entry(strip, line)] = offsets.x;
        [[unroll]] for (uint i = 1; i < LINE_WORDS; i++) shared_words[line_entry(strip, line) + i] = offsets[i + 1];
    }
    return line_start(strip, line) * (4 / UNIT) + in_line(dst_bytes);
}

// The columns' positions borrow the lines' memory until take_columns has run.
void list_columns() {
    Strip strip = shared_strip();
    [[dont_unroll]] for (uint column = gl_LocalInvocationID.x; column < pushed_lanes() * PER_WORD; column += GROUP)
        shared_words[strip.data + column] = locate_column(strip, column);
}

// A row's offset counts from the word in which the strip's source starts. A row's place is its
// position, or for narrow elements, its position << 5 | the bits by which it starts into a word.
// Spare entries repeat the last block of PER_WORD rows, so that loading needs no test for them.
void list_rows(uint number) {
    Step step = step_at(number);
    // From the last invocation down, because the first ones are busy with the columns.
    [[dont_unroll]] for (uint slot = GROUP - 1 - gl_LocalInvocationID.x; slot < padded_rows(step.rows); slot += GROUP) {
        Strip strip = shared_strip();
        uint last = step.rows - 1, unit = min(min(slot, last) / PER_WORD * PER_WORD + slot % PER_WORD, last);
        ivec4 core = walk(unit, pushed_across_end(), pushed_rows_end());
        uint down = place_down(step.first_unit + unit, strip.pieces);
        uint position = in_line(core.x) + (down * pushed_core_length() - step.start) * (SRC_SIZE / UNIT);
        uint offset = core.y + walk(down, pushed_rows_end(), pushed_down_end()).y + OFFSET_BIAS;
        if (SRC_SIZE < 4) offset += (pushed.src.x + strip.offsets.y) % 4;
        shared_words[row_offsets(number) + slot] = offset;
        shared_words[row_places(number) + slot] = SRC_SIZE < 4 ? position << 5 | offset % 4 * 8 : position;
    }
}
