// For formats that pick four or eight elements at a time from a codebook. The planner puts it
// after the axes in the table, with each element as a byte that holds CODEBOOK_ZERO more than its value.

uint entry_of_four(uint index) { return Words(table_tail()).at[index]; }

// The part of the entry that starts at the block's element i.
uvec2 entry_of_eight(uint index, uint i) {
    return PACK == 8 ? Pairs(table_tail()).at[index] : uvec2(entry_of_four(2 * index + i / 4 % 2), 0);
}

// Negates the elements from number i on by the bits of `signs`, which covers their run of eight.
uvec2 with_signs(uvec2 bytes, uint signs, uint i) {
    uvec2 negative = spread_bits(signs >> i % 8);
    return (bytes ^ negative * 255) + negative;
}

// Where seven signs are stored, the eighth makes the number of negative elements even.
uint with_parity(uint signs) { return signs & 127 | uint(bitCount(signs & 127)) << 7; }

// A word holds seven signs for each eight of 32 elements, and then their scale.
uint signs_in_word(uint word, uint i) { return with_parity(word >> i / 8 % 4 * 7); }

// Scales are odd multiples of a step.
float odd_multiple(float step, uint number) { return step * float(2 * number + 1); }

uint nibble_at(uvec2 block, uint offset, uint n) { return byte_at(block, offset + n / 2) >> n % 2 * 4 & 15; }
