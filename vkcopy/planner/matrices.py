"""Sees a transpose as a stack of matrices, for transposes.py and squares.py to cut into tiles.

Memory is fast only in long runs. Where the source is dense along some axes and the destination
along others, each side's axes count as one flat axis:

            across: the source's dense axes -->
          +-----------------------+      A *row* is a run of the source. A column, which is a run
    down: |                       |      of the destination, is called a *line* once it is turned.
      |   |                       |
      v   |                       |      The destination's dense axes go down, and all other axes
          |                       |      pick a matrix.
          +-----------------------+
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from vkcopy.core.abi.common import SECTOR_BYTES, Scaling
from vkcopy.core.arithmetic import common_alignment
from vkcopy.planner.axes import Axis, Box, Offsets, moved
from vkcopy.planner.conversion import Conversion
from vkcopy.planner.plan import Dispatch, Pipeline, encode_axes, encode_table, reciprocal
from vkcopy.planner.tuning import Tuning


class Matrices(NamedTuple):
    """A copy's axes by their roles, each role's fastest first. The source runs forwards across."""

    axes: list[Axis]  # across, down, and those that pick a matrix
    across_end: int
    down_end: int
    columns: int
    rows: int
    size: int  # in elements
    offsets: Offsets

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.size // (self.rows * self.columns)

    def line_alignment(self, dst_phase: int) -> int:
        others = self.axes[: self.across_end] + self.axes[self.down_end :]
        start = dst_phase + self.offsets[0]
        return common_alignment(start, [axis.dst for axis in others], SECTOR_BYTES)

    def row_alignment(self, src_phase: int) -> int:
        others = self.axes[self.across_end :]
        return common_alignment(src_phase + self.offsets[1], [axis.src for axis in others], 16)

    def dispatch(self, pipeline: Pipeline, groups: int, job: tuple, traffic: int) -> Dispatch:
        kernel = pipeline.kernel
        parameters = kernel.parameters(job, encode_axes(self.axes[: kernel.axes]))
        table = encode_table(self.axes) if len(self.axes) > kernel.axes else b""
        return Dispatch(pipeline, groups, self.offsets, parameters, table, traffic)


class Roles(NamedTuple):
    """Axes by their numbers in a box."""

    across: list[int]
    down: list[int]


def roles_of(box: Box, conversion: Conversion) -> Roles | None:
    """None unless each side is dense along an axis of its own."""
    axes, dst_run, src_run = box.axes, conversion.dst_size, conversion.src_size
    if conversion.scaling is Scaling.BY_ARRAYS or len(axes) < 2 or axes[0].dst != dst_run:
        return None
    free = {abs(axis.src): number for number, axis in enumerate(axes) if number}
    across: list[int] = []
    down = [0]
    dst_run *= axes[0].extent
    while True:
        wider, longer = free.get(src_run), len(down)
        can_widen = wider is not None and wider not in down
        can_lengthen = longer < len(axes) and axes[longer].dst == dst_run and longer not in across
        # Both sides may want the same axis, so the one whose run is shorter picks first.
        if can_lengthen and across and (dst_run <= src_run or not can_widen):
            down.append(longer)
            dst_run *= axes[longer].extent
        elif can_widen and wider is not None:
            across.append(wider)
            src_run *= axes[wider].extent
        else:
            return Roles(across, down) if across else None


def matrices_of(box: Box, roles: Roles) -> Matrices:
    axes, offsets = list(box.axes), box.offsets
    for number in roles.across:
        if (axis := axes[number]).src < 0:  # only the order of the lines changes
            offsets = moved(offsets, axis, axis.extent - 1)
            axes[number] = axis.resized(axis.extent, -1)
    across, down = [axes[n] for n in roles.across], [axes[n] for n in roles.down]
    others = [axis for n, axis in enumerate(axes) if n >= len(down) and n not in roles.across]
    columns, rows = prod([a.extent for a in across]), prod([a.extent for a in down])
    ends = len(across), len(across) + len(down)
    return Matrices(across + down + others, *ends, columns, rows, box.size, offsets)


def is_across_first(tuning: Tuning, of: Matrices, conversion: Conversion) -> bool:
    """Neighbours that share a sector should run together, so the shorter way comes first."""
    bias = tuning.transposes.across_bias if of.across_end > 1 else 1
    return of.columns * conversion.src_size < bias * of.rows * conversion.dst_size


def numbering(
    across: int, down: int, count: int, across_first: bool
) -> tuple[int, int, int, int, int]:
    """A job's fields from `total` to `far_reciprocal`, for matrices of so many tiles each way."""
    near, far = (across, down) if across_first else (down, across)
    return near * far * count, near, reciprocal(near), far, reciprocal(far)
