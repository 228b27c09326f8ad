"""Gather, scatter, pad, roll and tile."""

from dataclasses import replace

import numpy as np
import pytest
from support import count_dispatches, same

import vkcopy as vk
from vkcopy.planner.tuning import Tuning

HOST = np.arange(5 * 6 * 7, dtype="f4").reshape(5, 6, 7)
KEYS = [
    np.s_[[3, -1, 0]],
    np.s_[:, [1, 4]],
    np.s_[..., [6]],
    np.s_[1, :, [2, 0]],
    np.s_[1, [2, 0]],
    np.s_[:, []],
    np.s_[None, ::-2, np.array([[0, 1], [5, 3]]), 2:],
    np.s_[:, 1, ..., [2, 3]],
    np.s_[:0, [1]],
    np.s_[np.array([True, False, True, False, False])],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_get_and_set(key):
    a, host = vk.asarray(HOST), HOST.copy()
    same(a[key], host[key])
    a[key] = host[key] = -host[key].astype("i2")
    same(a, host)
    a[key] = host[key] = 0.5
    same(a, host)


@pytest.mark.parametrize("place", [np.asarray, vk.asarray])
@pytest.mark.parametrize(
    "expression",
    [
        "m.take(a, [209, -3])",
        "m.take(a.T, [[1, 2], [3, 1]], 1)",
        "m.take(a, 2, -1)",
        "m.take(a, [1] * 400, 0)",
        "m.take(a, m.asarray([4, 0], 'u1'), 0, np.zeros((2, 6, 7), 'f4'))",
        "m.roll(a, 8)",
        "m.roll(a, (1, -9), (0, 2))",
        "m.roll(a, 2, (1, 1))",
        "m.roll(a[:0], 2, 0)",
        "m.tile(a, 3)",
        "m.tile(a.T, (2, 1, 3, 2))",
        "m.tile(a, (0, 2))",
        "m.pad(a, 2)",
        "m.pad(m.ones(3, 'c8'), 1)",
        "m.pad(a, ((1, 0), (0, 2), (3, 4)), constant_values=((1, 2), (3, 4), (5, 6)))",
        "m.pad(a, (13, 9), 'wrap')",
        "m.pad(a[:0], 1, constant_values=7)",
        "m.pad(a[:1], ((40, 3), (0, 0), (0, 1)), 'wrap')",
    ],
)
def test_result(expression, place, any_device):
    expected = eval(expression, {"a": HOST, "m": np, "np": np})
    same(eval(expression, {"a": place(HOST), "m": vk, "np": np}), expected)


@pytest.mark.parametrize(
    "expression",
    [
        "a[[5]]",
        "a[:, [-7]]",
        "a[[1.0]]",
        "a[[True]]",
        "m.take(a, [210])",
        "m.take(a, [0], 3)",
        "m.take(a[:0], [0], 0)",
        "m.take(a, np.ones(1))",
        "m.roll(a, 1, 3)",
        "m.roll(a, (1, 2), (0, 1, 2))",
        "m.tile(a, -1)",
        "m.pad(a, -1)",
        "m.pad(a, 1.5)",
        "m.pad(a[:0], 1, 'wrap')",
        "m.pad(a, 1, 'nonsense')",
        "m.pad(a, [(1, 2)] * 2)",
    ],
)
def test_errors_are_numpys(expression):
    with pytest.raises(Exception) as expected:
        eval(expression, {"a": HOST, "m": np, "np": np})
    with pytest.raises(expected.type):
        eval(expression, {"a": vk.asarray(HOST), "m": vk, "np": np})


def test_a_bad_host_index_writes_nothing():
    a = vk.asarray(HOST)
    with pytest.raises(IndexError, match="index 5 is out of bounds for axis 0"):
        a[[0, 5]] = -1
    same(a, HOST)


@pytest.mark.parametrize("bad", np.array([5, -6, 2**32 + 1, -(2**63)]))
def test_a_bad_device_index_skips_its_row(bad):
    a, out, indices = vk.asarray(HOST), vk.zeros((3, 6, 7), "f4"), vk.asarray([4, bad, 0])
    vk.take(a, indices, 0, out)
    with pytest.raises(IndexError):
        vk.synchronize()
    same(out, np.stack([HOST[4], 0 * HOST[0], HOST[0]]))
    a[indices] = -1
    with pytest.raises(IndexError):
        a.numpy()
    same(a[1:4], HOST[1:4])


@pytest.mark.parametrize("extent", [50, 1_000_000])
def test_the_last_duplicate_wins_whole(extent, any_device, rng):
    indices = rng.integers(-25, 25, 20000) * (extent // 50)
    rows = np.repeat(np.arange(20000, dtype="u2")[:, None], 9, 1)
    a, expected = vk.zeros((extent, 9), "u2"), np.zeros((extent, 9), "u2")
    a[vk.asarray(indices)] = expected[indices] = rows
    same(a, expected)


def test_gather_into_a_reversed_destination():
    out = vk.zeros(4, "f4")
    vk.take(vk.asarray(HOST[0, 0]), [3, 1, 2, 6], out=out[::-1])
    same(out, np.float32([6, 2, 1, 3]))


def test_host_rows_may_be_larger_than_the_device(rng):
    limits = {"allocation_bytes": 1 << 20, "piece_bytes": 10**5, "buffer_bytes": 10**5}
    with vk.Device(unified_memory=False, **limits) as device:
        table, rows = vk.zeros((8, 256), "f4", device=device), rng.random((4096, 256), "f4")
        indices = np.arange(4096) % 8
        table[indices] = rows
        same(vk.take(table, indices, 0, out=rows.copy()), rows[-8:][indices])


def test_a_skipped_row_keeps_its_contents_in_any_out():
    out = vk.full((2, 2), -1.0)
    vk.take(vk.asarray([5.0, 6.0]), vk.asarray([[0, 9], [1, 0]]), out=out.T)
    with pytest.raises(IndexError):
        vk.synchronize()
    same(out, [[5.0, 6.0], [-1.0, 5.0]])


def test_indices_and_rows_may_overlap_the_destination():
    a = vk.asarray([2, 0, 3, 1])
    a[a] = a[::-1]
    same(a, [3, 2, 1, 0])
    same(vk.take(a, a, out=a), [0, 1, 2, 3])


@pytest.mark.parametrize("step", [1, -2])
def test_a_scatter_in_windows_writes_every_element(step, monkeypatch, rng):
    usual = Tuning.for_device
    monkeypatch.setattr(Tuning, "for_device", lambda a: replace(usual(a), cached_bytes=4096))
    host, keys = np.zeros(7100, "i4"), rng.integers(-3500, 3500, 9000)
    with vk.Device() as device:
        a, values = vk.asarray(host, device=device), np.arange(9000, dtype="i4")
        index, rows = vk.asarray(keys, device=device), vk.asarray(values, device=device)
        with vk.record() as graph:
            a[::step][index] = rows
        graph.replay()
        host[::step][keys] = values
        same(a, host)
        assert count_dispatches(graph) >= 6, "four or more of them are the windows"


@pytest.mark.parametrize("count", [2, 64, 65])
def test_the_last_duplicate_wins_on_either_side_of_comparing_indices(count, any_device, rng):
    host, values = np.zeros((9, 300), "i4"), rng.integers(1, 999, (count, 300), "i4")
    a, rows = (vk.asarray(each, device=any_device) for each in (host, values))
    keys = rng.integers(-9, 9, (count, 300))
    for m, table, given in ((np, host, values), (vk, a, rows)):
        own = keys if m is np else vk.asarray(keys, device=any_device)
        table[own[:, 0].copy()] = given
        m.put_along_axis(table[:, :200], own[:, :200].copy(), given[::-1, :200], 0)
    same(a, host)


@pytest.mark.parametrize("count", [300, 1000, 4000])
@pytest.mark.parametrize("row", [(), (3,), (5, 2), (70,)])
def test_scatters_that_reach_little_or_all_of_a_table(count, row, any_device, rng):
    host = rng.integers(0, 99, (61, 52, *row)).astype("f2")
    values = rng.integers(0, 99, (count, *row)).astype("u1")
    a, rows = (vk.asarray(each, device=any_device) for each in (host, values))
    first, second = rng.integers(-60, 60, count), rng.integers(-25, 25, count).astype("i2")
    on_device = [vk.asarray(each, device=any_device) for each in (first, second)]

    vk.assign(a[1:, ::-2], tuple(on_device), rows[::-1], scale=0.5, bias=1)
    host[1:, ::-2][first, second] = values[::-1] * 0.5 + 1
    same(a, host)
    vk.assign(a.swapaxes(0, 1), (3, on_device[0]), rows, mode="drop")
    host[first[first >= 0], 3] = values[first >= 0]
    same(a, host)
    a[:, 7][on_device[0]] = 5
    host[:, 7][first] = 5
    same(a, host)


def test_a_bad_index_in_a_crowded_scatter_skips_only_its_row():
    a, indices = vk.zeros(500, "i4"), np.arange(500)
    indices[7] = 500
    a[vk.asarray(indices)] = 1
    with pytest.raises(IndexError):
        a.numpy()
    same(a, np.int32(indices != 500))


@pytest.mark.parametrize("bad", [(9, 0), (0, -8)])
def test_a_gather_by_two_arrays_checks_both(bad):
    host = np.arange(1, 64, dtype="i4").reshape(9, 7)
    result = vk.asarray(host)[vk.asarray([-1, bad[0]]), vk.asarray([-2, bad[1]])]
    with pytest.raises(IndexError):
        result.numpy()
    same(result, np.int32([host[-1, -2], 0]))


@pytest.mark.parametrize(("dtype", "width", "pitch"), [("f4", 5, 9), ("u1", 3, 3), ("f2", 27, 30)])
def test_large_jobs_of_short_runs(dtype, width, pitch, any_device, rng):
    host, values = rng.integers(0, 99, (2, 50_000, pitch)).astype(dtype)
    keys, mask = rng.integers(0, 50_000, 50_000), rng.random((50_000, 1)) < 0.5
    given = [vk.asarray(each, device=any_device) for each in (host, values, keys, mask)]
    for m, (a, rows, index, chosen) in ((np, (host, values, keys, mask)), (vk, given)):
        a[::2, :width] = 7
        m.copyto(a[:, :width], rows[:, :width][index], where=chosen)
    same(given[0], host)
