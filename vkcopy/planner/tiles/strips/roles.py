"""Stage 2: the ways to deal the axes out among the parts of a tile."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from vkcopy.planner.tiles.strips.sides import Sides


class Roles(NamedTuple):
    """Each axis has one role. The first two are in the source's order, the rest in the other."""

    columns: tuple[int, ...]  # whole in each row
    across: tuple[int, ...]  # a row goes on along these, taken as one flat axis
    rows: tuple[int, ...]  # whole in each line, and not among the columns
    down: tuple[int, ...]  # a line goes on along these, taken as one flat axis
    batch: tuple[int, ...]
    order: tuple[int, ...]  # all of those in turn, which is how the shader takes them
    line_core: int  # how many of the first axes are whole in each line
    splits: bool  # rows too go on along the first axis down, and there is no axis across


def possible_roles(sides: Sides, most_elements: int) -> Iterator[Roles]:
    """One for each number of axes that a row, and that a line, holds whole."""
    for row_core in range(len(sides.row_axes) + 1):
        columns = sides.row_axes[:row_core]
        for line_core in range(sides.line_rank + 1):
            core = {*columns, *range(line_core)}
            if prod([sides.extents[number] for number in core]) > most_elements:
                break
            if line_core == sides.line_rank or line_core not in columns:  # else one more is free
                yield _roles_around(sides, columns, line_core)


def _roles_around(sides: Sides, columns: tuple[int, ...], line_core: int) -> Roles:
    rows = tuple([number for number in range(line_core) if number not in columns])
    free = [number for number in range(line_core, len(sides.extents)) if number not in columns]
    for_down = list(range(line_core, sides.line_rank))
    for_across = _flat_continuation(sides, len(columns))
    splits = bool(for_down) and for_across[:1] == for_down[:1]

    # Both sides may want an axis further on, so the one whose run is shorter picks next.
    across: list[int] = []
    down: list[int] = []
    row_length = prod([sides.extents[number] for number in columns])
    line_length = prod(sides.extents[:line_core])
    while True:
        row_can_grow = not splits and bool(for_across) and for_across[0] in free
        line_can_grow = bool(for_down) and for_down[0] in free
        if row_can_grow and (row_length < line_length or not line_can_grow):
            across.append(number := for_across.pop(0))
            row_length *= sides.extents[number]
        elif line_can_grow:
            down.append(number := for_down.pop(0))
            line_length *= sides.extents[number]
        else:
            parts = columns, tuple(across), rows, tuple(down), tuple(free)
            return Roles(*parts, sum(parts, ()), line_core, splits)
        free.remove(number)


def _flat_continuation(sides: Sides, first: int) -> list[int]:
    """The row's axes from this one on, as far as the source walks them as one."""
    end = first + 1
    while end < len(sides.row_axes) and sides.gapless[end]:
        end += 1
    return list(sides.row_axes[first:end])
