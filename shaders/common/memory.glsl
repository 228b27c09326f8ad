// Loads and stores by device address. Nothing here is checked: the host proves the bounds.
// A pack is up to 16 bytes of neighbouring elements, in the low end of a uvec4.

const uint DST_SIZE = type_size(DST_TYPE), SRC_SIZE = type_size(SRC_TYPE);

// An invocation's k-th item: neighbouring invocations take neighbouring items.
uint item_index(uint group, uint k) { return (group * UNROLL + k) * GROUP + gl_LocalInvocationID.x; }

#define POINTERS(Reader, Writer, type, size) \
    layout(buffer_reference, std430, buffer_reference_align = size) readonly buffer Reader { type at[]; }; \
    layout(buffer_reference, std430, buffer_reference_align = size) buffer Writer { type at[]; };

POINTERS(Words, WritableWords, uint, 4)
POINTERS(Pairs, WritablePairs, uvec2, 8)
POINTERS(Quads, WritableQuads, uvec4, 16)

uvec2 add64(uvec2 a, uvec2 b) {
#ifdef NATIVE_TYPES
    return unpackUint2x32(packUint2x32(a) + packUint2x32(b));
#else
    uint carry;
    uint low = uaddCarry(a.x, b.x, carry);
    return uvec2(low, a.y + b.y + carry);
#endif
}

uvec2 advance(uvec2 address, int bytes) { return add64(address, uvec2(bytes, bytes >> 31)); }

#ifdef NARROW_STORAGE
POINTERS(Bytes, WritableBytes, uint8_t, 1)
POINTERS(Shorts, WritableShorts, uint16_t, 2)

uint load_narrow(uvec2 address, uint size) {
    return size == 1 ? uint(Bytes(address).at[0]) : uint(Shorts(address).at[0]);
}

void store_narrow(uvec2 address, uint size, uint value) {
    if (size == 1) WritableBytes(address).at[0] = uint8_t(value);
    else WritableShorts(address).at[0] = uint16_t(value);
}
#else
uint load_narrow(uvec2 address, uint size) {
    uint word = Words(uvec2(address.x & ~3u, address.y)).at[0];
    return bitfieldExtract(word, int(address.x % 4 * 8), int(size * 8));
}

// Another invocation may be writing the rest of the word, so only these bits may change.
void store_narrow(uvec2 address, uint size, uint value) {
    WritableWords word = WritableWords(uvec2(address.x & ~3u, address.y));
    uint shift = address.x % 4 * 8, mask = (1u << size * 8) - 1;
    atomicAnd(word.at[0], ~(mask << shift));
    atomicOr(word.at[0], (value & mask) << shift);
}
#endif

uvec4 load(uvec2 address, uint size) {
    if (size < 4) return uvec4(load_narrow(address, size), 0, 0, 0);
    if (size == 4) return uvec4(Words(address).at[0], 0, 0, 0);
    if (size == 8) return uvec4(Pairs(address).at[0], 0, 0);
    return Quads(address).at[0];
}

void store(uvec2 address, uint size, uvec4 value) {
    if (size < 4) store_narrow(address, size, value.x);
    else if (size == 4) WritableWords(address).at[0] = value.x;
    else if (size == 8) WritablePairs(address).at[0] = value.xy;
    else WritableQuads(address).at[0] = value;
}

// Indexing by a variable would move the vector to memory.
uint pick_word(uvec4 pack, uint word) {
    return word < 2 ? (word == 0 ? pack.x : pack.y) : (word == 2 ? pack.z : pack.w);
}

uvec4 get_element(uvec4 pack, uint size, uint e) {
    if (size == 16) return pack;
    if (size == 8) return uvec4(e == 0 ? pack.xy : pack.zw, 0, 0);
    return uvec4(bitfieldExtract(pick_word(pack, e * size / 4), int(e * size % 4 * 8), int(size * 8)), 0, 0, 0);
}

void set_element(inout uvec4 pack, uint size, uint e, uvec4 value) {
    uint word = e * size / 4;
    if (size == 16) pack = value;
    else if (size == 8) pack = e == 0 ? uvec4(value.xy, pack.zw) : uvec4(pack.xy, value.xy);
    else if (e * size % 4 == 0) pack[word] = value.x; // later elements overwrite its high bits
    else pack[word] = bitfieldInsert(pack[word], value.x, int(e * size % 4 * 8), int(size * 8));
}

// As set_element, for an `e` that is not constant.
uvec4 with_element(uvec4 pack, uint size, uint e, uvec2 value) {
    if (size == 8) return e == 0 ? uvec4(value, pack.zw) : uvec4(pack.xy, value);
    uint word = e * size / 4;
    uint changed = bitfieldInsert(pick_word(pack, word), value.x, int(e * size % 4 * 8), int(size * 8));
    return mix(pack, uvec4(changed), equal(uvec4(0, 1, 2, 3), uvec4(word)));
}

// The word that starts `bytes` (0 to 3) into `low` and goes on in `high`.
uint funnel(uint low, uint high, uint bytes) {
#ifdef NATIVE_TYPES
    return uint(packUint2x32(uvec2(low, high)) >> (8 * bytes));
#else
    return (low >> (8 * bytes)) | ((high << 1) << (31 - 8 * bytes));
#endif
}

// Stores the elements in [first, end) of a word that the range covers only in part.
void store_edge_word(uvec2 address, uvec4 pack, int word, int first, int end) {
    uint value = pick_word(pack, word);
    uvec2 start = uvec2(address.x + 4 * word, address.y);
    [[unroll]] for (int byte = 0; byte < 4; byte += int(DST_SIZE)) {
        if (4 * word + byte >= first && 4 * word + byte < end)
            store(uvec2(start.x + byte, start.y), DST_SIZE, uvec4(value >> (8 * byte)));
    }
}

// Stores elements [first, end) of a pack at its aligned address, and no other byte.
void store_pack(uvec2 address, uvec4 pack, int first, int end) {
    const int BYTES = int(PACK * DST_SIZE);
    if (PACK == 1 || (first <= 0 && end >= int(PACK))) {
        store(address, BYTES, pack);
        return;
    }
    first = max(first, 0) * int(DST_SIZE);
    end = min(end, int(PACK)) * int(DST_SIZE);
    [[unroll]] for (int word = 0; word < BYTES / 4; word++) {
        if (4 * word >= first && 4 * word + 4 <= end)
            store(uvec2(address.x + 4 * word, address.y), 4, uvec4(pack[word]));
    }
    if (DST_SIZE < 4) {
        if ((first & 3) != 0) store_edge_word(address, pack, first >> 2, first, end);
        if ((end & 3) != 0) store_edge_word(address, pack, end >> 2, first, end);
    }
}

// Leaves a Fault in the operation's own status word, which the host reads when the work has run.
void report(uvec2 status, uint fault) { WritableWords(status).at[0] = fault; }
