"""Plans for shaders/squares.comp, which transposes the matrices of matrices.py in registers.

An invocation takes a *square* with one pack's elements each way. Its loads and stores are whole
sectors only together with its neighbours', so those form a *patch*. A group's patches are a tile:

     0  1  2  3  4  5  6  7 | 32 33 ..      Invocations 0 to 31 read runs of 128 bytes,
     8  9 10 11 12 13 14 15 | 40 41 ..      and write runs of 64.
    16 17 18 19 20 21 22 23 | 48 49 ..
    24 25 26 27 28 29 30 31 | 56 57 ..      Where a matrix is narrow, so are its patches and tiles.
"""

from collections.abc import Sequence

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.core.abi.transpose import PATCH_SQUARES, SQUARES, SquaresJob
from vkcopy.core.arithmetic import ceil_div, next_power_of_two
from vkcopy.planner.conversion import Conversion, pipeline_for
from vkcopy.planner.matrices import Matrices, is_across_first, numbering
from vkcopy.planner.plan import Dispatch
from vkcopy.planner.tuning import Tuning


def suits(tuning: Tuning, of: Matrices, conversion: Conversion, phases: Sequence[int]) -> bool:
    """Whether a large copy consists of aligned squares, and its lines start at sectors."""
    own, side, size = tuning.transposes, conversion.widest_pack, conversion.src_size
    return (
        conversion.moves_bits
        and of.size * size >= own.large_bytes
        and of.columns * size >= own.least_row_bytes
        and of.columns * of.rows * size >= own.least_matrix_bytes
        and of.axes[0].extent % side == of.axes[of.across_end].extent % side == 0
        and of.row_alignment(phases[1]) == side * size
        and of.line_alignment(phases[0]) == SECTOR_BYTES
    )


def in_squares(tuning: Tuning, of: Matrices, conversion: Conversion, traffic: int) -> Dispatch:
    """`traffic` is that of one element."""
    own, side = tuning.transposes, conversion.widest_pack
    group_size = own.byte_squares_a_tile if conversion.src_size == 1 else own.squares_a_tile
    group_size = min(group_size, tuning.limits.group_size)
    pipeline = pipeline_for(tuning, SQUARES, conversion, side, group_size=group_size)
    axes, rows, columns = of.axes.copy(), of.rows // side, of.columns // side
    for first in (0, of.across_end):
        axes[first] = axes[first].resized(axes[first].extent // side, side)

    widest = next_power_of_two(columns)
    patch_width = min(own.patch_width, widest)
    patches_down = 2 if rows > PATCH_SQUARES // patch_width else 1
    width = min(patch_width * group_size // PATCH_SQUARES // patches_down, widest)
    across, down = ceil_div(columns, width), ceil_div(rows, group_size // width)
    across_first = is_across_first(tuning, of, conversion)
    job = SquaresJob(
        rows,
        columns,
        *numbering(across, down, of.count, across_first),
        of.axes[of.across_end].src,
        of.axes[0].dst,
        patch_width.bit_length() - 1,
        (width // patch_width).bit_length() - 1,
        across_first,
        of.across_end,
        of.down_end,
        len(axes),
    )
    return of._replace(axes=axes).dispatch(pipeline, job.total, job, of.size * traffic)
