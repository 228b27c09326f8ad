"""From layouts to dispatches, as plain data. Nothing here touches a GPU.

A copy is fast when both sides move whole cache lines, and the layouts alone decide how to get
that. Each planner reduces them to the fewest axes, cuts the job into pieces that 32-bit offsets
and a driver's watchdog allow, and picks a kernel. Types become specialization constants and shapes
become parameters, so each pair of types needs only a few pipelines, whatever the shapes.
"""
