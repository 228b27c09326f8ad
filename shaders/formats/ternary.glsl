// tq1_0 and tq2_0: 256 elements of -1, 0 or 1, and after their codes a float16 scale.
//
// tq2_0 has two bits a code. A byte of tq1_0 is a fraction of 256 whose first five digits in base 3
// are codes. 32 bytes hold the first 160 elements, 16 bytes the next 80, and 4 bytes the last 16.

const uint SCALE_AT = BLOCK_BYTES - 2;

// For tq1_0's four elements from number i on: their first byte, and which digit they are.
uvec2 byte_and_digit(uint i) {
    return i < 160 ? uvec2(i % 32, i / 32) : i < 240 ? uvec2(32 + i % 16, i / 16 - 10) : uvec2(48, i / 4 % 4);
}

uint power_of_three(uint n) { return n == 4 ? 81 : 0x1b090301u >> 8 * n & 255; }

const uint EVEN_BYTES = 0x00ff00ffu;

#ifdef DECODER

// Multiplying by three moves the next digit out of the fraction. Each byte gets 16 bits for that.
uint four_digits(uint word, uint digit) {
    uvec2 moved = ((uvec2(word, word >> 8) & EVEN_BYTES) * power_of_three(digit) & EVEN_BYTES) * 3;
    return moved.x >> 8 & EVEN_BYTES | moved.y & ~EVEN_BYTES;
}

Codes read_codes(uvec2 block, uint i) {
    if (FORMAT == TQ2_0) return scaled(crumbs(block, 0, i), 1.0, half_at(block, SCALE_AT));
    // Eight elements are one digit of eight bytes, or at the end two digits of the same four.
    uvec2 place = byte_and_digit(i);
    bool at_end = PACK == 8 && i >= 240;
    uvec2 words = block_bytes(block, at_end ? 44 : place.x, PACK);
    uvec2 codes = uvec2(four_digits(at_end ? words.y : words.x, place.y), four_digits(words.y, place.y + uint(at_end)));
    return scaled(codes, 1.0, half_at(block, SCALE_AT));
}

#else

// The lanes add up each byte as a number below 243. Then each turns one word into fractions.
void put_digits() {
    uint first = own_block() * PITCH;
    [[unroll]] for (uint i = 0; i < 16; i += 4) {
        uvec2 place = byte_and_digit(16 * lane() + i);
        atomicAdd(staged[first + place.x / 4], code_bytes(i) * power_of_three(4 - place.y));
    }
    barrier();
    if (lane() >= SCALE_AT / 4) return;
    uvec4 fractions = ((uvec4(staged[first + lane()]) >> uvec4(0, 8, 16, 24) & 255) * 256 + 242) / 243;
    staged[first + lane()] = fractions.x | fractions.y << 8 | fractions.z << 16 | fractions.w << 24;
}

bool encode_block() {
    float scale = largest_in_block(magnitude()), inverse = scale == 0.0 ? 0.0 : quotient_of(1.0, scale);
    EACH_VALUE(i) {
        precise float position = values[i] * inverse;
        codes[i] = position >= 0.5 ? 2.0 : position <= -0.5 ? 0.0 : 1.0;
    }
    if (FORMAT == TQ2_0) put_crumbs(0, 0);
    else put_digits();
    return is_finite(put_half(SCALE_AT, scale)) && values_in_reach();
}

#endif
