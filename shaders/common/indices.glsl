// Reads indices, and brings them within their axis.

// The quotient in xy and the remainder in zw. Long division is slow, but only huge values need it.
uvec4 divide64(uvec2 n, uvec2 d) {
    if ((n.y | d.y) == 0) return uvec4(n.x / d.x, 0, n.x % d.x, 0);
    uvec2 rest = uvec2(0);
    for (uint bit = opaque_zero(); bit < 64; bit++) {
        rest = shift_left64(rest, 1) | uvec2(n.y >> 31, 0);
        n = shift_left64(n, 1);
        if (less64(rest, d)) continue;
        rest = add64(rest, negate64(d));
        n.x |= 1;
    }
    return uvec4(n, rest);
}

uvec2 multiply_low64(uvec2 a, uvec2 b) { return multiply32(a.x, b.x) + uvec2(0, a.x * b.y + a.y * b.x); }

uvec2 load_index(uint type, uvec2 address) { return extend_integer(type, load(address, type_size(type)).xy); }

bool is_negative(uint type, uvec2 index) { return type_kind(type) == SIGNED && index.y >= SIGN; }

// A negative index counts from the end.
uvec2 from_start(uint type, uvec2 index, uvec2 extent) { return is_negative(type, index) ? add64(index, extent) : index; }

// An index that is to be skipped comes back outside the axis.
uvec2 bounded(uint type, uvec2 index, uvec2 extent, uint bounds) {
    if (less64(index, extent) || bounds == DROP) return index;
    if (bounds == RAISE) return from_start(type, index, extent);
    bool negative = is_negative(type, index);
    uvec2 last = add64(extent, uvec2(~0u));
    if (bounds == CLIP) return negative ? uvec2(0) : last;
    uvec2 rest = divide64(negative ? ~index : index, extent).zw;
    return negative ? add64(last, negate64(rest)) : rest;
}
