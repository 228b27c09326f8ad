"""NumPy's other names: their results, their errors, and that they stay on the device."""

import inspect

import einops.array_api
import numpy as np
import pytest
from support import same, same_outcome, seeds

import vkcopy as vk
from vkcopy.check import oracle
from vkcopy.check.samples import random_bits
from vkcopy.check.twins import Twin, random_shape

HOST = np.arange(2 * 3 * 4, dtype="i4").reshape(2, 3, 4)
VIEWS = [
    "m.transpose(a, (1, 0, 2))",
    "m.permute_dims(a, None)",
    "m.matrix_transpose(a)",
    "a.mT",
    "m.moveaxis(a, (0, 1), (-1, 0))",
    "m.swapaxes(a, 0, -1)",
    "m.swapaxes(a, np.array(1), 2)",
    "m.rot90(a, 180 / 90)",
    "m.expand_dims(a, (0, -1))",
    "m.squeeze(a[:1])",
    "m.reshape(a, (4, -1))",
    "m.reshape(a.T, -1, 'A')",
    "m.ravel(a)",
    "m.ravel(a.transpose(1, 0, 2), 'K')",
    "m.flip(a)",
    "m.flip(a, (0, -1))",
    *[f"m.rot90(a, {k}, (2, 1))" for k in range(-1, 4)],
    "m.broadcast_arrays(a[0, :, :1], a[:, :1])",
    "m.split(a, 2, 2)",
    "m.split(a, [1, 9, 2], -1)",
    "m.array_split(a, 3, 2)",
    "m.unstack(a, axis=1)",
]
COPIES = [
    "m.copy(a.T)",
    "m.astype(a, 'f2')",
    "a.flatten()",
    "a.flatten('F')",
    "m.ravel(a[:, ::-1], 'K')",
    "m.concat([a, a], axis=1)",
    "m.hstack([a[0, 0], a[1, 1, 1]])",
    "m.hstack([a, a], dtype='f8')",
    "m.vstack([a[0, 0], a[1]])",
    "m.repeat(a, 2)",
    "m.repeat(a.T, 3, 1)",
    "m.repeat(a, 0, -1)",
    "m.repeat(a[0, 0, 0], 2)",
    "m.where(a, a, 0.5)",
    "m.where(a[0, 0], -1, a.astype('i1'))",
    "m.where(a, 1, 2)",
    "m.ones_like(a, 'f4', shape=2)",
    "m.zeros_like(a, shape=2)",
    "m.full_like(a.T, 2.7)",
    "m.pad(a[0, 0].astype('f4'), 2, 'reflect')",
    "m.pad(a.astype('u1'), 1, constant_values=-1)",
    "m.pad(a, [[1], [2], [0]], 'edge')",
    "m.unstack(a[0, 0])",
    "m.tile(a, 2)",
    "m.roll(a, 1)",
    "m.stack([a, a])",
]
ERRORS = [
    "m.matrix_transpose(a[0, 0])",
    "m.moveaxis(a, (0, 1), 0)",
    "m.moveaxis(a, 3, 0)",
    "m.expand_dims(a, (0, 0))",
    "m.flip(a, 3)",
    "m.rot90(a, 1, (0, 3))",
    "m.rot90(a, 1, (1, 1))",
    "m.broadcast_arrays(a, a.T)",
    "m.split(a, 3)",
    "m.array_split(a, 0)",
    "m.unstack(a[0, 0, 0, ...])",
    "m.reshape(a.T, -1, copy=False)",
    "m.reshape(a, (2.0, 12))",
    "m.transpose(a, (0.0, 1, 2))",
    "m.repeat(a, -1)",
    "m.repeat(a, [1, 2], 1)",
    "m.repeat(a, 2, 3)",
    "m.repeat(a, 1j)",
    "m.repeat(a, [1, 2], ())",
    "m.take(a, float('nan'), mode='clip')",
    "m.put_along_axis(a, np.zeros((1, 1, 1), int), 7, ())",
    "m.repeat(a, m.astype(a[0, 0], 'f4'), 2)",
    "m.where(a, a.T, 0)",
    "m.hstack([])",
    "m.copy(a, 'X')",
    "m.pad(a, 1, 'wrap', constant_values=0)",
    "m.concatenate([a], out=np.empty(a.shape, '>i4'), casting='no')",
    "m.copyto(a, a, where=a)",
]


def evaluated(expression, module, a):
    return lambda: eval(expression, {"m": module, "np": np, "a": a})


def each_array(result):
    return result if isinstance(result, list | tuple) else [result]


@pytest.mark.parametrize("expression", VIEWS + COPIES + ERRORS)
@pytest.mark.parametrize("module", [vk, np], ids=["vkcopy", "through NumPy"])
def test_outcome(expression, module):
    same_outcome(evaluated(expression, module, vk.asarray(HOST)), evaluated(expression, np, HOST))


@pytest.mark.parametrize("expression", VIEWS + COPIES)
def test_it_stays_on_the_device_as_a_view_or_a_copy(expression):
    a = vk.asarray(HOST)
    with vk.record():  # which refuses any transfer
        results = each_array(evaluated(expression, np, a)())
    for result in results:
        assert isinstance(result, vk.Array)
        assert (a.address <= result.address < a.address + a.nbytes) == (expression in VIEWS)


@pytest.mark.parametrize("order", ["C", "F", "A", "K"])
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_orders(order, axes):
    host, a = HOST.transpose(axes), vk.asarray(HOST).transpose(axes)
    for make in (
        "m.array(a, order=o)",
        "a.copy(o)",
        "a.astype('f8', o)",
        "m.ones_like(a, None, o)",
    ):
        ours, theirs = (eval(make, {"m": m, "a": x, "o": order}) for m, x in ((vk, a), (np, host)))
        same(ours, theirs)
        assert ours.strides == theirs.strides


def test_array_and_repeat_with_counts():
    same(vk.array([1], ndmin=3), [[[1]]])
    same(vk.repeat(vk.asarray(HOST), vk.asarray([2, 0, 1]), 1), np.repeat(HOST, [2, 0, 1], 1))


def test_the_rest_of_numpy_downloads():
    a = vk.asarray(HOST)
    for function in (
        np.sum,
        np.where,
        np.shape,
        lambda x: np.pad(x, 1, "mean"),
        lambda x: np.concatenate([x, np.ones(x.shape, "c8")]),
        lambda x: np.zeros_like(x, "U1").astype(bool),
    ):
        result = function(a)
        assert not isinstance(result, vk.Array)
        same(result, function(HOST))


@pytest.mark.parametrize("mode", ["mean", "linear_ramp"])
def test_modes_that_compute_are_refused_by_name(mode):
    with pytest.raises(ValueError, match=mode):
        vk.pad(HOST, 1, mode)


@pytest.mark.parametrize(
    "name", [name for name in vk.__all__ if hasattr(np, name) and name != "record"]
)
def test_signatures_take_numpys_keywords(name):
    try:
        theirs = inspect.signature(getattr(np, name)).parameters
    except ValueError:  # older versions of NumPy describe none of their C functions
        theirs = {}
    ours = inspect.signature(getattr(vk, name)).parameters
    keywords = {key for key, each in theirs.items() if each.default is not each.empty}
    assert keywords - {"like", "ndmax", "newshape", "x", "y"} <= set(ours)


@pytest.mark.parametrize(
    ("function", "pattern", "sizes"),
    [
        ("rearrange", "a b c -> c (a b)", {}),
        ("rearrange", "a b (c d) -> (d a) 1 c b", {"d": 2}),
        ("repeat", "a b c -> a (b n) m c", {"n": 2, "m": 3}),
    ],
)
def test_einops(function, pattern, sizes):
    function = getattr(einops.array_api, function)
    result = function(vk.asarray(HOST), pattern, **sizes)
    assert isinstance(result, vk.Array)
    same(result, function(HOST, pattern, **sizes))
    same(einops.array_api.rearrange([result, result], "n ... -> ... n"), np.stack([result] * 2, -1))


@seeds
def test_masked_copies(seed, any_device):
    rng = np.random.default_rng(seed)
    for dtype in ["u1", "f2", "i4", "f8", "c16"] * 4:
        shape = random_shape(rng, 40_000, 4)
        dst, x = (Twin.random(any_device, rng, shape, dtype) for _ in range(2))
        mask = Twin.random(any_device, rng, [n if rng.random() < 0.8 else 1 for n in shape], bool)
        side = "device" if rng.random() < 0.7 else "host"
        condition, first = getattr(mask, side), getattr(x, side)
        same(vk.where(condition, first, dst.device), np.where(mask.host, x.host, dst.host))

        host = dst.host.copy()
        for each in (dst.device, host):
            vk.copyto(each, first, where=condition)
        np.copyto(dst.host, x.host, where=mask.host)
        dst.verify()
        same(host, dst.host)


def test_a_masked_copy_scales_and_reads_first(rng):
    host = random_bits(rng, (300, 300), np.dtype("u1"))
    a, mask = vk.asarray(host), host > 99
    vk.copyto(a, a.T, "unsafe", mask, scale=0.5, bias=np.arange(300.0))
    same(a, np.where(mask, oracle.scaled(host.T, 0.5, np.arange(300.0), host.dtype), host))
    vk.copyto(a, 3, where=False)
    vk.copyto(a, 7, where=vk.asarray(np.ones(300, bool)))
    same(a, np.full(a.shape, 7, "u1"))


@pytest.mark.parametrize("function", [np.shares_memory, np.may_share_memory])
def test_numpy_sees_which_arrays_share_memory(function):
    def answers(a):
        pairs = (a, a), (a[::2], a[1::2]), (a[:3], a[3:]), (a[::-1], a[7:]), (a, a.copy()), (a, [1])
        return [function(*pair) for pair in pairs]

    assert answers(vk.zeros(8, "bfloat16")) == answers(np.zeros(8, "f2"))
