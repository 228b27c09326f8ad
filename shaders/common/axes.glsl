// From flat indices to byte offsets, by dividing by one extent after another, fastest axis first.
//
// An axis is a uvec4: its extent, that extent's reciprocal, and the strides of dst and src. The
// job holds the first PUSHED_AXES of them. The table, which encode_table in planner/plan.py
// writes, starts with a uvec4 that is the kernel's own. Then each axis has two: the axis again,
// and the strides of two more operands. An extent of 0 ends the table.

struct Place {
    int dst, src;
    ivec2 extras;    // the offsets of the two more operands
    uvec2 first_two; // the coordinates on axes 0 and 1
    uint index, rest;
};

const uint NO_RESTART = ~0u;

Place places[MAX_UNROLL];

uvec4 table_head() { return Quads(pushed.table).at[0]; }
uvec4 table_axis(uint number) { return Quads(pushed.table).at[2 * number + 1]; }

// The address of what a kernel keeps after the axes in its table.
uvec2 table_tail() { return advance(pushed.table, int(32 * (pushed.rank + 1))); }

void walk_axis(uint count, uint number, uvec4 axis, bool with_extras, uint restart) {
    ivec2 extra_strides = ivec2(0);
    if (with_extras) extra_strides = ivec2(Quads(pushed.table).at[2 * number + 2].xy);
    [[unroll]] for (uint k = 0; k < count; k++) {
        uint rest = restart != NO_RESTART && number == restart ? places[k].index : places[k].rest;
        places[k].rest = divide(rest, axis.x, axis.y);
        uint coordinate = rest - places[k].rest * axis.x;
        places[k].dst += int(coordinate * axis.z);
        places[k].src += int(coordinate * axis.w);
        places[k].extras += int(coordinate) * extra_strides;
        if (number == 0) places[k].first_two.x = coordinate;
        if (number == 1) places[k].first_two.y = coordinate;
    }
}

void start_place(uint k, uint index) { places[k] = Place(0, 0, ivec2(0), uvec2(0), index, index); }

// Completes the first `count` places, which start_place has begun. At axis number `restart` the
// division begins again from the whole index, as the two sides of a reshape need.
void locate(uint count, bool with_extras, uint restart) {
    [[unroll]] for (uint number = 0; number < PUSHED_AXES; number++) {
        if (number < pushed.rank) walk_axis(count, number, pushed.axes[number], with_extras, restart);
    }
    if (pushed.rank <= PUSHED_AXES) return;
    // Ends on a loaded value, so that no driver unrolls this rare loop at a cost in registers.
    for (uint number = PUSHED_AXES;; number++) {
        walk_axis(count, number, table_axis(number), with_extras, restart);
        if (table_axis(number + 1).x == 0) break;
    }
}
