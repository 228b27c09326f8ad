// One group's share of a strided copy. Axis 0 counts the packs of a run; the rest pick the run.
// args: run length, destination step, source step, alignment mask.

#include "axes.glsl"
#include "convert.glsl"
#include "runs.glsl"
#include "indices.glsl"

// OPTION is the mode | the type of the indices << 8. A reshape lists each side's axes in turn.
// On the indexed side, the marked axis is walked by the indices at aux[0]. A scatter has the marks
// of duplicates.comp at aux[1]. After the axes, the table holds the indexed axis's extent and
// stride and the address of the status word, 64 bits each.
const uint MODE = OPTION & 255, INDEX_TYPE = OPTION >> 8;
const uint PLAIN = 0, GATHER = 1, SCATTER = 2, RESHAPE = 3;
const bool INDEXED = MODE == GATHER || MODE == SCATTER;

// Gives each place's offset along the indexed axis, and whether to skip it.
void find_rows(Job job, out uvec2 offsets[MAX_UNROLL], out bool skipped[MAX_UNROLL]) {
    uint tail = 2 * (job.axis_info & 255) + 1;
    uvec4 axis = Quads(job.table).at[tail];
    bool all_valid = true;
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uvec2 index = wrapped_index(INDEX_TYPE, job.aux[0], places[k].marked, axis.xy);
        bool valid = less64(index, axis.xy), repeated = MODE == SCATTER && Words(job.aux[1]).at[places[k].marked] != 0;
        offsets[k] = multiply32(index.x, axis.z);
        offsets[k].y += index.x * axis.w + index.y * axis.z;
        skipped[k] = !valid || repeated;
        all_valid = all_valid && valid;
    }
    if (!all_valid) report(Quads(job.table).at[tail + 1].xy, BAD_INDEX);
}

void copy_strided(Job job, uint group) {
    [[unroll]] for (uint k = 0; k < UNROLL; k++) start_place(k, min(item_index(group, k), job.count - 1));
    locate(job, UNROLL, INDEXED ? MARK_COORDINATE : MODE == RESHAPE ? MARK_RESTARTS_INDEX : NO_MARK);

    uvec2 rows[MAX_UNROLL];
    bool skipped[MAX_UNROLL];
    if (INDEXED) find_rows(job, rows, skipped);

    Pending packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        Run run = Run(advance(job.dst, places[k].dst), advance(job.src, places[k].src),
                      int(job.args.x), int(job.args.y), int(job.args.z), job.args.w);
        if (MODE == GATHER) run.src = add64(run.src, rows[k]);
        if (MODE == SCATTER) run.dst = add64(run.dst, rows[k]);
        if (item_index(group, k) >= job.count || (INDEXED && skipped[k])) run.count = 0;
        packs[k] = begin_pack(run, places[k].first_two.x);
    }

    prepare_conversion();
    ivec2 factor_steps = SCALING == BY_ARRAYS ? ivec2(Quads(job.table).at[1].zw) : ivec2(0);
    [[unroll]] for (uint k = 0; k < UNROLL; k++) finish_pack(packs[k], places[k].factors, factor_steps);
}
