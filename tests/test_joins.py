from itertools import permutations

import numpy as np
import pytest
from support import count_dispatches, same

import vkcopy as vk


@pytest.mark.parametrize("axis", [0, 1, 2, 3, -1, None])
def test_each_axis(axis, any_device, rng):
    shapes = [[n if i == (axis or 0) % 4 else 7 + i for i in range(4)] for n in (3, 0, 11)]
    hosts = [rng.standard_normal(shape).astype(t) for shape, t in zip(shapes, ("f4", "i2", "f2"))]
    expected = np.concatenate(hosts, axis)
    for inputs in (
        hosts,
        [vk.asarray(a) for a in hosts],
        [hosts[0], hosts[1], vk.asarray(hosts[2])],
    ):
        same(vk.concatenate(inputs, axis), expected)
        same(vk.concatenate(inputs, axis, out=np.zeros_like(expected)), expected)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_stack(axis, any_device, rng):
    hosts = list(rng.integers(0, 255, (3, 300, 200), "u1"))
    same(vk.stack([vk.asarray(a).T for a in hosts], axis), np.stack([a.T for a in hosts], axis))
    same(vk.stack(hosts, axis, dtype="f2"), np.stack(hosts, axis, dtype="f2"))


def test_empty_and_scalar_inputs():
    assert vk.concatenate([vk.empty((2, 0)), vk.empty((2, 3))], 1).shape == (2, 3)
    assert vk.concatenate([np.empty((0, 2))] * 2, 1).shape == (0, 4)
    same(vk.stack([1, 2.5, vk.asarray(3)]), [1, 2.5, 3])


def test_a_thousand_unlike_inputs_take_a_few_dispatches(rng):
    hosts = [rng.random((8, 1 + i % 97)).astype("f2" if i % 3 else "f4") for i in range(1000)]
    inputs = [vk.asarray(a, order="CF"[i % 2]) for i, a in enumerate(hosts)]
    with vk.record() as graph:
        result = vk.concatenate(inputs, 1)
    graph.replay()
    same(result, np.concatenate(hosts, 1))
    same(vk.concatenate(hosts, 1), result)
    assert count_dispatches(graph) <= 4


@pytest.mark.parametrize("count", range(3, 10))
@pytest.mark.parametrize("axis", [0, 1])
def test_a_few_small_inputs_are_one_dispatch(count, axis, rng):
    hosts = [rng.random((7 + n * (axis == 0), 9 + n * axis), np.float32) for n in range(count)]
    inputs = [vk.asarray(each.T).T[::-1] for each in hosts]
    vk.concatenate(inputs, axis)
    with vk.record() as graph:
        joined = vk.concatenate(inputs, axis)
    graph.replay()
    assert count_dispatches(graph) == 1
    same(joined, np.concatenate([each[::-1] for each in hosts], axis))


def test_stacking_many_on_the_last_axis(rng):
    hosts = rng.integers(0, 255, (300, 40, 50), "u1")
    same(vk.stack(vk.asarray(hosts), -1), hosts.transpose(1, 2, 0))


def test_interleaving_is_one_dispatch():
    planes = list(vk.zeros((3, 256, 256), "f4"))
    with vk.record() as graph:
        vk.stack(planes, -1)
    assert count_dispatches(graph) == 1


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("first_row", [0, 5, 11, 12])
@pytest.mark.parametrize("one_on_host", [False, True])
def test_many_inputs_from_the_array_that_holds_out(axis, first_row, one_on_host, any_device, rng):
    expected = rng.integers(0, 1000, (24, 12)).astype("f4")
    array = vk.asarray(expected, device=any_device)
    for xp, a in ((vk, array), (np, expected)):
        rows = [a[k] for k in range(11, -1, -1)]
        rows[3] = np.ones(12, "f4") if one_on_host else rows[3]
        # NumPy reads each input only when its turn comes, and vkcopy as if all were read first.
        rows = [each.copy() for each in rows] if xp is np else rows
        xp.stack(rows, axis, out=a[first_row : first_row + 12])
    same(array, expected)


def test_out_overlaps_the_inputs(any_device):
    expected = np.roll(np.arange(30000), 10000)
    for a in (np.arange(30000), vk.asarray(np.arange(30000))):
        same(vk.concatenate([a[20000:], a[:20000]], out=a), expected)


@pytest.mark.parametrize(
    "expression",
    [
        "m.concatenate([])",
        "m.concatenate([a, a.T])",
        "m.concatenate([a, a[0]])",
        "m.concatenate([a], 2)",
        "m.concatenate([a[0, 0]])",
        "m.concatenate([a], dtype='i4')",
        "m.concatenate([a], out=a, dtype='f8')",
        "m.concatenate([a, a], out=a)",
        "m.stack([a, a.T])",
        "m.stack([a], 3)",
        "m.stack([])",
    ],
)
def test_errors_are_numpys(expression):
    with pytest.raises(Exception) as expected:
        eval(expression, {"a": np.ones((2, 3)), "m": np})
    with pytest.raises(expected.type):
        eval(expression, {"a": vk.ones((2, 3)), "m": vk})


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "f4", "bfloat16", "float8_e4m3fn"])
@pytest.mark.parametrize("number", [True, 3, 0.1, np.float64(0.1)])
def test_a_flat_join_types_numbers_as_numpy_does(dtype, number):
    for inputs in permutations([np.ones((2, 2), dtype), np.ones(1, bool), number]):
        expected = np.concatenate(inputs, axis=None)
        ours = [vk.asarray(each) if isinstance(each, np.ndarray) else each for each in inputs]
        same(vk.concatenate(ours, axis=None), expected)


def test_a_number_in_a_flat_join_takes_the_type_asked_for():
    a, out = vk.ones(1, "u1"), vk.zeros(2, "u1")
    same(vk.concatenate([a, 3], axis=None, dtype="u1"), np.uint8([1, 3]))
    with pytest.raises(TypeError, match="same_kind"):
        vk.concatenate([a, 0.5], axis=None, out=out)
    with pytest.raises(OverflowError, match="300"):
        vk.concatenate([a, 300], axis=None, out=out)
    same(out, np.uint8([0, 0]))
    same(vk.concatenate([a, 3], axis=None, out=out), np.uint8([1, 3]))


@pytest.mark.slow
def test_a_hundred_thousand_inputs(rng):
    host = rng.integers(0, 1 << 30, 5000, "i4")
    sides = [host, *[vk.asarray(host)] * 4]
    spans = [slice(at, at + n) for at, n in rng.integers(0, [5000, 4], (100_000, 2)).tolist()]
    joined = vk.concatenate([sides[span.start % 5][span] for span in spans])
    same(joined, np.concatenate([host[span] for span in spans]))
