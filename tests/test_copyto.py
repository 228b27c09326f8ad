"""Copies on the device, with inputs of the kinds that have broken other engines."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from support import same

import vkcopy as vk
from vkcopy.check.samples import random_bits
from vkcopy.check.twins import Twin
from vkcopy.engine.explaining import explained_steps
from vkcopy.ops.copying import copy_call
from vkcopy.runtime.commands import Batch
from vkcopy.runtime.queue import Queue

TYPES = [np.dtype("f4"), np.dtype("f2"), np.dtype(ml_dtypes.float8_e4m3fn)]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(
    "shape", [(64, 8), (63, 8), (63, 2), (63, 4), (127, 30), (127, 20), (515, 1027)]
)
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_plain_and_transposed(shape, dtype, order, device, rng):
    dst, src = Twin(device, rng, shape, dtype), Twin(device, rng, shape, dtype, order)
    vk.copyto(dst.device, src.device)
    dst.host[...] = src.host
    dst.verify()


def test_one_column():
    d = vk.zeros((4, 3))
    d[:, 1:2] = [[1], [2], [3], [4]]
    same(d, [[0.0, 1, 0], [0, 2, 0], [0, 3, 0], [0, 4, 0]])


def test_part_of_a_word():
    for start, stop in itertools.combinations(range(20), 2):
        d, expected = vk.full(20, 99, "u1"), np.full(20, 99, "u1")
        d[start:stop] = expected[start:stop] = np.arange(stop - start)
        same(d, expected)


def test_more_groups_than_one_axis_holds(minimum_device):
    host = np.arange(65535 * 256 + 1, dtype="f4")
    a = vk.asarray(host, device=minimum_device)
    same(vk.scale(a, 2, out=a), host * 2)
    same(vk.scale(a[::-1], 0.5), host[::-1])


@pytest.mark.parametrize(
    ("to", "of"),
    [
        (np.s_[:, 1:], np.s_[:, :-1]),
        (np.s_[:-1], np.s_[1:]),
        (np.s_[:], np.s_[::-1, ::-1]),
        (np.s_[:], np.s_[5]),
    ],
)
def test_overlap(to, of, rng):
    host = random_bits(rng, (2048, 2048), np.dtype("i4"))
    a = vk.asarray(host)
    a[to], host[to] = a[of], host[of].copy()
    a[...], host[...] = a.T, host.T.copy()
    same(a, host)


def test_overlap_across_types_and_with_a_factor():
    host = np.arange(5000, dtype="f4")
    a = vk.asarray(host)
    vk.copyto(a, a, scale=a[::-1])
    vk.copyto(a.view("u2")[:5000], a, "unsafe")
    host *= host[::-1].copy()
    host.view("u2")[:5000] = host.clip(0, 65535)
    same(a, host)


def test_unaligned_views(rng):
    host = rng.integers(0, 64, 4003, "u1")
    a = vk.asarray(host)
    for array, copyto in ((a, vk.copyto), (host, np.copyto)):
        copyto(array[1:801].view("f4"), array[1002:1802].view("f4")[::-1])
        copyto(array[2003:2803].view("f8"), array[3001:3201].view("f2"))
    same(a, host)
    same(vk.concatenate([a[1:9].view("f4")] * 2)[[3, 0]], host[1:9].view("f4")[::-1])


def test_many_axes(rng):
    host = random_bits(rng, (2,) * 17, np.dtype("u2"))
    order = rng.permutation(17)
    same(vk.asarray(host).transpose(order).copy(), host.transpose(order))
    wide = random_bits(rng, (3,) * 9, np.dtype("u2"))
    key = (slice(None, None, 2),) * 9
    same(vk.asarray(wide)[key].copy(), wide[key])


def test_python_scalars_follow_numpy():
    a = vk.zeros(2, "u1")
    vk.copyto(a, 200)
    same(a, np.uint8([200, 200]))
    with pytest.raises(OverflowError):
        vk.copyto(a, 300)
    with pytest.raises(TypeError):
        vk.copyto(a, 1.5)
    vk.copyto(a, 7.9, "unsafe")
    same(a, np.uint8([7, 7]))
    vk.copyto(a, 300.0, "unsafe")
    same(a, np.uint8([255, 255]))
    vk.copyto(a, 3, saturate=True)
    same(vk.scale(a, 2**70), np.float32([3 * 2.0**70] * 2))
    same(vk.full(1, np.nan, "i4"), np.int32([0]))


@pytest.mark.parametrize(
    ("error", "message", "src", "options"),
    [
        (ValueError, "broadcast", np.ones(4, "i4"), {}),
        (ValueError, "reshape", np.ones(7, "i4"), {"reshape": True}),
        (TypeError, "same_kind", np.ones(3, "f4"), {}),
        (TypeError, "same_kind", np.ones(3, "i4"), {"scale": 2.0}),
        (TypeError, "complex", np.ones(3, "c8"), {"casting": "unsafe"}),
        (TypeError, "complex", np.ones(3, "i4"), {"casting": "unsafe", "scale": 1j}),
        (ValueError, "broadcast", np.ones(3, "i4"), {"casting": "unsafe", "bias": np.ones(2)}),
        (ValueError, "casting", np.ones(3, "i4"), {"casting": "loose"}),
    ],
)
def test_bad_arguments_write_nothing(error, message, src, options):
    dst = vk.full((2, 3), 5, "i4")
    for source in (src, vk.asarray(src)):
        with pytest.raises(error, match=message):
            vk.copyto(dst, source, **options)
    same(dst, np.full((2, 3), 5, "i4"))


def test_scale_types_and_broadcasting():
    assert vk.scale(np.ones(2, "u1"), 2).dtype == np.float32
    assert vk.scale(np.ones(2, "f2"), 2).dtype == np.float16
    same(vk.scale([1.0, 2.0], [[1], [10]], 0.5), [[1.5, 2.5], [10.5, 20.5]])
    same(vk.scale(np.float32([1, 300]), 2, dtype="u1"), np.uint8([2, 255]))
    same(vk.scale(np.float32([-0.0]), 1), np.float32([-0.0]))
    same(vk.scale(np.ones((0, 3), "f4"), np.ones(3)), np.ones((0, 3), "f4"))


def test_explain():
    a, b = vk.empty((2, 127, 30), "f4")
    assert (vk.explain(a, b).kernel, vk.explain(a, b).shape) == ("contiguous", (3810,))
    assert vk.explain(a, a, scale=2).kernel == "scale"
    assert vk.explain(a[:, 1:], b[:, 1:].T, reshape=True).kernel == "strided"
    assert str(vk.explain(a.reshape(30, 127), b.T)).startswith("tiled over (30, 127)")


@pytest.mark.parametrize("key", [np.s_[::-1], np.s_[:, ::-1], np.s_[::-1, ::-1], np.s_[::-2]])
@pytest.mark.parametrize("unified", [False, True])
def test_explain_says_what_runs_for_a_reversed_host_array(key, unified, device, monkeypatch, rng):
    host, launches, add = rng.random((300, 200), "f4")[key], [], Queue.add

    def spy(queue, works, *rest):
        for first, *_ in works:
            launches.extend([w[0] for w in first.works] if isinstance(first, Batch) else [first])
        add(queue, works, *rest)

    with vk.Device(unified_memory=unified and device._context.limits.unified_memory) as own:
        a, out = vk.empty(host.shape, "f4", device=own), np.zeros((300, 200), "f4")[key]
        monkeypatch.setattr(Queue, "add", spy)
        # The dispatch that proves a submit to have run is no part of the copy.
        monkeypatch.setattr(type(own._context.programs), "request_receipt", lambda _: lambda: None)
        for operands in ((a, host), (out, a)):
            call = copy_call(*operands, "same_kind", True, None, None, False, False, "truncate")
            lines = explained_steps(*call)
            assert vk.explain(*operands).steps == tuple(map(str, lines))
            plans = [line for line in lines if not isinstance(line, str)]
            said = [own._context.programs.launch(d)[0] for plan in plans for d in plan.dispatches]
            launches.clear()
            vk.copyto(*operands)
            assert [(x.algorithm, x.grid) for x in launches] == [
                (x.algorithm, x.grid) for x in said
            ]
    same(out, host)
