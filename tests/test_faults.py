"""Errors that only the GPU sees follow the data, and reach the right caller."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import same

import vkcopy as vk


def ruined(device=None):
    """[0, 0, 2], of which the middle was skipped."""
    vk.full(3, 77, device=device)  # what the result's memory held before
    return vk.asarray([0, 1, 2], device=device)[vk.asarray([0, 99, 2], device=device)]


def not_finite(**options):
    return vk.quantize(vk.full(32, np.nan, "f4"), "q8_0", **options)


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_unrelated_data_neither_raises_nor_clears_a_fault():
    table = vk.asarray([0, 1, 2])
    result = table[vk.asarray([0, 99, 2])]
    assert np.array_equal(table, [0, 1, 2])
    with pytest.raises(IndexError):
        result.tolist()
    assert result.tolist() == [0, 0, 2]


def test_a_skipped_row_of_a_new_result_is_zero():
    result = ruined()
    with pytest.raises(IndexError):
        vk.synchronize()
    assert result.tolist() == [0, 0, 2]


COPIES = {
    "cast": lambda a: a.astype("f4"),
    "two steps": lambda a: a.copy()[::-1].copy(),
    "join": lambda a: vk.concatenate([vk.ones(2, "i8"), a]),
    "large join": lambda a: vk.stack([a] + [vk.ones(3, "i8")] * 20),
    "factor": lambda a: vk.scale(vk.ones(3), a),
    "index": lambda a: vk.ones(3)[a],
    "mask": lambda a: vk.where(a, 1, 2),
    "pad": lambda a: vk.pad(a, 1),
    "element": lambda a: a[1],
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("settled", [False, True])
def test_a_fault_follows_copies(copy, settled):
    source = ruined()
    if settled:
        vk.ones(1).numpy()
    result = copy(source)
    for array in (result, source):
        with pytest.raises(IndexError):
            in_another_thread(array.numpy)
        array.numpy()


EXPORTS = {
    "tolist": vk.Array.tolist,
    "dlpack": np.from_dlpack,
    "pickle": pickle.dumps,
    "join to the host": lambda a: vk.stack([a] * 20, out=np.empty((20, 3), "i8")),
    "large copy": lambda a: vk.copyto(np.empty((400_000, 3), "i8"), a),
    "pinned": lambda a: vk.copyto(vk.pinned_empty((40_000, 3), "i8"), a),
    "another device": lambda a: vk.asarray(a, device=vk.Device()).numpy(),
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_every_way_out_raises(export, any_device):
    with pytest.raises(IndexError):
        export(ruined())


def test_the_rest_of_an_allocation_is_clean():
    bad, good = vk.zeros((2, 3), "i8")
    vk.take(good, vk.asarray([0, 9, 0]), out=bad)
    same(good.copy(), np.zeros(3, "i8"))
    with pytest.raises(IndexError):
        bad.numpy()


def test_reused_memory_is_clean():
    address = ruined().address
    fresh = [vk.empty(3, "i8") for _ in range(8)]
    next(each for each in fresh if each.address == address).numpy()
    with pytest.raises(IndexError):
        vk.synchronize()


def test_a_wait_raises_its_own_threads_faults_oldest_first():
    kept = not_finite(), ruined()
    in_another_thread(vk.synchronize)
    for error in (ValueError, IndexError):
        with pytest.raises(error):
            vk.synchronize()
    for array in kept:
        array.numpy()


def test_a_host_result_raises_in_its_own_thread():
    stop, mine = threading.Event(), vk.ones(100)

    def download():
        while not stop.is_set():
            mine.numpy()

    with ThreadPoolExecutor(1) as pool:
        bystander = pool.submit(download)
        try:
            for _ in range(60):
                with pytest.raises(ValueError, match="NaN"):
                    not_finite(out=np.empty(34, "u1"))
        finally:
            stop.set()
        bystander.result()


def test_closing_raises_what_is_left():
    with pytest.raises(IndexError), vk.Device() as device:
        in_another_thread(lambda: ruined(device))
    device.close()


def test_a_fault_does_not_cut_a_host_write_short(tiny_device):
    a, out = vk.ones(20000, "f4", device=tiny_device), np.zeros(60000, "f4")
    a[vk.asarray([1 << 30], device=tiny_device)] = 5
    with pytest.raises(IndexError):
        vk.concatenate([a] * 3, out=out)
    assert out.all()


def test_each_replay_has_its_own_fault():
    table, index, out = vk.asarray([5, 6]), vk.asarray([0]), vk.zeros(1, "i8")
    with vk.record() as graph:
        out[...] = table[index]
    for value in (9, 1, 9, 0):
        index[...] = value
        graph.replay()
        if value == 9:
            with pytest.raises(IndexError):
                out.numpy()
        else:
            assert out.item() == 5 + value


def test_a_reported_fault_stops_spreading():
    cache = vk.zeros(4)
    cache[vk.asarray([9])] = 1
    with pytest.raises(IndexError):
        cache[0].item()
    assert cache[0].item() == 0


def test_a_loop_of_bad_writes_is_one_fault():
    cache, index = vk.zeros(4), vk.asarray([9])
    for _ in range(500):
        cache[index] = 1
    with pytest.raises(IndexError):
        vk.synchronize()


def test_a_bad_index_is_an_error_even_where_nothing_moves():
    with pytest.raises(IndexError):
        vk.zeros((3, 0))[vk.asarray([3])].numpy()


def test_printing_raises_nothing():
    result = ruined()
    assert repr(result).startswith("Array(shape=(3,)")
    with pytest.raises(IndexError):
        result.numpy()
