"""PyTorch and JAX as peers. A `runner` is None for a case that the peer does not have."""

import os
from functools import partial

import numpy as np

from bench.cases import Case, Copy, Join, Rows, Source, host_buffer
from bench.timing import Runner, repeating


class Torch:
    name = "PyTorch"

    def __init__(self) -> None:
        import torch

        if not torch.cuda.is_available():
            raise ImportError("PyTorch sees no GPU")
        self.torch = torch
        self._buffers: dict = {}

    def upload(self, array: np.ndarray):
        bits = self.torch.from_numpy(array.reshape(-1).view(np.uint8)).cuda()
        return bits.view(getattr(self.torch, array.dtype.name)).reshape(array.shape)

    def view(self, src: Source):
        """The view without its reversals, which PyTorch cannot express, and their axes."""
        if len(self._buffers.get(src.dtype, ())) < src.end:
            self._buffers = dict(list(self._buffers.items())[-3:])
            self._buffers[src.dtype] = self.upload(host_buffer(src.dtype, src.end))
        backwards = [axis for axis, part in enumerate(src.key) if part.step == -1]
        key = tuple(slice(None) if part.step == -1 else part for part in src.key)
        view = self._buffers[src.dtype][src.start : src.end].reshape(src.shape)[key]
        return view.permute(src.order), [src.order.index(axis) for axis in backwards]

    def runner(self, case: Case) -> Runner | None:
        torch = self.torch
        dst = torch.empty(case.shape, dtype=getattr(torch, case.dtype), device="cuda")
        if isinstance(case, Join):
            work = partial(torch.cat, [self.view(x)[0] for x in case.inputs], case.axis, out=dst)
        elif isinstance(case, Copy):
            work = self._copy(case, dst)
        elif isinstance(case, Rows):
            src, indices = self.view(case.src)[0], self.upload(case.indices())
            gather = partial(torch.index_select, src, 0, indices, out=dst)
            work = partial(dst.index_copy_, 0, indices, src) if case.scatter else gather
        else:
            return None
        return repeating(work, torch.cuda.synchronize)

    def _copy(self, case: Copy, dst):
        src, flips = self.view(case.src)
        scale, bias = (self.upload(f) if np.ndim(f) else f for f in case.factors())
        if bias is not None:
            return lambda: self.torch.addcmul(
                bias, src.flip(flips) if flips else src, scale, out=dst
            )
        if scale is not None:
            return partial(self.torch.mul, src, scale, out=dst)
        return (lambda: dst.copy_(src.flip(flips))) if flips else partial(dst.copy_, src)


class Jax:
    name = "XLA"

    def __init__(self) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        import jax

        if jax.default_backend() == "cpu":
            raise ImportError("JAX sees no GPU")
        self.jax = jax

    def runner(self, case: Case) -> Runner | None:
        if not isinstance(case, Copy) or case.src.key or not case.src.axes or case.scale:
            return None
        if np.dtype(case.dtype).itemsize > 4:
            return None
        src = self.jax.device_put(Source(case.src.shape, case.src.dtype).host())
        compiled = self.jax.jit(lambda x: x.transpose(case.src.order).astype(case.dtype))

        def run(count: int) -> None:
            for _ in range(count):
                result = compiled(src)
            result.block_until_ready()

        return run
