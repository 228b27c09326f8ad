"""The figures behind the planner's rules, for one device. They were measured on an H100."""

from dataclasses import dataclass

from vkcopy.core.limits import Limits
from vkcopy.planner.tiles.tuning import TileTuning


@dataclass(frozen=True, eq=False)
class TransposeTuning:
    """Many small groups hide the waits for memory better than a few large ones."""

    group_size: int = 128
    byte_group_size: int = 256  # a tile of bytes needs more rows for lines of the same length
    loads: int = 8  # that an invocation keeps in flight; a multiple of 4, up to MAX_UNROLL
    wide_loads: int = 4  # the same for elements of more than a word
    spare_words: int = 4  # of shared memory for each invocation, for lists and tails
    # The widths that a tile may have. A small copy takes the first that fits.
    row_bytes: tuple[int, ...] = (128, 64, 256, 192, 96, 48, 32)
    # What it costs to cut a row or a line between tiles, as if that many more bytes were moved.
    row_cut_bytes: int = 18
    line_cut_bytes: int = 7
    odd_line_cut_bytes: int = 24  # where lines may start within a sector
    steps: int = 2  # the tiles that a group takes
    carrying_steps: int = 4  # the same where groups share a halo
    least_groups: int = 1000  # fewer would leave a large GPU idle
    across_bias: int = 10  # favours going across first, where that is along several axes
    least_rows: int = 16  # with fewer, all but small copies go to the tiled kernel
    # From this size, a copy is worth the pipeline that suits it best. That is the tiled kernel's
    # if it has fewer rows or columns than these.
    large_bytes: int = 16 << 20
    least_large_side: int = 48
    least_odd_rows: int = 128  # where lines may start within a sector
    # For the kernel of squares.
    least_row_bytes: int = 48
    least_matrix_bytes: int = 4096  # as a group takes only one matrix
    patch_width: int = 8
    squares_a_tile: int = 256
    byte_squares_a_tile: int = 128


@dataclass(frozen=True, eq=False)
class Tuning:
    """Get one from `for_device`. Every planner takes it first."""

    limits: Limits
    tiles: TileTuning
    transposes: TransposeTuning
    group_size: int
    # The loads that an invocation keeps in flight, in each kernel.
    contiguous_unroll: int = 2  # where a pack's source is short, or a lookup table has to pay off
    strided_unroll: int = 2
    element_unroll: int = 4  # in a gather or scatter of single elements; its shader allows 4
    interleave_unroll: int = 8
    remap_unroll: int = 4
    remap_byte_unroll: int = 8  # of packs that are one word
    remap_rounds: int = 2  # of that many packs, which share the work of locating their elements
    # Kernels that load element by element take at most this many, so that neighbours share lines.
    gathered_pack: int = 8
    # Below this size, the cost of a call outweighs any choice of kernel.
    small_copy_bytes: int = 128 << 10
    # Up to this traffic, a slower kernel costs a new length less than planning the best one.
    growing_bytes: int = 512 << 20
    # In a large job, runs of this many elements go one at a time unless they fill whole packs:
    # where the destination's runs adjoin, and where they have gaps between them.
    short_run: int = 8
    short_lone_run: int = 32
    # Runs this long start their packs on a sector. In shorter ones the idle lanes would cost more.
    sector_run_bytes: int = 1024
    # A small join of this many inputs is one dispatch, and inputs narrower than this interleave.
    least_batched_inputs: int = 3
    narrow_input_bytes: int = 128
    batched_input_bytes: int = 16 << 20
    batched_transpose_bytes: int = 256 << 10  # this much is served from the cache
    # A scatter compares this many indices itself, and spares the passes that drop repeats.
    compared_indices: int = 64
    lightly_compared_indices: int = 8  # more than this want many small groups
    comparing_group_size: int = 64
    comparisons: int = 1 << 23
    # A scatter becomes a gather if the table has at most this many rows for each index: where rows
    # are short, and where they have `long_row_bytes`.
    sparsest_short_rows: float = 4
    sparsest_long_rows: float = 1.25
    long_row_bytes: int = 256
    # Random writes stay in the cache within a window of this size. Each window costs a pass.
    cached_bytes: int = 16 << 20
    most_windows: int = 8

    @classmethod
    def for_device(cls, limits: Limits) -> "Tuning":
        return cls(limits, TileTuning(), TransposeTuning(), min(256, limits.group_size))
