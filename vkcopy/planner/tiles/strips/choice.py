"""Stage 4: the cheapest tile. This is the costly stage, so it sees only a sketch, and is cached."""

from collections.abc import Iterator
from functools import lru_cache
from math import gcd, prod

from vkcopy.core.abi.strips import Sharing
from vkcopy.core.arithmetic import ceil_div
from vkcopy.planner.tiles.strips.roles import Roles, possible_roles
from vkcopy.planner.tiles.strips.sides import Sides
from vkcopy.planner.tiles.strips.tile import Budget, Tile, tile_of
from vkcopy.planner.tiles.strips.walk import BANKS
from vkcopy.planner.tiles.tuning import StripTuning


def candidates(
    tuning: StripTuning, budget: Budget, sides: Sides
) -> Iterator[tuple[Roles, int, Tile]]:
    for roles in possible_roles(sides, budget.shared_bytes // budget.src_size):
        previous = None
        for target in tuning.row_targets:
            tile = tile_of(budget, sides, roles, target)
            if not tile:
                break
            if tile != previous:
                yield roles, target, tile
            previous = tile


@lru_cache(maxsize=4096)
def choose(tuning: StripTuning, budget: Budget, sketch: Sides) -> tuple[Roles, int]:
    """The roles, and the length to aim at for rows."""
    roles, target, _ = min(
        candidates(tuning, budget, sketch),
        key=lambda each: cost(tuning, budget, sketch, each[0], each[2]),
    )
    return roles, target


def cost(tuning: StripTuning, budget: Budget, sides: Sides, roles: Roles, tile: Tile) -> float:
    """What the whole copy spends besides moving its elements, in bytes of traffic."""
    strips = tile.tiles_across * prod([sides.extents[number] for number in roles.batch])
    tiles = strips * ceil_div(tile.units, tile.height)
    rows = strips * tile.units * tile.core_rows
    elements = prod(sides.extents)
    alone = tile.sharing is Sharing.BY_ELEMENTS
    stores = elements if alone else elements * budget.src_size // 4
    return (
        tiles * (tuning.tile_cost + tile.lines * tuning.line_cost)
        + rows * tuning.row_cost
        + alone * elements * tuning.element_cost
        + stores * (_lanes_a_bank(budget, roles, tile) - 1) * tuning.conflict_cost
    )


def _lanes_a_bank(budget: Budget, roles: Roles, tile: Tile) -> int:
    """How many neighbouring invocations meet in one bank of shared memory.

    A pitch can part those that write different lines, but not those that go along a split axis.
    """
    if not roles.splits or tile.period > budget.lane_bytes:
        return 1
    words_apart = budget.lane_bytes // tile.period * tile.core_length * budget.src_size // 4
    return min(gcd(words_apart or 1, BANKS), tile.lanes)
