// What every encoder uses. A block has LANES sub-blocks, and an invocation holds one of them in
// `values`. A family's `encode_block()` runs in all lanes at once, and puts the block's bits
// together with the functions here. It returns whether the block is sound.

const uint LANES = BLOCK_LENGTH / SUB_LENGTH, BLOCKS_PER_GROUP = GROUP / LANES;
const uint BLOCK_WORDS = (BLOCK_BYTES + 3) / 4;
// Pitches are odd, to spread the blocks over the banks.
const uint PITCH = BLOCK_WORDS | 1, RUN_PITCH = 17;

// The group's blocks before they are stored, and before that its values on their way in.
shared uint staged[LOADS_TOGETHER != 0 ? GROUP * RUN_PITCH : BLOCKS_PER_GROUP * PITCH];

// Entries past SUB_LENGTH are never touched and cost nothing.
float values[32];
float weights[32]; // how much each value's error counts; with WEIGHTED, at first its importance
float codes[32];   // whole numbers
uint encoded[9];   // a block of one lane is put together in registers
float row_variance; // the mean square of the whole row, for the formats whose table row asks for it

#define EACH_VALUE(i) [[unroll]] for (uint i = 0; i < SUB_LENGTH; i++)

uint lane() { return gl_LocalInvocationID.x % LANES; }
uint own_block() { return gl_LocalInvocationID.x / LANES; }

// The block starts as zeros, and these add to it. No value may cross a word's end.
void put_bits(uint bit, uint value) {
    if (LANES == 1) encoded[bit / 32] |= value << bit % 32;
    else atomicOr(staged[own_block() * PITCH + bit / 32], value << bit % 32);
}

// After a barrier, what all lanes have put there.
uint staged_byte(uint byte) { return staged[own_block() * PITCH + byte / 4] >> byte % 4 * 8 & 255; }

// Returns the value as it is stored. The zeros keep a driver from fusing the rounding with the
// arithmetic before it, and from dropping it because the result is widened again.
float put_half(uint byte, float value) {
    uint bits = narrow(FLOAT16, floatBitsToUint(value) ^ opaque_zero(), false) ^ opaque_zero();
    if (lane() == 0) put_bits(8 * byte, bits);
    return uintBitsToFloat(widen(FLOAT16, bits));
}

// Four codes from number i on, a byte each.
uint code_bytes(uint i) {
    return uint(codes[i]) | uint(codes[i + 1]) << 8 | uint(codes[i + 2]) << 16 | uint(codes[i + 3]) << 24;
}

// Of `count` codes from `first` on, puts the `bits` bits that start at `from` into as many bytes,
// at `shift`. The offset is a multiple of 4.
void put_fields(uint offset, uint shift, uint from, uint bits, uint first, uint count) {
    [[unroll]] for (uint i = 0; i < count; i += 4)
        put_bits(8 * (offset + i), (code_bytes(first + i) >> from & ((1u << bits) - 1) * EACH_BYTE) << shift);
}

// These two are the inverses of `crumbs` and `single_bits` in reading.glsl.
void put_crumbs(uint offset, uint from) {
    uint i = lane() * SUB_LENGTH;
    put_fields(offset + i / 128 * 32 + i % 32, i / 32 % 4 * 2, from, 2, 0, SUB_LENGTH);
}

void put_single_bits(uint offset, uint from) {
    uint i = lane() * SUB_LENGTH;
    put_fields(offset + i % 32, i / 32, from, 1, 0, SUB_LENGTH);
}

// The largest magnitude. A NaN is larger than all others.
float magnitude() {
    uint largest = 0;
    EACH_VALUE(i) largest = max(largest, floatBitsToUint(values[i]) << 1);
    return uintBitsToFloat(largest >> 1);
}

// No format with a float16 scale reaches 2^29. A search could overflow there, and hide that.
bool values_in_reach() { return magnitude() < 536870912.0; }

float first_largest() {
    float largest = 0.0;
    EACH_VALUE(i) largest = abs(values[i]) > abs(largest) ? values[i] : largest;
    return largest;
}

shared float of_lanes[GROUP];

// Of one value from each of the block's lanes, the first with the largest magnitude, or +0.
float largest_in_block(float own) {
    of_lanes[gl_LocalInvocationID.x] = own;
    barrier();
    float largest = 0.0;
    [[unroll]] for (uint other = 0; other < LANES; other++) {
        float value = of_lanes[own_block() * LANES + other];
        largest = abs(value) > abs(largest) ? value : largest;
    }
    barrier();
    return largest;
}
