"""Stage 1: which axes each side can move as one run of memory."""

from collections.abc import Sequence
from typing import NamedTuple

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.planner.axes import Axis

LONGEST_EXTENT = 4096  # past this, no choice depends on an extent
CACHE_LINE_BYTES = 128


class Sides(NamedTuple):
    """Axes are named by their number, in the destination's order."""

    extents: tuple[int, ...]
    line_rank: int  # how many of the first axes advance by one constant step in the destination
    row_axes: tuple[int, ...]  # the source's fastest, as far as their gaps waste no sector
    row_steps: tuple[int, ...]  # their strides in the source, without sign
    gapless: tuple[bool, ...]  # whether each of them starts just where the one before ends
    stepped: bool  # whether a line's elements have gaps between them
    forwards: bool  # whether the first axis runs upwards in the source
    # Of these only the lowest set bit matters. Each ends with the first element's address.
    dst_strides: tuple[int, ...]
    src_strides: tuple[int, ...]


def sides_of(
    axes: Sequence[Axis], dst_size: int, src_size: int, dst_start: int, src_start: int
) -> Sides:
    extents, dst_strides, src_strides, _, _ = zip(*axes)

    line_rank, following, has_factors = 0, dst_strides[0], False
    for extent, dst, _, scale, bias in axes:
        if dst != following or (has_factors and (scale or bias)):
            break  # the shader follows arrays of factors along only one axis of a line
        has_factors = has_factors or bool(scale or bias)
        line_rank += 1
        following *= extent

    row_axes, row_steps, gapless = [], [], []
    span = following = src_size
    wide_gaps = False
    for step, number in sorted(zip(map(abs, src_strides), range(len(axes)))):
        if not step:
            continue
        if not span <= step <= span + SECTOR_BYTES:
            break
        # A word that starts in a wide gap might be read from a block that holds nothing wanted.
        wide_gaps = wide_gaps or step - span >= 16
        if wide_gaps and step % 4:
            break
        row_axes.append(number)
        row_steps.append(step)
        gapless.append(step == following)
        following = step * extents[number]
        span += following - step

    fields = (
        extents,
        line_rank,
        tuple(row_axes),
        tuple(row_steps),
        tuple(gapless),
        dst_strides[0] != dst_size,
        src_strides[0] > 0,
        (*dst_strides, dst_start),
        (*src_strides, src_start),
    )
    return tuple.__new__(Sides, fields)


def _rounded_length(length: int) -> int:
    """One of four sizes in each octave, no smaller, and as far divisible by 2 and 4."""
    if length <= 16:
        return length
    grain = 1 << (length - 1).bit_length() - 3
    return length + -length % grain + (0, 1, 2, 1)[length % 4]


def _alignment_class(stride: int) -> int:
    if stride % SECTOR_BYTES:
        return 1
    return SECTOR_BYTES if stride % CACHE_LINE_BYTES else CACHE_LINE_BYTES


_LENGTHS = [_rounded_length(length) for length in range(LONGEST_EXTENT)]
_ALIGNMENTS = [_alignment_class(stride) for stride in range(CACHE_LINE_BYTES)]


def sketch_of(sides: Sides) -> Sides:
    """Sides with rounded figures, which many shapes share. A tile that fits these fits those."""
    extents, line_rank, row_axes, row_steps, gapless, stepped, forwards, dst, src = sides
    fields = (
        tuple([_LENGTHS[n] if n < LONGEST_EXTENT else LONGEST_EXTENT for n in extents]),
        line_rank,
        row_axes,
        tuple([_LENGTHS[n] if n < LONGEST_EXTENT else LONGEST_EXTENT for n in row_steps]),
        gapless,
        stepped,
        forwards,
        tuple([_ALIGNMENTS[stride % CACHE_LINE_BYTES] for stride in dst]),
        tuple([_ALIGNMENTS[stride % CACHE_LINE_BYTES] for stride in src]),
    )
    return tuple.__new__(Sides, fields)
