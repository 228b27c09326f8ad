"""Plans for gather and scatter: shaders/strided.comp, after duplicates.comp for a scatter."""

import struct

import numpy as np

from vkcopy import dtypes
from vkcopy.layout import Layout, make_layout
from vkcopy.limits import Limits
from vkcopy.planner import runs, tuning
from vkcopy.planner.axes import Box, axes_of, pieces, simplified
from vkcopy.planner.plan import (
    Conversion,
    Dispatch,
    Plan,
    conversion_of,
    encode_parameters,
    shape_of,
)
from vkcopy.planner.runs import Mode

INDEX_TRAFFIC = 4 * tuning.SECTOR_BYTES


def max_indices(limits: Limits) -> int:
    return limits.submit_bytes // INDEX_TRAFFIC


def hash_slots(count: int, extent: int) -> int:
    """The size of the table that finds duplicates among `count` indices."""
    return 1 << max(1, (min(2 * count, extent) - 1).bit_length())


def plan_duplicates(limits: Limits, indices: Layout, extent: int) -> Plan:
    conversion = Conversion(4, dtypes.CODES[indices.dtype])
    pipeline = conversion.pipeline("duplicates", limits, 1, 1, variant="all")
    count = indices.size
    parameters = encode_parameters(
        count, [extent, extent >> 32, hash_slots(count, extent).bit_length() - 1]
    )
    groups, traffic = pipeline.groups_for(count), count * INDEX_TRAFFIC
    dispatch = Dispatch(pipeline, groups, Box(()).offsets, parameters, b"", traffic)
    return Plan("duplicates", (count,), (dispatch,))


def plan_indexed(
    limits: Limits,
    mode: Mode,
    table: Layout,
    rows: Layout,
    axis: int,
    index_type: np.dtype,
    dst_address: int,
    status_address: int,
) -> Plan:
    """Along `axis`, `rows` has an element for each index into `table`."""
    walked = make_layout(rows.shape, table.strides, table.dtype)
    dst, src = (rows, walked) if mode is Mode.GATHER else (walked, rows)
    conversion = conversion_of(dst, src)

    # The table's stride along the axis orders the axes, and then gives way to the indices.
    axes = axes_of(dst, src)
    dst_stride = axes[axis].dst
    axes[axis] = axes[axis]._replace(dst=abs(dst_stride), indexed=1)
    box = simplified(axes)
    strides = {"dst": dst_stride, "src": 0} if mode is Mode.GATHER else {"dst": 0}
    box = box._replace(axes=tuple(a._replace(**strides) if a.indexed else a for a in box.axes))

    by_elements = box.axes and box.axes[0].indexed
    traffic = 2 * tuning.SECTOR_BYTES if by_elements else runs.element_traffic(box.axes, conversion)
    option = mode | dtypes.CODES[index_type] << 8
    stride = table.strides[axis] if table.shape[axis] > 1 else 0
    tail = struct.pack("<QqQ8x", table.shape[axis], stride, status_address)
    dispatches = []
    for piece in pieces(box, limits.submit_bytes // traffic, limits.span_bytes):
        row_stride = stride if mode is Mode.SCATTER else 0
        dispatch = runs.strided(limits, piece, conversion, [dst_address], option, row_stride)
        first = piece.offsets[4]
        offsets = (*piece.offsets[:2], first * index_type.itemsize, first * 4)
        dispatches.append(dispatch._replace(offsets=offsets, table=dispatch.table + tail))
    return Plan(mode.name.lower(), shape_of(box.axes), tuple(dispatches))
