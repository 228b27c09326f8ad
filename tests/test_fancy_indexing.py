"""Random keys beside NumPy, with each operand on the host or the device."""

import numpy as np
import pytest
from support import same, same_outcome, seeds

import vkcopy as vk
from vkcopy.check import oracle
from vkcopy.check.samples import random_bits
from vkcopy.check.twins import Twin, random_shape

TYPES = [np.dtype(name) for name in ("u1", "f4")]


def random_key(rng, shape, wrong=0.0):
    """Any of NumPy's indices. With probability `wrong`, an item does not fit."""
    key, axis = [], 0
    common = [int(n) for n in rng.integers(0 if rng.random() < 0.1 else 1, 6, rng.integers(3))]
    while axis < len(shape) and rng.random() < 0.9:
        extent, kind = shape[axis] + (rng.random() < wrong), rng.integers(9)
        if kind == 0:
            key.append([None, None, True, np.array(True), False][rng.integers(5)])
            continue
        if kind == 1 and not any(each is ... for each in key):
            key.append(...)
            axis += rng.integers(len(shape) - axis + 1)
            rest = [rng.integers(0, n, common) for n in shape[axis:]]
            return (*key, *rest)
        if kind == 2:
            key.append(int(rng.integers(-extent, extent)))
        elif kind == 3:
            mask_shape = (extent, *shape[axis + 1 : axis + rng.integers(1, 4)])
            key.append(rng.random(mask_shape) < rng.choice([0.5, 0.02]))
            axis, common = axis + len(mask_shape) - 1, [int(key[-1].sum())]
        elif kind <= 5:
            key.append(
                slice(*[rng.choice([None, 1, -2]) for _ in range(2)], rng.choice([1, -1, 2]))
            )
        else:
            own = [n if rng.random() < 0.7 else 1 for n in common[rng.integers(len(common) + 1) :]]
            key.append(np.asarray(rng.integers(-extent, extent, own), rng.choice(["i8", "i2"])))
        axis += 1
    return tuple(key)


def placed(rng, item):
    on_device = isinstance(item, np.ndarray) and rng.random() < 0.6
    return vk.asarray(item) if on_device else item


@seeds
def test_reading(seed, any_device):
    rng = np.random.default_rng(seed)
    for _ in range(120):
        a = Twin.random(any_device, rng, random_shape(rng, 6000, 4), TYPES[rng.integers(2)])
        key = random_key(rng, a.host.shape, wrong=0.05)
        if any(np.size(each) == 0 for each in key):
            key = random_key(rng, a.host.shape)
        ours = tuple(placed(rng, each) for each in key)
        same_outcome(lambda: a.device[ours].numpy(), lambda: a.host[key])  # noqa: B023


@seeds
def test_assigning(seed, any_device):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        a = Twin.random(any_device, rng, random_shape(rng, 6000, 4), TYPES[rng.integers(2)])
        key = random_key(rng, a.host.shape)
        try:
            shape = np.shape(a.host[key])
        except IndexError:
            continue
        shape = [n if rng.random() < 0.8 else 1 for n in shape[rng.integers(len(shape) + 1) :]]
        values = random_bits(rng, tuple(shape), a.host.dtype)
        a.device[tuple(placed(rng, each) for each in key)] = placed(rng, values)
        put_in_order(a.host, np.arange(a.host.size).reshape(a.host.shape)[key], values)
        a.verify()


def put_in_order(host, places, values):
    """Writes at flat positions. NumPy's own indexing may let any duplicate win."""
    flat = host.flatten()
    flat[np.ravel(places)] = np.broadcast_to(values, np.shape(places)).ravel()
    host[...] = flat.reshape(host.shape)


@seeds
def test_along_an_axis(seed, any_device):
    rng = np.random.default_rng(seed)
    for _ in range(30):
        a = Twin.random(any_device, rng, random_shape(rng, 9000, 4), TYPES[1])
        axis = int(rng.integers(a.host.ndim))
        shape = [int(rng.choice([n, n, 1, 3] if n == 1 else [n, n, 1])) for n in a.host.shape]
        shape[axis] = int(rng.integers(1, 40))
        indices = rng.integers(-a.host.shape[axis], a.host.shape[axis], shape)
        expected = np.take_along_axis(a.host, indices, axis)
        for table in (a.device, a.host):
            same(vk.take_along_axis(table, placed(rng, indices), axis), expected)

        values, host = random_bits(rng, expected.shape, a.host.dtype), a.host.copy()
        for table in (a.device, host):
            vk.put_along_axis(table, placed(rng, indices), placed(rng, values), axis)
        places = np.take_along_axis(np.arange(host.size).reshape(host.shape), indices, axis)
        put_in_order(a.host, places, values)
        a.verify()
        same(host, a.host)


@pytest.mark.parametrize("mode", ["wrap", "clip"])
@pytest.mark.parametrize("index_type", ["i1", "u4", "i8"])
def test_take_modes(mode, index_type, any_device, rng):
    table = random_bits(rng, (37, 300), TYPES[1])
    indices = random_bits(rng, 50, np.dtype(index_type))
    exact = [i % 37 if mode == "wrap" else min(max(i, 0), 36) for i in indices.tolist()]
    for a in (table, vk.asarray(table)):
        for each in (indices, vk.asarray(indices)):
            same(vk.take(a, each, 0, mode=mode), table[exact])


@pytest.mark.parametrize("dtype", ["u1", "f2", "f8"])
@pytest.mark.parametrize(
    ("shape", "axis", "count"), [((99, 701, 3), 2, 3), ((300, 600), 1, 777), ((90, 900, 3), 1, 700)]
)
def test_picking_columns(shape, axis, count, dtype, device, rng):
    a = Twin(device, rng, shape, dtype, rough=True)
    indices = rng.integers(-shape[axis], shape[axis], count)
    expected = np.take(a.host, indices, axis)
    out = Twin(device, rng, expected.shape, dtype)
    vk.take(a.device, indices, axis, out.device)
    out.host[...] = expected
    out.verify()

    indices[1] = shape[axis]
    result = vk.take(a.device, vk.asarray(indices), axis)
    with pytest.raises(IndexError):
        vk.synchronize()
    np.moveaxis(expected, axis, 0)[1] = 0
    same(result, expected)


@pytest.mark.parametrize("size", [0, 1, 17, 8192, 8193, 9_000_001])
def test_masks_of_any_size(size, rng):
    host = rng.integers(0, 255, size + 1, "u1")
    a = vk.asarray(host)
    same(a[1:][a.view(bool)[1:]], host[1:][host[1:] != 0])


def test_dropping_and_scaling(any_device, rng):
    values = rng.standard_normal((6, 3, 3000), np.float32)
    blocks, slots = np.array([0, 3, -1, 2, 4, 0]), np.array([1, -1, 0, 1, 0, 1])
    expected = np.zeros((4, 3, 2, 3000), "i1")
    converted = oracle.cast(np.rint(values * np.float32(50) + np.float32(1)), expected.dtype)
    expected[[2, 0], :, 1] = converted[[3, 5]]
    for cache in (vk.zeros_like(expected), np.zeros_like(expected)):
        for scale in (50, np.full(3000, 50.0)):
            key = (placed(rng, blocks), slice(None), placed(rng, slots))
            vk.assign(cache, key, values, scale=scale, bias=1, rounding="nearest", mode="drop")
            same(cache, expected)


def test_a_padding_slot_overwrites_no_live_row():
    cache = vk.ones((3, 2))
    vk.assign(cache, vk.asarray([-1]), 5, mode="drop")
    same(cache, np.ones((3, 2)))


def test_what_needs_no_count_can_be_recorded():
    a, mask, rows = vk.zeros((2, 3, 4)), vk.zeros((2, 3), bool), vk.asarray([1, 0])
    with vk.record() as graph:
        a[mask] = 1
        a[mask, 0] = 2
        a[rows, rows] = vk.take_along_axis(a[0, :2], rows[:, None], 1)
        with pytest.raises(ValueError, match="record"):
            a[mask]
    mask[0, 1] = True
    graph.replay()
    expected = np.zeros((2, 3, 4))
    expected[0, 1], expected[0, 0] = [2, 1, 1, 1], 2
    same(a, expected)


@pytest.mark.parametrize(
    "statement",
    [
        "z[mask, 0] = 0",
        "z = z[:, [0, 1], ..., [0, 1]]",
        "z = z[True]",
        "z = z[False, 1]",
        "z = m.take(z, [True, False])",
        "z = z[np.array(1)]",
        "z = z[range(2), (1, 2)]",
        "z = z[[[], []]]",
        "z[m.ones(z.shape, bool)] = np.arange(24)",
        "m.put_along_axis(z, np.array([3, 20]), -1, None)",
        "z = m.take_along_axis(z.T, np.array([3, 20]), None)",
        "z[1.0]",
        "z[np.float32(1)]",
        "z[m.asarray(1.0)]",
        "z[[0, 1], [0, 1, 2]]",
        "z[mask.T]",
        "z[[0, 1]] = np.ones(5)",
        "z[m.ones(z.shape, bool)] = np.ones((1, 24))",
        "z[mask] = np.ones((5, 4))",
        "z[{}]",
        "m.take(z, [0], mode='drop')",
        "m.take_along_axis(z, np.zeros(2, int), 0)",
        "m.take_along_axis(z, np.zeros(z.shape), 0)",
    ],
)
@pytest.mark.parametrize("place", [np.asarray, vk.asarray])
def test_known_keys(statement, place):
    def outcome(module, mask):
        names = {"z": module.asarray(np.arange(24.0).reshape(2, 3, 4)), "m": module, "np": np}
        exec(statement, {"mask": mask(np.eye(2, 3, dtype=bool))}, names)
        return names["z"]

    same_outcome(lambda: outcome(vk, place), lambda: outcome(np, np.asarray))
