"""The plan for shaders/indices.comp, which checks indices and turns them into row offsets."""

from vkcopy import dtypes
from vkcopy.layout import Layout
from vkcopy.limits import Limits
from vkcopy.planner import tuning
from vkcopy.planner.axes import Axis, Box
from vkcopy.planner.plan import Conversion, Dispatch, Plan, encode_parameters

INDEX_TRAFFIC = 4 * tuning.SECTOR_BYTES


def max_indices(limits: Limits) -> int:
    return limits.submit_bytes // INDEX_TRAFFIC


def hash_slots(count: int) -> int:
    """The size of the table that finds duplicates among `count` indices."""
    return 2 << (count - 1).bit_length()


def plan_row_offsets(
    limits: Limits, indices: Layout, extent: int, stride: int, last_wins: bool
) -> Plan:
    conversion = Conversion(8, dtypes.CODES[indices.dtype])
    pipeline = conversion.pipeline("indices", limits, 1, 1, last_wins)
    count = indices.size
    hash_bits = Axis(hash_slots(count).bit_length() - 1, 0, 0)
    parameters = encode_parameters(count, [extent, extent >> 32, stride, stride >> 32], [hash_bits])
    groups, traffic = pipeline.groups_for(count), count * INDEX_TRAFFIC
    dispatch = Dispatch(pipeline, groups, Box(()).offsets, parameters, b"", traffic)
    return Plan("indices", (count,), (dispatch,))
