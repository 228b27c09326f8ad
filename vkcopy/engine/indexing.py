"""Describes which axes a gather or scatter indexes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vkcopy.core.abi.common import Bounds
from vkcopy.core.layout import Shape, common_shape
from vkcopy.core.slicing import out_of_bounds


class Indexing(NamedTuple):
    order: Shape  # the table's axes: those that arrays index, those that counters do, the rest
    position: int = 0  # where the indices' axes go among the rest
    bounds: Bounds = Bounds.RAISE
    checked: bool = False  # every index is known to be in bounds
    # A counter is an index that equals a coordinate of the indices. This has the axis of each.
    counted: Shape = ()


def index_shape(arrays: Sequence[Shape], table: Shape, how: Indexing) -> Shape:
    """What the index arrays and counters broadcast to. `table` has its axes in `how.order`."""
    if len(arrays) == 1 and not how.counted:
        return arrays[0]
    counted = [1] * len(arrays[0]) if how.counted else []
    for extent, axis in zip(table[len(arrays) :], how.counted):
        counted[axis] = extent
    try:
        return common_shape(*arrays, tuple(counted))
    except ValueError:
        shapes = " ".join(map(str, [*arrays, tuple(counted)] if counted else arrays))
        raise IndexError(
            f"shape mismatch: indexing arrays could not be broadcast together with shapes {shapes}"
        ) from None


def check_bounds(indices: np.ndarray, extent: int, axis: int) -> None:
    if not indices.size:
        return
    few = indices.ravel().tolist() if indices.size <= 64 else None  # quicker than two reductions
    for index in (min(few), max(few)) if few else (int(indices.min()), int(indices.max())):
        if not -extent <= index < extent:
            raise out_of_bounds(index, axis, extent)
