"""PyTorch and JAX as peers.

A `runner` is None for a case that the peer does not have. After it has run, `output` is its result.
"""

import os
from functools import partial

import numpy as np

from bench.cases import Case, Copy, Join, Rows, Source, host_buffer
from bench.expressions import as_function, to_cuda
from bench.timing import Runner, repeating


class Torch:
    name = "PyTorch"

    def __init__(self) -> None:
        import torch

        if not torch.cuda.is_available():
            raise ImportError("PyTorch sees no GPU")
        self.torch = torch
        self.upload = partial(to_cuda, torch)
        self._buffers: dict = {}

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
        self.output = dst = torch.empty(case.shape, dtype=getattr(torch, case.dtype), device="cuda")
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

    def factors(self, case: Copy) -> list:
        return [self.upload(f) if np.ndim(f) else f for f in case.factors()]

    def _copy(self, case: Copy, dst):
        (src, flips), (scale, bias) = self.view(case.src), self.factors(case)
        if bias is not None:
            # Reversed channels cost no pass of their own if each is written by itself.
            if flips == [1]:
                parts = [(bias[c], src[:, -1 - c], scale[c], dst[:, c]) for c in range(len(bias))]
                return lambda: [self.torch.addcmul(*part, out=out) for *part, out in parts]
            return partial(self.torch.addcmul, bias, src, scale, out=dst)
        if scale is not None:
            return partial(self.torch.mul, src, scale, out=dst)
        return (lambda: dst.copy_(src.flip(flips))) if flips else partial(dst.copy_, src)


class CompiledTorch(Torch):
    """It fuses the reversals that cost PyTorch a pass, and takes seconds for each new shape."""

    name = "torch.compile"

    def runner(self, case: Case) -> Runner | None:
        if not isinstance(case, Copy | Join):
            return None
        types = [case.dtype, case.src.dtype] if isinstance(case, Copy) else []
        if any("float8" in t for t in types) and all("float8" in t or "int" in t for t in types):
            return None  # Triton casts an 8-bit float only to and from wider floats
        torch = self.torch
        torch._dynamo.reset()
        dtype, options = getattr(torch, case.dtype), {"memory_format": torch.contiguous_format}
        if isinstance(case, Join):
            inputs = [self.view(each)[0] for each in case.inputs]

            def function(*inputs):
                return torch.cat(inputs, case.axis)
        else:
            (src, flips), (scale, bias) = self.view(case.src), self.factors(case)
            inputs = [src]

            def function(x):
                x = x.flip(flips) if flips else x
                x = x if scale is None else x * scale if bias is None else x * scale + bias
                return x.to(dtype, copy=True, **options)

        if len(inputs) > 8:  # it unrolls over the inputs
            return None
        compiled = torch.compile(function, dynamic=False)

        def work() -> None:
            self.output = compiled(*inputs)

        return repeating(work, torch.cuda.synchronize)

    def expression(self, text: str, arrays: dict[str, np.ndarray]) -> tuple[str, dict]:
        """The text and the names with which `expressions.measure` runs PyTorch's `text`."""
        torch = self.torch
        torch._dynamo.reset()
        function = as_function(text, list(arrays), {"torch": torch, "F": torch.nn.functional})
        names = {name: self.upload(each) for name, each in arrays.items()}
        names |= {"run_once": torch.compile(function, dynamic=False)}
        return f"run_once({', '.join(arrays)})", names | {"wait": torch.cuda.synchronize}


class Jax:
    name = "XLA"

    def __init__(self) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        import jax

        if jax.default_backend() == "cpu":
            raise ImportError("JAX sees no GPU")
        jax.config.update("jax_enable_x64", True)
        self.jax = jax
        self._buffers: dict = {}

    def whole(self, src: Source):
        """The array that a source is a view of."""
        if len(self._buffers.get(src.dtype, ())) < src.end:
            self._buffers = dict(list(self._buffers.items())[-3:])
            self._buffers[src.dtype] = self.jax.device_put(host_buffer(src.dtype, src.end))
        return self._buffers[src.dtype][src.start : src.end].reshape(src.shape)

    def runner(self, case: Case) -> Runner | None:
        sources = case.inputs if isinstance(case, Join) else [case.src]
        if not isinstance(case, Copy | Join | Rows) or len(sources) > 8:
            return None
        inputs, numpy = list(map(self.whole, sources)), self.jax.numpy
        indices = numpy.asarray(case.indices()) if isinstance(case, Rows) else None

        def function(inputs, indices):
            x, *_ = views = [a[src.key].transpose(src.order) for a, src in zip(inputs, sources)]
            if isinstance(case, Join):
                return numpy.concatenate(views, case.axis)
            if isinstance(case, Rows) and case.scatter:
                return numpy.empty_like(x).at[indices].set(x, unique_indices=True)
            if isinstance(case, Rows):
                return x.at[indices].get(mode="promise_in_bounds")
            scale, bias = case.factors()
            x = x if scale is None else x * scale if bias is None else x * scale + bias
            return numpy.array(x, case.dtype, copy=True)

        compiled = self.jax.jit(function)

        def run(count: int) -> None:
            for _ in range(count):
                self.output = compiled(inputs, indices)
            self.output.block_until_ready()

        return run

    def expression(self, text: str, arrays: dict[str, np.ndarray]) -> tuple[str, dict]:
        """As for `CompiledTorch`. In `text`, `out` starts as `b`, and XLA may overwrite it."""
        function = as_function(text, ["out", *arrays], {"jnp": self.jax.numpy})
        compiled = self.jax.jit(function, donate_argnums=[0] * ("out" in text))
        given = list(map(self.jax.device_put, arrays.values()))
        latest = [self.jax.device_put(arrays["b"])]

        def run_once():
            latest[0] = compiled(latest[0], *given)
            return latest[0]

        return "run_once()", {"run_once": run_once, "wait": lambda: latest[0].block_until_ready()}
