// Reads the indices of a gather or a scatter.

// Negative indices wrap. One that is out of range stays so.
uvec2 wrapped_index(uint type, uvec2 indices, uint position, uvec2 extent) {
    uint size = type & 255;
    uvec2 index = extend_integer(type, load(advance(indices, int(position * size)), size).xy);
    return kind_of(type) == SIGNED && index.y >= SIGN ? add64(index, extent) : index;
}
