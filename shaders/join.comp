#version 460
#extension GL_GOOGLE_include_directive : require

// Many strided copies in one dispatch. The table starts with each group's job and its number
// within that job. A job holds offsets in place of addresses, and the number of its input in
// the list of addresses at `src`.

#include "common.glsl"
#include "memory.glsl"
#include "strided.glsl"

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer StoredJob { Job job; };

void main() {
    if (group_index() >= pushed.count) return;
    uvec2 entry = Pairs(pushed.table).at[group_index()];
    Job job = StoredJob(advance(pushed.table, int(entry.x))).job;
    job.dst = add64(job.dst, pushed.dst);
    job.src = add64(job.src, Pairs(pushed.src).at[job.aux[0].x]);
    job.table = add64(job.table, pushed.table);
    copy_strided(job, entry.y);
}
