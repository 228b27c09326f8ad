"""Runs a case with vkcopy."""

from functools import partial

import numpy as np

import vkcopy as vk
from bench.cases import Blocks, Case, Copy, Join, Source, host_buffer
from bench.timing import Runner, repeating


class Subject:
    name = "vkcopy"

    def __init__(self) -> None:
        self._buffers: dict[str, vk.Array] = {}

    def view(self, src: Source) -> vk.Array:
        if len(self._buffers.get(src.dtype, ())) < src.end:
            most = max(src.end, (1 << 30) // np.dtype(src.dtype).itemsize)
            self._buffers = dict(list(self._buffers.items())[-3:])
            self._buffers[src.dtype] = vk.asarray(host_buffer(src.dtype, src.end)[:most])
        return src.view(self._buffers[src.dtype])

    def runner(self, case: Case) -> Runner:
        self.output = dst = vk.zeros(case.shape, case.dtype)
        if isinstance(case, Join):
            work = partial(vk.concatenate, [self.view(x) for x in case.inputs], case.axis, dst)
        elif isinstance(case, Copy):
            scale, bias = (vk.asarray(f) if np.ndim(f) else f for f in case.factors())
            work = partial(vk.copyto, dst, self.view(case.src), "unsafe", scale=scale, bias=bias)
        elif isinstance(case, Blocks):
            convert = vk.quantize if case.encode else vk.dequantize
            work = partial(convert, self.view(case.src), case.qtype, out=dst)
        elif case.scatter:
            work = partial(dst.__setitem__, vk.asarray(case.indices()), self.view(case.src))
        else:
            work = partial(vk.take, self.view(case.src), vk.asarray(case.indices()), 0, dst)
        return repeating(work, vk.synchronize)
