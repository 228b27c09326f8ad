// Finds an invocation's packs in a RunsJob: the axes pick a run, and the item's remainder a pack.

#include "common/axes.glsl"
#include "common/convert.glsl"
#include "common/runs.glsl"

uint pack_numbers[MAX_UNROLL];

void locate_runs(bool with_extras, uint restart) {
    [[unroll]] for (uint k = 0; k < UNROLL; k++) {
        uint item = min(item_index(group_index(), k), pushed.total - 1);
        uint run = divide(item, pushed.packs, pushed.packs_reciprocal);
        pack_numbers[k] = item - run * pushed.packs;
        start_place(k, run);
    }
    locate(UNROLL, with_extras, restart);
}

// The run of the k-th item. It is empty for an item past the job's last.
Run run_of(uint k) {
    int count = item_index(group_index(), k) < pushed.total ? pushed.run_length : 0;
    return Run(advance(pushed.dst, places[k].dst), advance(pushed.src, places[k].src), count,
               pushed.dst_step, pushed.src_step, pushed.align_mask);
}
