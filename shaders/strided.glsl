// One group's share of a strided copy. Axis 0 counts the packs of a run; the rest pick the run.
// args: run length, destination step, source step, alignment mask.

#include "axes.glsl"
#include "convert.glsl"
#include "runs.glsl"

// Values of OPTION. An indexed side adds an offset from the array at aux[0], 8 bytes an entry,
// for the coordinate on the first marked axis. A reshape lists the axes of each side in turn.
const uint PLAIN = 0, GATHER = 1, SCATTER = 2, RESHAPE = 3;
const bool INDEXED = OPTION == GATHER || OPTION == SCATTER;
const uint SKIPPED_ROW = 0xffffffffu;

void copy_strided(Job job, uint group) {
    [[unroll]] for (uint k = 0; k < UNROLL; k++) start_place(k, min(item_index(group, k), job.count - 1));
    locate(job, UNROLL, INDEXED, OPTION == RESHAPE);

    uvec2 rows[MAX_UNROLL];
    if (INDEXED) {
        [[unroll]] for (uint k = 0; k < UNROLL; k++) rows[k] = Pairs(job.aux[0]).at[places[k].marked.x];
    }

    Pending packs[MAX_UNROLL];
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        Run run = Run(advance(job.dst, places[k].dst), advance(job.src, places[k].src),
                      int(job.args.x), int(job.args.y), int(job.args.z), job.args.w);
        if (OPTION == GATHER) run.src = add64(run.src, rows[k] ^ uvec2(0, SIGN));
        if (OPTION == SCATTER) run.dst = add64(run.dst, rows[k] ^ uvec2(0, SIGN));
        if (item_index(group, k) >= job.count || (INDEXED && rows[k].y == SKIPPED_ROW)) run.count = 0;
        packs[k] = begin_pack(run, places[k].inner);
    }

    prepare_conversion();
    ivec2 factor_steps = SCALING == BY_ARRAYS ? ivec2(Quads(job.table).at[1].zw) : ivec2(0);
    [[unroll]] for (uint k = 0; k < UNROLL; k++) finish_pack(packs[k], places[k].factors, factor_steps);
}
