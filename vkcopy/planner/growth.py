"""Plans a copy for a range of lengths, so that each one's job is a straight line between two.

All choices are made once: for the longest copy, and for the worst alignment in the range. Tables
cannot be interpolated, so what would need them goes to a kernel that does not.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from typing import NamedTuple

from vkcopy.core.abi.records import AXIS_BYTES, Kernel
from vkcopy.core.layout import Layout
from vkcopy.planner import runs, transposes
from vkcopy.planner.axes import Box, parts, simplified
from vkcopy.planner.conversion import Effects, conversion_of
from vkcopy.planner.copies import is_one_run
from vkcopy.planner.matrices import Matrices, matrices_of, roles_of
from vkcopy.planner.plan import KernelPlan, reciprocal
from vkcopy.planner.tuning import Tuning


class End(NamedTuple):
    """A copy at one end of the range. Its layouts have one shape."""

    dst: Layout
    src: Layout
    phases: tuple[int, int]
    effects: Effects


def plan_ends(tuning: Tuning, first: End, last: End) -> list[KernelPlan] | None:
    """A plan of one dispatch for each end, if one kernel suits both. They share a grid."""
    conversion = conversion_of(last.dst.dtype, last.src.dtype, last.effects)
    boxes = [simplified(each.dst, each.src) for each in (first, last)]
    if _form(first.dst, boxes[0]) != _form(last.dst, boxes[1]):
        return None
    room = max(boxes, key=lambda box: box.size)
    traffic = max(runs.element_traffic(box.axes, conversion) for box in boxes)
    if room.size * traffic > tuning.growing_bytes:
        return None
    if any(len(parts(tuning.limits, box, traffic)) > 1 for box in boxes):
        return None

    roles, other_roles = (roles_of(box, conversion) for box in boxes)
    if all(is_one_run(box, conversion) for box in boxes):
        kernel = "contiguous"
        dispatches = [runs.contiguous(tuning, box, conversion, [0], traffic) for box in boxes]
    elif roles and roles == other_roles:
        kernel, stacks = "tiled", [matrices_of(box, roles) for box in boxes]
        largest = stacks[boxes.index(room)]
        phases = _worst_phases(first, last, stacks, largest)
        dispatches = [
            transposes.transposed(tuning, each, conversion, phases, traffic, largest)
            for each in stacks
        ]
    else:
        kernel, phases = "strided", _worst_phases(first, last, boxes, room)
        dispatches = [
            runs.strided(tuning, box, conversion, phases, traffic, room=room) for box in boxes
        ]
    if dispatches[0].pipeline is not dispatches[1].pipeline or dispatches[0].table:
        return None
    groups = max(each.groups for each in dispatches) + 1  # one run may start within a pack
    return [
        KernelPlan(kernel, box.axes, [each._replace(groups=groups, traffic=room.size * traffic)])
        for box, each in zip(boxes, dispatches)
    ]


def _form(dst: Layout, box: Box) -> tuple[list[bool], bool]:
    """What may be true at one length only, and must agree at both ends: after which of the
    destination's axes a merged axis ends, and whether the first of those is dense."""
    merged_sizes = set(accumulate([axis.extent for axis in box.axes], mul))
    sizes = accumulate([dst.shape[axis] for axis in reversed(dst.axis_order)], mul)
    is_dense = not box.axes or box.axes[0].dst == dst.itemsize
    return [size in merged_sizes for size in sizes], is_dense


def _worst_phases(
    first: End, last: End, sides: Sequence[Box | Matrices], room: Box | Matrices
) -> list[int]:
    """Made-up phases, with which `room` is aligned no better than any length between the ends.

    A planner adds a phase to its offset, and looks only at the lowest bit of that and the strides.
    The ends lie an odd distance apart, so a figure's change has the lowest bit of its slope.
    """
    phases = []
    for side in (0, 1):
        low, high = (end.phases[side] + of.offsets[side] for end, of in zip((first, last), sides))
        bits = high | (high - low)
        for a, b in zip(sides[0].axes, sides[1].axes):
            bits |= b[1 + side] - a[1 + side]
        phases.append(bits - room.offsets[side])
    return phases


class Parameters:
    """The push constants after the operands' addresses, for any length between two ends.

    Taken as one long integer they are a straight line, as each field is, but for the reciprocal of
    the extent that grows. That needs signed fields to keep their signs, as strides in a range do.
    """

    def __init__(self, kernel: Kernel, first: bytes, last: bytes, distance: int) -> None:
        self.nbytes, self.shift = len(first), 0
        low, high = bytearray(first), bytearray(last)
        for axis in range(kernel.axes):
            at = kernel.axes_start + axis * AXIS_BYTES
            (least,), (most,) = (struct.unpack_from("<I", each, at) for each in (first, last))
            if least != most:
                self.extent, self.extent_slope = least, (most - least) // distance
                self.shift = 8 * (at + 4)
                low[at + 4 : at + 8] = high[at + 4 : at + 8] = bytes(4)
        self.base = int.from_bytes(low, "little")
        self.slope, rest = divmod(int.from_bytes(high, "little") - self.base, distance)
        assert not rest

    def at(self, position: int) -> bytes:
        value = self.base + self.slope * position
        if self.shift:
            value += reciprocal(self.extent + self.extent_slope * position) << self.shift
        return value.to_bytes(self.nbytes, "little")
