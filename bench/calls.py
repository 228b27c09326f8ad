"""The cost of small calls: on layouts seen before, and on ones that change with every call."""

from collections.abc import Callable, Iterator
from itertools import cycle
from time import perf_counter

import numpy as np

import vkcopy as vk
from bench import expressions
from bench.timing import Measurement
from vkcopy.check.oracle import require_same

TRIALS = 5

# Our expression and PyTorch's, over the names that `operands` makes. None if it has no such call.
QUEUED = [
    ("vk.copyto(out, a); out", "out.copy_(a); out"),
    ("out[...] = a; out", "out[...] = a; out"),
    ("out[5] = 3.0; out[5]", "out[5] = 3.0; out[5]"),
    ("a.copy()", "a.clone()"),
    ("a.T.copy()", "a.T.contiguous()"),
    ("a.T.flatten()", "a.T.flatten()"),
    ("a.astype('f2')", "a.half()"),
    ("vk.scale(a, 1.5)", "a * 1.5"),
    ("vk.scale(a, row, row)", "torch.addcmul(row, a, row)"),
    ("vk.zeros((96, 48), 'f4')", "torch.zeros((96, 48), device='cuda')"),
    ("vk.full((96, 48), 2.5, 'f4')", "torch.full((96, 48), 2.5, device='cuda')"),
    ("vk.ones_like(a)", "torch.ones_like(a)"),
    ("vk.concatenate([a, b])", "torch.cat([a, b])"),
    ("vk.stack([a, b], 1)", "torch.stack([a, b], 1)"),
    ("vk.concatenate([a, b] * 4)", "torch.cat([a, b] * 4)"),
    ("vk.hstack([a, b])", "torch.hstack([a, b])"),
    ("vk.vstack([a, row])", "torch.vstack([a, row])"),
    ("vk.tile(a, (2, 2))", "a.repeat(2, 2)"),
    ("vk.repeat(a, 2, 0)", "a.repeat_interleave(2, 0)"),
    ("vk.roll(a, 5, 1)", "torch.roll(a, 5, 1)"),
    ("vk.pad(a, 2)", "F.pad(a, (2, 2, 2, 2))"),
    ("vk.where(mask, a, b)", "torch.where(mask, a, b)"),
    ("vk.copyto(out, a, where=mask); out", "torch.where(mask, a, out, out=out); out"),
    ("out[mask] = 0.0; out", "out[mask] = 0.0; out"),
    ("a[index]", "a[index]"),
    ("vk.take(a, index, 1)", "a.index_select(1, index)"),
    ("a[index, index]", "a[index, index]"),
    ("out[index] = rows; out", "out[index] = rows; out"),
    ("out[slot] = row; out", "out[slot] = row; out"),
    ("cache[:, 7] = token; cache", "cache[:, 7] = token; cache"),
    ("cache[index, :, index] = 1.0; cache", "cache[index, :, index] = 1.0; cache"),
    ("vk.take_along_axis(a, ranks, 1)", "a.gather(1, ranks)"),
    ("vk.put_along_axis(out, ranks, a, 1); out", "out.scatter_(1, ranks, a); out"),
    ("vk.quantize(wide, 'q8_0')", None),
]
VIEWS = [
    ("a.T", "a.T"),
    ("a[2:9, ::2]", "a[2:9, ::2]"),
    ("a[3]", "a[3]"),
    ("a.reshape(48, 96)", "a.reshape(48, 96)"),
    ("cache.transpose(1, 0, 2)", "cache.permute(1, 0, 2)"),
    ("a.swapaxes(0, 1)", "a.swapaxes(0, 1)"),
    ("a.mT", "a.mT"),
    ("a.view('i4')", "a.view(torch.int32)"),
    ("a.ravel()", "a.ravel()"),
    ("slot.squeeze()", "slot.squeeze()"),
    ("vk.moveaxis(cache, 0, 2)", "torch.moveaxis(cache, 0, 2)"),
    ("vk.expand_dims(a, 1)", "torch.unsqueeze(a, 1)"),
    ("vk.broadcast_to(row, (9, 48))", "torch.broadcast_to(row, (9, 48))"),
    ("vk.broadcast_arrays(a, row)[1]", "torch.broadcast_tensors(a, row)[1]"),
    ("vk.split(a, 4)[1]", "torch.chunk(a, 4)[1]"),
    ("vk.unstack(rows)[1]", "torch.unbind(rows)[1]"),
    ("vk.rot90(a)", "torch.rot90(a)"),
]
WITH_THE_HOST = [
    ("vk.asarray(host)", "host.cuda()"),
    ("vk.copyto(out, host); out", "out.copy_(host); out"),
    ("a[[3, 1, 4]]", "a[[3, 1, 4]]"),
    ("a.numpy()", "a.cpu()"),
    ("slot.item()", "slot.item()"),
    ("a[3, 4].item()", "a[3, 4].item()"),
    ("a[mask]", "a[mask]"),
    ("vk.copyto(out, a), vk.synchronize(); out", "out.copy_(a), torch.cuda.synchronize(); out"),
]
CHANGING = [
    ("keys[:, :length()].copy()", "keys[:, :length()].clone()"),
    (
        "keys[:, :length()].transpose(1, 0, 2).copy()",
        "keys[:, :length()].permute(1, 0, 2).contiguous()",
    ),
    (
        "keys[:, :length()].transpose(0, 2, 1).copy()",
        "keys[:, :length()].permute(0, 2, 1).contiguous()",
    ),
    ("vk.concatenate([keys[:, :length()], key], 1)", "torch.cat([keys[:, :length()], key], 1)"),
    (
        "[vk.concatenate([keys[:, :n], key], 1) for n in [length()] * 2][1]",
        "[torch.cat([keys[:, :n], key], 1) for n in [length()] * 2][1]",
    ),
    ("vk.concatenate(shuffled())", "torch.cat(shuffled())"),
]
GROUPS = {"queued": QUEUED, "view": VIEWS, "with the host": WITH_THE_HOST, "changing": CHANGING}
LENGTHS = range(100, 10_100)  # more than the cache of routes remembers


def operands(upload: Callable, on_host: Callable) -> dict:
    rng = np.random.default_rng(0)

    def floats(*shape: int) -> np.ndarray:
        return rng.integers(-99, 99, shape).astype("f4")  # fused arithmetic is exact on these

    arrays = {name: floats(96, 48) for name in ("a", "b", "out")} | {
        "row": floats(48),
        "rows": floats(8, 48),
        "wide": floats(48, 96),
        "cache": floats(48, 16, 48),
        "token": floats(48, 48),
        "mask": rng.random((96, 48)) < 0.5,
        "index": rng.permutation(48)[:8],
        "slot": np.array([3]),
        "ranks": np.argsort(rng.random((96, 48)), 1),
        "keys": floats(2, LENGTHS[-1], 64).astype("f2"),
        "key": floats(2, 1, 64).astype("f2"),
    }
    names = {name: upload(each) for name, each in arrays.items()} | {
        "host": on_host(floats(96, 48))
    }
    ragged = [upload(floats(n, 64)) for n in rng.integers(1, 200, 256)]
    orders = [[ragged[i] for i in rng.permutation(256)] for _ in range(500)]
    names["ragged"] = ragged
    return names | {"length": cycle(LENGTHS).__next__, "shuffled": cycle(orders).__next__}


def _unchanging(names: dict) -> dict:
    return {"length": lambda: 777, "shuffled": lambda: names["ragged"]}


def calls(torch) -> Iterator[Measurement]:
    names = expressions.sides(torch, operands)
    for group, rows in GROUPS.items():
        for texts in rows:
            seconds = expressions.measure(texts, names, TRIALS, _unchanging)
            yield f"{group}: {texts[0].partition('; ')[0]}", 0, seconds
    yield _many_inputs(torch)


def _many_inputs(torch) -> Measurement:
    host = np.random.default_rng(0).random((100_000, 3, 16), np.float32)
    runs = {"vkcopy": (vk.concatenate, list(vk.asarray(host)), vk.synchronize)}
    if torch:
        runs["PyTorch"] = torch.cat, list(torch.from_numpy(host).cuda()), torch.cuda.synchronize
    times = {}
    for who, (join, inputs, wait) in runs.items():
        join(inputs[:20])
        start = perf_counter()
        result = join(inputs)
        wait()
        times[who] = perf_counter() - start
        require_same(np.asarray(result.cpu() if who == "PyTorch" else result), host.reshape(-1, 16))
    return "a first join of 100,000 inputs", 0, times
