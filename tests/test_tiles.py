"""The kernels that copy in tiles, and their planners."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from support import MINIMUM_LIMITS, TINY_LIMITS

import vkcopy as vk
from vkcopy.check import oracle
from vkcopy.check.cases import LARGE_TRANSPOSES
from vkcopy.check.twins import Twin
from vkcopy.core.layout import dense, make_layout
from vkcopy.core.limits import Limits
from vkcopy.planner.copies import plan_copy
from vkcopy.planner.tuning import Tuning

TUNING = Tuning.for_device(Limits(group_size=256))
LIMITS = {"own": {}, "least": MINIMUM_LIMITS, "parts": TINY_LIMITS}
NEVER = 1 << 62
FORCING = {
    "transpose": {"least_rows": 0},
    "large": {"least_rows": 0, **LARGE_TRANSPOSES},
    "tables": {"least_rows": NEVER},
}
GUARD = 96
EXTENTS = [2, 2, 3, 3, 4, 5, 7, 8, 12, 16, 17, 29, 32, 45, 64, 100, 129, 256, 331, 1031, 4099]
ALL = slice(None)
SOURCE_KEYS = [ALL] * 7 + [np.s_[1:], np.s_[:-1], np.s_[::2], np.s_[::-1], np.s_[::-3]]
DESTINATION_KEYS = [ALL] * 14 + [np.s_[1:], np.s_[::2], np.s_[::-1]]


def random_shape(rng, most):
    while True:
        shape = tuple(rng.choice(EXTENTS, rng.integers(1, 8)).tolist())
        if most // 16 <= np.prod(shape, dtype=float) <= most:
            return shape


def views(rng, device, shape, dtype, keys, order):
    """A buffer and a view of this shape in it, with guard bytes: on the host, then the device."""
    key = tuple(keys[i] for i in rng.integers(len(keys), size=len(shape)))
    stored = [shape[i] for i in order]
    stored = [n * abs(k.step or 1) + bool(k.start or k.stop) for n, k in zip(stored, key)]
    start = GUARD + int(rng.integers(40) * rng.integers(2))
    size = int(np.prod(stored))
    host = rng.integers(0, 120, start + size + GUARD).astype(dtype)
    return [
        (each, each[start : start + size].reshape(stored)[key].transpose(np.argsort(order)))
        for each in (host, vk.asarray(host, device=device))
    ]


def random_factor(rng, shape):
    return rng.integers(1, 9, [n if rng.random() < 0.35 else 1 for n in shape]).astype("f4") / 8


def check_random_copy(rng, device, src_type, dst_type, scaling):
    """Returns the kernel that ran."""
    shape = random_shape(rng, 200_000 // np.dtype(src_type).itemsize)
    stored = tuple(1 if rng.random() < 0.05 else n for n in shape)
    (_, src), (_, device_src) = views(
        rng, device, stored, src_type, SOURCE_KEYS, rng.permutation(len(shape))
    )
    (buffer, dst), (device_buffer, device_dst) = views(
        rng, device, shape, dst_type, DESTINATION_KEYS, np.arange(len(shape))
    )
    factors = {}
    if scaling:
        factors = {"scale": 0.5, "bias": 3.0}
        if scaling == "arrays":
            factors = {name: random_factor(rng, shape) for name in factors}
        dst[...] = oracle.scaled(np.broadcast_to(src, shape), *factors.values(), dst.dtype)
    else:
        dst[...] = src
    vk.copyto(device_dst, device_src, "unsafe", **factors)
    wrong = np.count_nonzero(device_buffer.numpy() != buffer)
    assert not wrong, (shape, dst.strides, src.strides)
    return vk.explain(device_dst, device_src, "unsafe").kernel


def check_transpose(rng, device, shape, src_type, dst_type, src_keys, dst_keys):
    (_, src), (_, device_src) = views(rng, device, shape, src_type, src_keys, [0, 2, 1])
    (buffer, dst), (device_buffer, device_dst) = views(
        rng, device, shape, dst_type, dst_keys, [0, 1, 2]
    )
    dst[...] = src
    device_dst[...] = device_src
    assert np.array_equal(device_buffer.numpy(), buffer), shape


def open_tiling_device(kernel, limits):
    """Sends copies of any size to that kernel if they suit it, with several tiles a group."""
    usual = Tuning.for_device

    def forced(device_limits):
        tuning = usual(device_limits)
        transposes = replace(tuning.transposes, least_groups=2, **FORCING[kernel])
        tiles = replace(tuning.tiles, least_groups=2)
        return replace(tuning, small_copy_bytes=0, tiles=tiles, transposes=transposes)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tuning, "for_device", forced)
        return vk.Device(**limits)


@pytest.fixture(scope="module", params=product(FORCING, LIMITS), ids="-".join)
def tiling_device(request):
    kernel, limits = request.param
    with open_tiling_device(kernel, LIMITS[limits]) as device:
        yield device


@pytest.mark.parametrize(
    ("src_type", "dst_type", "scaling"),
    [
        ("u1", "u1", None),
        ("u2", "u2", None),
        ("f4", "f4", None),
        ("f8", "f8", None),
        ("c16", "c16", None),
        ("u1", "f4", None),
        ("f4", "u1", None),
        ("f8", "f2", None),
        ("u1", "u1", "scalars"),
        ("u1", "f2", "arrays"),
        ("f4", "f4", "arrays"),
    ],
)
def test_random_layouts(src_type, dst_type, scaling, tiling_device, rng):
    kernels = [
        check_random_copy(rng, tiling_device, src_type, dst_type, scaling) for _ in range(40)
    ]
    assert kernels.count("tiled") >= 15


@pytest.mark.parametrize(
    ("src_type", "dst_type"),
    [*zip(*[["u1", "u2", "f4", "f8", "c16"]] * 2), ("u1", "f8"), ("f8", "u1"), ("f4", "f2")],
)
def test_odd_transposes(src_type, dst_type, tiling_device, rng):
    for _ in range(12):
        shape = rng.permutation([rng.integers(2, 300), rng.integers(300, 1500)]).tolist()
        shape = [int(rng.integers(1, 4)), *shape]
        check_transpose(
            rng, tiling_device, shape, src_type, dst_type, SOURCE_KEYS, [ALL, np.s_[1:]]
        )


@pytest.mark.parametrize(
    ("src_type", "dst_type"), [("u1", "u1"), ("u2", "u2"), ("f4", "f4"), ("u1", "f2"), ("f4", "u1")]
)
def test_short_lines_that_follow_each_other(src_type, dst_type, tiling_device, rng):
    for length in (2, 3, 15, 17, 31, 45, 83, 129, 237):
        shape = [int(rng.integers(1, 4)), int(rng.integers(1, 700)), length]
        check_transpose(rng, tiling_device, shape, src_type, dst_type, [ALL], [ALL])


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8", "c16"])
def test_aligned_permutations_go_in_squares(dtype, limits, rng):
    side, kernels = 16 // np.dtype(dtype).itemsize, []
    with open_tiling_device("large", LIMITS[limits]) as device:
        for _ in range(30):
            counts = rng.choice([1, 2, 3, 5, 9, 17, 33], 2) * (2 * side, side)
            shape = [*rng.integers(2, 4, rng.integers(4)).tolist(), *counts.tolist()]
            axes = [*rng.permutation([*range(len(shape) - 2), len(shape) - 1]), len(shape) - 2]
            key = tuple(slice(None, None, step) for step in rng.choice([1, 1, -1], len(shape)))
            src = Twin(device, rng, [*shape[:-1], shape[-1] + side * rng.integers(2)], dtype)
            dst = Twin(device, rng, [shape[axis] for axis in axes], dtype)
            dst.host[...] = src.host[..., : shape[-1]][key].transpose(axes)
            view = src.device[..., : shape[-1]][key].transpose(axes)
            dst.device[...] = view
            dst.verify()
            plan = plan_copy(
                device._context.tuning, dst.device._layout, view._layout, (0, view._address % 64)
            )
            kernels += {each.pipeline.kernel.name for each in plan.dispatches}
    assert kernels.count("squares") >= 15


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_lines_that_start_less_aligned_than_their_tiles(dtype, rng):
    for count, length, width in product([7, 13], range(100, 140), [3, 5]):
        host = rng.integers(1, 120, (count, length, width)).astype(dtype)
        result = vk.zeros((count, width, length), dtype)
        result[...] = vk.asarray(host).mT
        assert np.array_equal(result.numpy(), host.mT), host.shape


@pytest.mark.parametrize("shape", [(40001, 3), (3001, 45), (97, 67, 7)])
def test_scaling_in_place_touches_each_element_once(shape, tiling_device, rng):
    host = rng.integers(0, 99, shape).astype("f4")
    array, scale = vk.asarray(host, device=tiling_device), np.arange(2, shape[-1] + 2, dtype="f4")
    vk.copyto(array[1:], array[1:], scale=scale)
    host[1:] *= scale
    assert np.array_equal(array.numpy(), host)


def dispatches_for(shape, dtype, axes, key=()):
    view = np.empty(shape, dtype)[key].transpose(axes)
    src = make_layout(view.shape, view.strides, view.dtype)
    plan = plan_copy(TUNING, dense(view.shape, view.dtype), src)
    assert plan.kernel == "tiled"
    return plan.dispatches


@pytest.mark.parametrize(
    ("shape", "key", "axes"),
    [
        ((99999, 77), np.s_[:, 1:], (0, 1)),
        ((99999, 45), np.s_[:, ::-1], (0, 1)),
        ((9999, 45, 21), np.s_[:], (0, 2, 1)),
        ((9999, 5, 661), np.s_[:], (0, 2, 1)),
        ((113, 99999), np.s_[:], (1, 0)),
    ],
)
def test_awkward_rows_do_not_shrink_tiles_to_nothing(shape, key, axes):
    (dispatch,) = dispatches_for(shape, "u1", axes, key)
    assert np.empty(shape, "u1")[key].size / dispatch.groups > 2500


def test_long_transposes_need_one_pipeline_and_no_table():
    dispatches = [
        dispatches_for((8, 4096, 128), "f2", (0, 2, 1), np.s_[:, :n])[0] for n in range(2, 4000)
    ]
    assert len({each.pipeline for each in dispatches}) == 1
    assert not any(each.table for each in dispatches)


@pytest.mark.parametrize(
    ("shape", "dtype", "kernel"),
    [
        ((5, 3), "f4", "transpose"),
        ((1000, 1000), "f4", "transpose"),
        ((8001, 8003), "u1", "transpose"),
        ((64, 999999), "u1", "transpose"),
        ((64, 999984), "u1", "squares"),
        ((48, 999984), "u1", "tiled"),
        ((65, 99999), "u1", "transpose"),
        ((65, 999999), "u1", "tiled"),
        ((2048, 2048), "f8", "squares"),
        ((2047, 2048), "f8", "transpose"),
        ((999999, 111), "u1", "transpose"),
        ((1 << 20, 4), "f8", "tiled"),
        ((999999, 35), "f4", "tiled"),
        ((99999, 3), "f4", "tiled"),
    ],
)
def test_which_kernel_transposes(shape, dtype, kernel):
    assert {each.pipeline.kernel.name for each in dispatches_for(shape, dtype, (1, 0))} == {kernel}


def test_many_tiny_matrices_share_their_groups():
    (dispatch,) = dispatches_for((1 << 17, 4, 10), "f8", (0, 2, 1))
    assert dispatch.groups < 1 << 13


def test_a_rank_past_what_the_job_holds(tiling_device, rng):
    host = rng.integers(0, 256, (2,) * 18, "u1")
    axes = rng.permutation(18).tolist()
    result = vk.asarray(host, device=tiling_device).transpose(axes).copy()
    assert np.array_equal(result.numpy(), host.transpose(axes))
