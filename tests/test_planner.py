"""The planner alone, with no device."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vkcopy.core.abi.common import Scaling
from vkcopy.core.layout import dense, make_layout, transposed
from vkcopy.core.limits import Limits
from vkcopy.core.slicing import sliced
from vkcopy.planner.axes import parts, simplified
from vkcopy.planner.conversion import Effects
from vkcopy.planner.copies import plan_copy
from vkcopy.planner.plan import reciprocal
from vkcopy.planner.tuning import Tuning

F32, F16, U8 = np.dtype("f4"), np.dtype("f2"), np.dtype("u1")
TUNING = Tuning.for_device(Limits())


def plan(src, dtype=None, **options):
    return plan_copy(
        TUNING, dense(src.shape, src.dtype if dtype is None else dtype), src, **options
    )


def test_kernels():
    square = dense((512, 512), F32)
    assert plan(square).kernel == plan(square, F16).kernel == "contiguous"
    assert plan(square, effects=Effects(Scaling.BY_SCALARS, F32)).kernel == "scale"
    assert plan(square.reversed_axes).kernel == "tiled"
    assert plan(sliced(square, np.s_[1:, 3:])[0]).kernel == "strided"
    assert plan(transposed(dense((2, 512, 3072), F32), (1, 0, 2))).kernel == "strided"
    for step, kernel in ((-1, "strided"), (2, "strided"), (3, "tiled")):
        assert plan(make_layout((999, 500), (8000, 4 * step), F32)).kernel == kernel


def test_axes_merge():
    assert plan(dense((524281, 64, 1), F32)).shape == (524281 * 64,)
    assert plan(transposed(dense((4, 5, 6, 7), F32), (2, 3, 0, 1))).shape == (42, 20)


def test_a_fast_path_needs_both_sides():
    column = make_layout((4, 1), (12, 4), F32)
    assert plan_copy(TUNING, column, dense((4, 1), F32)).kernel == "strided"


def test_reversal_on_both_sides_is_contiguous():
    backwards = make_layout((10, 10), (-40, -4), F32)
    assert plan_copy(TUNING, backwards, backwards).kernel == "contiguous"


@given(st.permutations(range(4)), st.integers(-(2**40), 2**40), st.integers(-(2**40), 2**40))
def test_the_stride_of_a_unit_axis_changes_nothing(order, first, second):
    src = transposed(dense((64, 48, 3, 1), F32), tuple(order))
    dst = dense(src.shape, F32)
    odd = [
        make_layout(
            each.shape, tuple(s if n > 1 else junk for n, s in zip(each.shape, each.strides)), F32
        )
        for each, junk in ((dst, first), (src, second))
    ]
    assert plan_copy(TUNING, *odd) == plan_copy(TUNING, dst, src)


def test_new_shapes_share_pipelines(rng):
    used = set()
    for _ in range(200):
        shape = tuple(rng.integers(2, 60, rng.integers(1, 5)).tolist())
        src = transposed(dense(shape, F32), tuple(rng.permutation(len(shape))))
        used |= {each.pipeline for each in plan(src, F16).dispatches}
    assert len(used) == len({each.kernel for each in used})


def test_contiguous_invocations_take_four_elements():
    for dtype in ("u1", "f4", "f8", "c16"):
        (dispatch,) = plan(dense((4096,), np.dtype(dtype))).dispatches
        assert dispatch.pipeline.constants.pack * dispatch.pipeline.constants.unroll >= 4


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_division_by_reciprocal(extent, index):
    assert ((index * reciprocal(extent) >> 32) + index) >> (
        extent - 1
    ).bit_length() == index // extent


def test_pieces_of_a_64_gib_transpose_fit_32_bit_offsets():
    src = dense((1 << 18, 1 << 18), U8).reversed_axes
    box = simplified(dense(src.shape, U8), src)
    boxes = parts(Limits(submit_bytes=4 << 30), box, 2)
    assert sum(part.size for part in boxes) == src.size
    assert len(boxes) <= 4096
    for part in boxes:
        for side in (1, 2):
            assert sum((axis.extent - 1) * abs(axis[side]) for axis in part.axes) < 1 << 31
