// From flat indices to byte offsets. The first axes are in the job. The table holds all of them,
// two uvec4 each: the axis, then the strides of scale and bias. An extent of 0 ends it.

struct Place {
    int dst, src;
    ivec2 factors;
    uvec2 first_two; // the coordinates on axes 0 and 1
    uint marked;     // the coordinate on the marked axis
    uint index, rest;
};

// What the job's mark means.
const uint NO_MARK = 0, MARK_COORDINATE = 1, MARK_RESTARTS_INDEX = 2;

Place places[MAX_UNROLL];

// n / extent for n below 2^31, by the reciprocal from the host (Granlund and Montgomery).
uint divide(uint n, uvec4 axis) {
    uint high, low;
    umulExtended(n, axis.y, high, low);
    return (high + n) >> (findMSB(axis.x - 1) + 1);
}

void walk_axis(Job job, uint count, uint number, uvec4 axis, uint meaning) {
    ivec2 factor_strides = ivec2(0);
    if (SCALING == BY_ARRAYS) factor_strides = ivec2(Quads(job.table).at[2 * number + 1].xy);
    bool marked = number == job.axis_info >> 8;
    [[unroll]] for (uint k = 0; k < count; k++) {
        uint rest = meaning == MARK_RESTARTS_INDEX && marked ? places[k].index : places[k].rest;
        places[k].rest = divide(rest, axis);
        uint coordinate = rest - places[k].rest * axis.x;
        places[k].dst += int(coordinate * axis.z);
        places[k].src += int(coordinate * axis.w);
        places[k].factors += int(coordinate) * factor_strides;
        if (number == 0) places[k].first_two.x = coordinate;
        if (number == 1) places[k].first_two.y = coordinate;
        if (meaning == MARK_COORDINATE && marked) places[k].marked = coordinate;
    }
}

void start_place(uint k, uint index) { places[k] = Place(0, 0, ivec2(0), uvec2(0), 0, index, index); }

// Completes the first `count` places, which start_place has begun.
void locate(Job job, uint count, uint meaning) {
    uint rank = job.axis_info & 255;
    [[unroll]] for (uint number = 0; number < PUSHED_AXES; number++) {
        if (number < rank) walk_axis(job, count, number, job.axes[number], meaning);
    }
    if (rank <= PUSHED_AXES) return;
    // Ends on a loaded value, so that no driver unrolls this rare loop at a cost in registers.
    for (uint number = PUSHED_AXES;; number++) {
        uvec4 axis = Quads(job.table).at[2 * number];
        walk_axis(job, count, number, axis, meaning);
        if (Quads(job.table).at[2 * number + 2].x == 0) break;
    }
}
