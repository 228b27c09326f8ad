"""Calls on a length that is new each time, whose routes are interpolated."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import MINIMUM_LIMITS, TINY_LIMITS, same

import vkcopy as vk
from vkcopy.engine import calls
from vkcopy.engine.growth import families
from vkcopy.ops import copying

CAPACITY = 600
# Each takes a library, a (3, CAPACITY, 40) array and a length.
RESULTS = {
    "slice": lambda xp, a, n: a[:, :n].copy(),
    "flat": lambda xp, a, n: a.reshape(-1)[1 : n + 1].copy(),
    "end": lambda xp, a, n: a[:, -n:, 1:].copy(),
    "rest": lambda xp, a, n: a[:, n:].astype("f8"),
    "reversed": lambda xp, a, n: a[::-1, :n][:, ::-1, ::3].copy(),
    "heads": lambda xp, a, n: a[:, :n].transpose(1, 0, 2).copy(),
    "keys": lambda xp, a, n: a[:, :n].transpose(0, 2, 1).copy(),
    "keys back": lambda xp, a, n: a[:, :n].transpose(0, 2, 1).copy().transpose(0, 2, 1).copy(),
    "keys mirrored": lambda xp, a, n: a.reshape(3, 40, -1)[:, :, n:0:-1].mT.astype("f4", "C"),
    "stack of matrices": lambda xp, a, n: a.reshape(-1, 5, 24)[:n].mT.copy(),
    "append": lambda xp, a, n: xp.concatenate([a[:, :n], a[:, -1:]], 1),
    "append columns": lambda xp, a, n: xp.concatenate([a[0, :n].T, a[1, :3].T, a[2, :n].T], 1),
    "append flat": lambda xp, a, n: xp.concatenate([a.ravel()[:n], a.ravel()[:4099]]),
    "swap": lambda xp, a, n: xp.concatenate([a[:, n:], a[:, :n]], 1),
    "stack": lambda xp, a, n: xp.stack([a[0, :n], a[2, :n]], -1),
    "repeat": lambda xp, a, n: xp.repeat(a[:, :n], 2, 0),
    "tile": lambda xp, a, n: xp.tile(a[0, :n, :7], (2, 1)),
}
NOT_LINES = {
    "square": lambda xp, a, n: a.reshape(200, -1)[: n % 200, : n % 200].copy(),
    "stepped": lambda xp, a, n: a[:, :: n % 50 + 1].copy(),
    "halved": lambda xp, a, n: xp.concatenate([a[:, :n], a[:, : n // 2]], 1),
    "pad": lambda xp, a, n: xp.pad(a[:, :n], 2),
}


@pytest.fixture(
    scope="module", params=[{}, MINIMUM_LIMITS, TINY_LIMITS], ids=["own", "least", "parts"]
)
def limited(request):
    with vk.Device(**request.param) as device:
        yield device


@pytest.fixture
def planned(monkeypatch):
    """The route functions that were planned exactly."""
    functions, build = [], calls._build

    def noting(context, function, *rest):
        functions.append(function)
        return build(context, function, *rest)

    monkeypatch.setattr(calls, "_build", noting)
    return functions


def arrays(rng, dtype, device=None):
    host = rng.integers(1, 120, (3, CAPACITY, 40)).astype(dtype)
    return host, vk.asarray(host, device=device)


def lengths(rng):
    """The ends of ranges and of the array, and others in no order."""
    edges = [0, 1, 2, 3, 15, 16, 17, 31, 32, 255, 256, 511, 512, CAPACITY - 1, CAPACITY]
    return dict.fromkeys([40, 41, *edges, *rng.integers(2, CAPACITY, 25).tolist()])


@pytest.mark.parametrize("name", RESULTS | NOT_LINES)
def test_results(name, limited, rng):
    for dtype in ("u1", "f2", "f4"):
        (host, array), make = arrays(rng, dtype, limited), (RESULTS | NOT_LINES)[name]
        for n in lengths(rng):
            same(make(vk, array, n), make(np, host, n))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f8"])
@pytest.mark.parametrize(
    "views",
    [
        lambda out, a, n: (out[:, 1 : n + 1, 2:], a[:, :n, 2:][:, : CAPACITY - 1]),
        lambda out, a, n: (out.reshape(3, 40, -1)[..., :n], a[:, :n].mT),
        lambda out, a, n: (out.ravel()[5 : 5 + 40 * n].reshape(40, n), a[1, :n].T),
        lambda out, a, n: (out[:, :n][::-1, ::-1], a[0, 0]),
        lambda out, a, n: (out.ravel()[3 : 3 + n], a.ravel()[:n]),
        lambda out, a, n: (out[:, :n, 1:], out[:, :n, :-1]),
        lambda out, a, n: (out[:, :n], out[:, :n]),
    ],
)
def test_nothing_beside_a_destination_is_written(views, dtype, limited, rng):
    (host, array), (expected, out) = arrays(rng, dtype, limited), arrays(rng, dtype, limited)
    for n in lengths(rng):
        vk.copyto(*views(out, array, n), "unsafe", scale=-1, bias=121)
        dst, src = views(expected, host, n)
        dst[...] = 121 - src
        same(out, expected)


@pytest.mark.parametrize("name", RESULTS)
def test_few_lengths_are_planned(name, planned, rng):
    with vk.Device() as device:
        _, array = arrays(rng, "f2", device)
        for n in range(64, 512):
            RESULTS[name](vk, array, n)
    assert len(planned) < 45


def test_calls_of_one_kind_keep_their_families_apart(planned, rng):
    with vk.Device() as device:
        host, array = arrays(rng, "f2", device)
        names = "slice", "heads", "keys"
        results = [RESULTS[name](vk, array, n) for n in range(64, 128) for name in names]
        assert len(planned) < 10
        for name, result in zip(names, results[-3:]):
            same(result, RESULTS[name](np, host, 127))


def test_a_length_that_comes_again_is_planned_once(planned, rng):
    with vk.Device() as device:
        _, array = arrays(rng, "f2", device)
        array[:, :70].copy(), array[:, :71].copy()
        planned.clear()
        for _ in range(5):
            array[:, :72].copy()
    assert len(planned) == 1


def decode(array, steps, layers):
    """The last step's results."""
    for n in steps:
        results = [RESULTS["append"](vk, array, n) for _ in range(layers)]
    return results


def test_the_layers_of_a_decoder_share_an_interpolated_route(planned, rng):
    with vk.Device() as device:
        host, array = arrays(rng, "f2", device)
        decode(array, range(64, 80), 3)
        planned.clear()
        results = decode(array, range(80, 300), 3)
        assert not planned
        for result in results:
            same(result, RESULTS["append"](np, host, 299))


@pytest.mark.parametrize(("length", "uses"), [(100, 2 * families.MOST_USES), (90, 3)])
def test_a_length_that_stays_or_returns_gets_its_own_route(length, uses, planned, rng):
    with vk.Device() as device:
        host, array = arrays(rng, "f2", device)
        decode(array, range(64, 100), 3)
        planned.clear()
        results = decode(array, [length], uses)
        assert len(planned) == 1
        same(vk.stack(results), np.stack([RESULTS["append"](np, host, length)] * uses))


def test_a_length_that_stays_is_planned_while_another_grows(planned, rng):
    with vk.Device() as device:
        (_, window), (_, array) = arrays(rng, "f4", device), arrays(rng, "f2", device)
        for n in range(64, 101):
            window[:, :n].copy()
            decode(array, [n], 2)
        planned.clear()
        for n in range(101, 111 + families.MOST_USES):
            window[:, :100].copy()
            decode(array, [n], 2)
    assert planned.count(copying.converted) == 1


def test_a_large_copy_is_interpolated_only_once(planned):
    with vk.Device() as device:
        array = vk.zeros((4, 1 << 20), "f4", device=device)
        context = device._context
        context.tuning = replace(context.tuning, growing_bytes=2 * array.nbytes)
        for n in range(600_000, 600_020):
            array[:, :n].copy()
        planned.clear()
        array[:, :600_020].copy()
        assert not planned
        array[:, :600_020].copy()
        assert len(planned) == 1


def test_explain_and_graphs_get_the_exact_route(planned, rng):
    with vk.Device() as device:
        (host, array), (_, out) = arrays(rng, "f2", device), arrays(rng, "f2", device)
        for n in range(64, 100):
            vk.copyto(out[:, :n], array[:, :n]), vk.copyto(out[:, :n], array[:, :n])
        planned.clear()
        with vk.record():
            vk.copyto(out[:, :99], array[:, :99])
        assert len(planned) == 1
        assert vk.explain(out[:, :98], array[:, :98]).shape == (3, 98 * 40)
        same(out[:, :99], host[:, :99])


def test_a_source_on_another_device_is_fetched_at_every_length(rng):
    with vk.Device() as here, vk.Device() as there:
        (host, array), (expected, out) = arrays(rng, "f2", there), arrays(rng, "f2", here)
        for n in range(64, 80):
            out[:, :n], expected[:, :n] = array[:, 1 : n + 1], host[:, 1 : n + 1]
            out[:, :n] = array[:, 1 : n + 1]
            same(out, expected)


def test_joins_that_return_too_late_stay_out_of_the_cache(rng):
    with vk.Device() as device:
        inputs = [vk.zeros((n, 4), "f4", device=device) for n in range(1, 257)]
        orders = [[inputs[i] for i in rng.permutation(256)] for _ in range(100)]
        routes = device._context.routes
        routes.clear()
        for order in orders * 2:
            vk.concatenate(order)
        assert not routes.recent
        for order in orders[:10] * 3:
            vk.concatenate(order)
        assert len(routes.recent) == 10


def test_new_joins_do_not_keep_a_small_call_out_of_the_cache(planned, rng):
    with vk.Device() as device:
        inputs = [vk.zeros((n, 4), "f4", device=device) for n in range(1, 257)]
        for _ in range(4):
            inputs[0].copy()
            for _ in range(70):
                vk.concatenate([inputs[i] for i in rng.permutation(256)])
    assert planned.count(copying.converted) == 2


def test_errors_are_raised_within_a_family(rng):
    _, array = arrays(rng, "f4")
    for n in range(60, 70):
        with pytest.raises(ValueError, match="could not broadcast"):
            vk.copyto(array[:, :n], array[:, : n + 1])
        with pytest.raises(TypeError, match="same_kind"):
            array[:, :n].astype("i4", casting="same_kind")


def test_a_destination_that_comes_to_overlap_itself_is_refused(rng):
    _, array = arrays(rng, "f4")
    out = vk.zeros(1000, "f4")
    for n in range(64, 128):
        dst = vk.as_strided(out, (3, n), (400, 4))
        if n <= 100:
            dst[...] = array[:, :n, 0]
        else:
            with pytest.raises(ValueError, match="read-only"):
                dst[...] = array[:, :n, 0]


def test_a_fault_spreads_only_from_the_length_that_is_read(rng):
    _, array = arrays(rng, "f4")
    vk.take(array[1], vk.asarray([CAPACITY]), 0, out=array[0, 100:101])
    results = {n: array[0, :n].copy() for n in range(64, 102)}
    for n in range(64, 101):
        results[n].numpy()
    with pytest.raises(IndexError):
        results[101].numpy()


def test_a_destination_that_is_dense_only_at_one_end_of_a_range(rng):
    host = rng.integers(1, 99, (32, 8)).astype("f4")
    with vk.Device() as device:
        array = vk.asarray(host, device=device)
        for n in range(30, 16, -1):
            expected, out = np.zeros((40, 256), "f4"), vk.zeros((40, 256), "f4", device=device)
            key = np.s_[:n, 3 : 3 + 8 * (32 - n) : 32 - n]
            out[key], expected[key] = array[:n], host[:n]
            same(out, expected)


@pytest.mark.parametrize("width", [8, 15])
def test_ends_at_which_different_axes_merge(width, rng):
    host = rng.integers(1, 99, 4000).astype("f4")
    with vk.Device() as device:
        array = vk.asarray(host, device=device)
        for n in (20, 21, 22):
            expected, out = np.zeros_like(host), vk.zeros_like(array)
            form = (n, 2, width), (8 * (width + 15), 4 * (width + 31 - n), 4)
            for xp, a, dst in ((np, host, expected), (vk, array, out)):
                strided = as_strided if xp is np else vk.as_strided
                inputs = [strided(a, *form)[1:], strided(a, (1, 2, width), (0, 400, 4))]
                xp.concatenate(inputs, out=strided(dst, *form))
            same(out, expected)


def test_order_a_follows_a_slice_that_reaches_the_end():
    with vk.Device() as device:
        array, host = vk.zeros((7, 100), "f4", device=device).T, np.zeros((7, 100), "f4").T
        for n in range(96, 101):
            assert array[:n].copy("a").strides == host[:n].copy("A").strides
