"""Whole jobs that start or end in PyTorch's CUDA tensors."""

from collections.abc import Iterator

import gguf
import numpy as np

import vkcopy as vk
from bench.cases import Source
from bench.expressions import sample, to_cuda
from bench.timing import Measurement, elapsed, race, repeating
from vkcopy.check.oracle import require_same

TRIALS = 5
Q4_K = gguf.GGMLQuantizationType.Q4_K


def _race(torch, ours, theirs=None) -> dict[str, float]:
    works = {"vkcopy": ours} | ({"PyTorch": theirs} if theirs else {})
    return race({who: repeating(f, torch.cuda.synchronize) for who, f in works.items()}, TRIALS)


def _shared(torch, array: np.ndarray):
    return torch.from_dlpack(vk.asarray(array).cuda())


def _transposes(torch) -> Iterator[Measurement]:
    host = Source((16384, 16384), "float16").host()
    for where, source, target in (
        ("in shared memory", _shared, _shared),
        ("from PyTorch's own tensor", to_cuda, _shared),
        ("between PyTorch's own tensors", to_cuda, to_cuda),
    ):
        src, dst, expected = source(torch, host), target(torch, host), to_cuda(torch, host)

        def ours(src=src, dst=dst) -> None:
            src[0, :1].add_(0)  # PyTorch has had its turn, so the GPU must switch both ways
            vk.copyto(dst, src.T)

        seconds = _race(torch, ours, lambda src=src, out=expected: out.copy_(src.T))
        assert torch.equal(dst, expected)
        yield f"transpose f16 (16384,16384) {where}", 2 * host.nbytes, seconds


def _handovers(torch) -> Iterator[Measurement]:
    a, b = vk.zeros((2, 100, 64), "f4")
    tensor = torch.from_dlpack(a.cuda())
    with vk.record() as graph:
        for dst, src in zip(b, a):
            vk.copyto(dst, src)
    for case, work in (
        ("a handover there and back", lambda: vk.copyto(b, a)),
        ("the same with a graph of 100 operations", graph.replay),
    ):
        seconds = _race(torch, lambda work=work: (tensor.add_(1), work()))
        require_same(b.numpy(), tensor.cpu().numpy())
        yield case, 0, seconds


def _decoded_by_pytorch(torch, blocks):
    blocks = blocks.reshape(-1, 144)
    d, dmin = blocks[:, :4].contiguous().view(torch.float16).float().unbind(1)
    low, high, extra = blocks[:, 4:16].reshape(-1, 3, 4).unbind(1)
    scales = torch.cat([low & 63, extra & 15 | low >> 6 << 4], 1) * d[:, None]
    minimums = torch.cat([high & 63, extra >> 4 | high >> 6 << 4], 1) * dmin[:, None]
    codes = blocks[:, 16:].reshape(-1, 4, 1, 32)
    codes = torch.cat([codes & 15, codes >> 4], 2).reshape(-1, 8, 32)
    return (codes * scales[..., None] - minimums[..., None]).bfloat16().reshape(14336, 4096)


def _weights(torch) -> Measurement:
    blocks = Source((32, 14336, 4096 // 256, 144), "uint8").host().copy()
    blocks[..., :4].view("f2")[...] = 2.0**-10
    matrices = list(blocks.reshape(32, 14336, -1))

    def ours() -> list:
        decoded = [vk.dequantize(m, Q4_K, "bfloat16") for m in matrices]
        return [torch.from_dlpack(each.cuda()) for each in decoded]  # each would wait for the GPU

    def theirs() -> list:
        return [_decoded_by_pytorch(torch, torch.from_numpy(m).cuda()) for m in matrices]

    def with_gguf():
        return torch.from_numpy(gguf.quants.dequantize(matrices[-1], Q4_K)).cuda().bfloat16()

    for result in (ours()[-1], theirs()[-1]):
        require_same(sample(result), sample(with_gguf()))
    seconds = _race(torch, ours, theirs)
    seconds["gguf"] = 32 * elapsed(repeating(with_gguf, torch.cuda.synchronize), 1)
    return "32 host q4_K (14336,4096) to bfloat16 tensors", 0, seconds


def _frames(torch) -> Measurement:
    frames = Source((64, 1080, 1920, 3), "uint8").host()
    scale, bias = np.float32([[0.0171, 0.0175, 0.0174], [-2.1, -2.0, -1.8]])[..., None, None]
    ours = _shared(torch, np.zeros((64, 3, 1080, 1920), "f2"))
    theirs, factors = torch.empty_like(ours), [to_cuda(torch, each) for each in (bias, scale)]
    on_device = {"scale": vk.asarray(scale), "bias": vk.asarray(bias)}

    def by_pytorch() -> None:
        planes = torch.from_numpy(frames).cuda().permute(0, 3, 1, 2)
        torch.addcmul(factors[0], planes, factors[1], out=theirs)

    planes = frames.transpose(0, 3, 1, 2)
    seconds = _race(torch, lambda: vk.copyto(ours, planes, **on_device), by_pytorch)
    np.testing.assert_allclose(sample(ours), sample(theirs), atol=2e-3)  # PyTorch fuses
    return "64 host u8 1080p frames to a normalised f16 NCHW tensor", 0, seconds


def sharing(torch) -> Iterator[Measurement]:
    if torch:
        yield from _transposes(torch)
        yield from _handovers(torch)
        yield _weights(torch)
        yield _frames(torch)
        vk.default_device().empty_cache()
