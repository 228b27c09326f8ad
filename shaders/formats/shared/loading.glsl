// Element i of a dense run of floats that starts at a multiple of 16 bytes. With a constant i,
// neighbouring elements share one load.
float float_at(uvec2 start, uint type, uint i) {
    uint size = type_size(type), per_load = 16 / size;
    return uintBitsToFloat(widen(type, get_element(Quads(start).at[i / per_load], size, i % per_load).x));
}
