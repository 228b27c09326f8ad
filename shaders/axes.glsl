// From flat indices to byte offsets. The first axes are in the job. The table holds all of them,
// two uvec4 each: the axis, then the strides of scale and bias.

struct Place {
    int dst, src;
    ivec2 factors;
    uint inner;   // the coordinate on axis 0
    uvec2 marked; // the coordinates on the two marked axes
    uvec2 last;   // whether those are their axes' last
    uint index, rest;
};

Place places[MAX_UNROLL];

// n / extent for n below 2^31, by the reciprocal from the host (Granlund and Montgomery).
uint divide(uint n, uvec4 axis) {
    uint high, low;
    umulExtended(n, axis.y, high, low);
    return (high + n) >> (findMSB(axis.x - 1) + 1);
}

// The includer says which of the job's extras it reads, so that the rest costs nothing.
void walk_axis(Job job, uint count, uint number, uvec4 axis, bool marks, bool restarts) {
    ivec2 factor_strides = ivec2(0);
    if (SCALING == BY_ARRAYS) factor_strides = ivec2(Quads(job.table).at[2 * number + 1].xy);
    [[unroll]] for (uint k = 0; k < count; k++) {
        uint rest = restarts && number == job.axis_info >> 24 ? places[k].index : places[k].rest;
        places[k].rest = divide(rest, axis);
        uint coordinate = rest - places[k].rest * axis.x;
        places[k].dst += int(coordinate * axis.z);
        places[k].src += int(coordinate * axis.w);
        places[k].factors += int(coordinate) * factor_strides;
        if (number == 0) places[k].inner = coordinate;
        [[unroll]] for (int mark = 0; mark < 2; mark++) {
            if (marks && number == bitfieldExtract(job.axis_info, 8 + 8 * mark, 8)) {
                places[k].marked[mark] = coordinate;
                places[k].last[mark] = uint(coordinate == axis.x - 1);
            }
        }
    }
}

void start_place(uint k, uint index) {
    places[k] = Place(0, 0, ivec2(0), 0, uvec2(0), uvec2(0), index, index);
}

// Completes the first `count` places, which start_place has begun.
void locate(Job job, uint count, bool marks, bool restarts) {
    uint rank = job.axis_info & 255;
    [[unroll]] for (uint number = 0; number < PUSHED_AXES; number++) {
        if (number < rank) walk_axis(job, count, number, job.axes[number], marks, restarts);
    }
    // Two axes a turn, so that their loads overlap. The host pads the table.
    [[dont_unroll]] for (uint number = PUSHED_AXES; number < rank; number += 2) {
        uvec4 axis = Quads(job.table).at[2 * number], next = Quads(job.table).at[2 * number + 2];
        walk_axis(job, count, number, axis, marks, restarts);
        walk_axis(job, count, number + 1, next, marks, restarts);
    }
}
