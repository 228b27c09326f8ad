"""Real sizes, and offsets past 32 bits."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from support import same

import vkcopy as vk
from vkcopy.check.samples import random_bits
from vkcopy.core.layout import make_layout

pytestmark = pytest.mark.slow
Q8_0 = gguf.GGMLQuantizationType.Q8_0
HUGE_SIDE = 66_048  # the last 1,020 rows of such a square of bytes lie past 2^32


@pytest.fixture(autouse=True)
def _give_memory_back(device):
    yield
    device.empty_cache()


def holds_huge_arrays(device):
    return device.max_array_bytes > 24 << 30


@pytest.mark.parametrize("dtype", ["f4", "f2", ml_dtypes.float8_e4m3fn])
def test_16384_squared(dtype, rng):
    host = random_bits(rng, (16384, 16384), np.dtype(dtype))
    a, bits = vk.asarray(host), f"u{host.itemsize}"
    assert np.array_equal(a.copy().numpy().view(bits), host.view(bits))
    turned = a.T.copy().numpy().view(bits)
    for start in range(0, 16384, 128):  # NumPy transposes far faster in strips
        assert np.array_equal(
            turned[:, start : start + 128], host[start : start + 128].view(bits).T
        )


def test_a_large_card_holds_huge_arrays_and_others_say_so(device):
    limits, room = device._context.limits, device._context.info.memory_bytes
    assert holds_huge_arrays(device) or not (limits.sparse_bytes and room > 25 << 30)
    with pytest.raises(MemoryError, match=f"{device.max_array_bytes:,}"):
        vk.zeros(device.max_array_bytes + 1, "u1")


def test_views_of_more_than_2_to_the_32_elements():
    row = np.arange(70_000, dtype="u4")
    repeated = vk.broadcast_to(row, (70_000, 70_000))
    same(repeated[[69_999, 5]], np.stack([row, row]))
    same(repeated.T[::9999, -1], row[::9999])
    same(repeated[vk.asarray([69_999, 65_000]), vk.asarray([69_998, 3])], row[[69_998, 3]])


@pytest.fixture
def square(device, rng):
    """A square of random bytes, past 2^32 of them where they fit, and always past one dispatch.

    Each row is the same noise at another shift, so it is built on the device, and its twin on
    the host takes no memory.
    """
    side, limits = int((device.max_array_bytes / 8) ** 0.5) // 128 * 128, {}
    if holds_huge_arrays(device):
        side = HUGE_SIDE
    elif device._context.info.kind == "cpu":
        side, limits = 1408, {"submit_bytes": 1 << 20}
    noise = rng.integers(0, 60, 2 * side, "u1")
    host = np.lib.stride_tricks.as_strided(noise, (side, side), (1, 1), writeable=False)[::-1]
    with vk.Device(**limits) as own:
        a = vk.as_strided(vk.asarray(noise, device=own), host.shape, (-1, 1), side - 1).copy()
        yield a, host


def sampled_rows(side):
    """The ends, the middle, and the rows around bytes 2^31 and 2^32."""
    edges = [(1 << bits) // side + step for bits in (31, 32) for step in (-1, 0, 1)]
    return [row for row in (0, 1, side // 2 + 33, *edges, side - 2, side - 1) if row < side]


def check(result, expected_row):
    for row in sampled_rows(len(result)):
        same(result[row], expected_row(row))


def test_huge_copies(square):
    a, host = square
    check(a.copy(), host.__getitem__)
    check(a.T.copy(), host.T.__getitem__)
    check(a[::-1, ::-1].copy(), host[::-1, ::-1].__getitem__)
    check(a.view("u4").T.copy(), lambda row: host[:, 4 * row : 4 * row + 4].copy().view("u4")[:, 0])
    check(a[:, 3:].astype("f2"), lambda row: host[row, 3:].astype("f2"))
    check(vk.scale(a, -1, 59, dtype="u1"), lambda row: 59 - host[row])
    check(vk.scale(a, 1, a[:, :1], dtype="u1"), lambda row: host[row] + host[row, 0])
    check(vk.full_like(a, 7), lambda row: np.full(len(a), 7, "u1"))
    same(a[:, -1], host[:, -1])
    a[:, 5] = host[0]
    a[1:] = a[:-1]
    check(a[1:], lambda row: np.where(np.arange(len(a)) == 5, host[0, row], host[row]))


def test_a_huge_transfer(square):
    a, host = square
    downloaded = a.numpy()
    check(downloaded, host.__getitem__)
    a.fill(0)
    vk.copyto(a, downloaded)
    check(a, host.__getitem__)


def test_huge_gathers(square, rng):
    a, host = square
    order = rng.permutation(len(a))
    on_device, flat = vk.asarray(order, device=a.device), rng.integers(0, a.size, 9999)
    check(a[order], lambda row: host[order[row]])
    check(a[on_device], lambda row: host[order[row]])
    check(vk.take(a, on_device, 1), lambda row: host[row, order])
    same(a[on_device, on_device[::-1]], host[order, order[::-1]])
    same(vk.take(a, vk.asarray(flat, device=a.device)), host[np.divmod(flat, len(a))])
    same(vk.take_along_axis(a, on_device[:, None], 1)[:, 0], host[np.arange(len(a)), order])


def test_huge_scatters(square, rng):
    a, host = square
    order, out = rng.permutation(len(a)), vk.zeros_like(a)
    on_device, inverse = vk.asarray(order, device=a.device), np.argsort(order)
    out[on_device] = a
    check(out, lambda row: host[inverse[row]])
    out[:, on_device] = a
    check(out, lambda row: host[row, inverse])
    # Positions that are 2^32 apart are no duplicates.
    flat = np.array([5, (5 + (1 << 32)) % a.size, a.size - 1, a.size - 1])
    a.reshape(-1)[vk.asarray(flat, device=a.device)] = [100, 101, 102, 103]
    assert [a.item(each) for each in flat.tolist()] == [100, 101, 103, 103]


def test_huge_masks(square):
    a, host = square
    mask = a.astype(bool)
    check(vk.where(mask, a, 99), lambda row: np.where(host[row], host[row], 99))
    mask.fill(False)
    rows = sorted(set(sampled_rows(len(a))))
    for row in rows:
        mask[row, 1::3] = True
    same(a[mask], host[rows, 1::3].ravel())
    same(a.T[mask], host.T[rows, 1::3].ravel())
    a[mask] = vk.scale(a[mask], 1, 100, dtype="u1")
    same(a[rows][:, 1::3], host[rows, 1::3] + 100)
    a[mask] = 200
    check(a, lambda row: np.where(np.arange(len(a)) % 3 == 1, 200, host[row]))


def test_huge_joins(square):
    a, host = square
    half = len(a) // 2
    pairs = vk.stack([a[:, :half], a[:, half:]], -1)
    check(pairs, lambda row: host[row].reshape(2, -1).T)
    del pairs
    check(vk.concatenate([a[:, 77:], a[:, :77]], 1), lambda row: np.roll(host[row], -77))
    for axis in (0, 1):
        check(vk.concatenate(vk.split(a, len(a) // 64, axis), axis), host.__getitem__)


def test_huge_pads_and_rolls(square):
    a, host = square
    side = len(a)
    check(vk.roll(a, (1200, 3), (0, 1)), lambda row: np.roll(host[row - 1200], 3))
    check(vk.roll(a, 5), lambda row: np.append(host[row - 1, -5:], host[row, :-5]))
    for mode in ("edge", "reflect"):
        rows = np.pad(np.arange(side), 3, mode)
        check(vk.pad(a, 3, mode), lambda row: np.pad(host[rows[row]], 3, mode))  # noqa: B023
    check(vk.pad(a, 3)[3:-3], lambda row: np.pad(host[row], 3))
    check(vk.repeat(a[:, ::2], 2, 1), lambda row: host[row, ::2].repeat(2))


def test_huge_blocks(square):
    a, host = square

    def expected(row):
        return gguf.quants.quantize(host[row].astype("f4"), Q8_0)

    blocks = vk.quantize(a.astype("f2"), Q8_0)
    check(blocks, expected)
    values = vk.dequantize(blocks, Q8_0, "f2")
    check(values, lambda row: gguf.quants.dequantize(expected(row), Q8_0).astype("f2"))


@pytest.fixture
def far_apart(device, rng):
    """An array whose two planes lie over 4 GiB apart, and its twin on the host.

    Shaders work with addresses, so where no allocation is that large, a stride can reach from
    one into another. Memory that nothing touches costs a CPU device nothing.
    """
    host = rng.integers(0, 60, (2, 96, 128), "u1")
    with vk.Device(unified_memory=False) as own:
        held, gaps = [], []
        while len(held) < 2 or held[-1].address - held[0].address < 1 << 32:
            nbytes = 128 << 20 if device._context.info.kind == "cpu" else 1 << 30
            held = sorted([*held, vk.empty(nbytes, "u1", device=own)], key=lambda a: a.address)
            gaps.append(np.empty(1 << 30, "u1"))
        strides = held[-1].address - held[0].address, 128, 1
        a = held[0]._with(make_layout(host.shape, strides, host.dtype))
        a[0], a[1] = host
        yield a, host


@pytest.mark.parametrize(
    "statement",
    [
        "r = a.copy()",
        "r = a[::-1].T.copy()",
        "r = a.astype('f4')",
        "r = a[m.asarray([1, 0, -1])]",
        "r = a[m.asarray([1, 0]), m.asarray([95, 3]), m.asarray([127, 0])]",
        "r = m.take(a, m.asarray([5, 127]), 2)",
        "r = a[m.asarray(host > 30)]",
        "r = m.where(a, a[::-1], 99)",
        "r = m.concatenate([a, a[::-1]] * 20, 2)",
        "r = m.stack([a, a[::-1]], -1)",
        "r = m.pad(a, 3, 'symmetric')",
        "r = m.roll(a, (1, 5), (0, 2))",
        "a[...] = a[::-1]",
        "a[:, ::2] = 9",
        "a[m.asarray([1, 0, 1]), m.asarray([7, 7, 7])] = a[0, :3].copy()",
        "a[m.asarray(host > 30)] = 1",
        "m.concatenate([m.asarray(host[..., n::32]) for n in range(32)], 2, a)",
    ],
)
def test_a_stride_past_32_bits(statement, far_apart, monkeypatch):
    a, host = far_apart
    monkeypatch.setitem(vk.device._by_name, None, a.device)
    ours, theirs = (
        {"m": m, "a": each, "r": each, "host": host} for m, each in ((vk, a), (np, host.copy()))
    )
    exec(statement, ours)
    exec(statement, theirs)
    for actual, expected in zip(ours["r"], theirs["r"], strict=True):
        same(actual, expected)


def test_blocks_a_stride_past_32_bits_apart(far_apart):
    a, host = far_apart
    blocks = gguf.quants.quantize(host.view("f2").astype("f4"), Q8_0)
    same(vk.quantize(a.view("f2"), Q8_0), blocks)
    a[..., :68] = blocks
    same(vk.dequantize(a[..., :68], Q8_0), gguf.quants.dequantize(blocks, Q8_0))
