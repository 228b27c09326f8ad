"""ggml's Vulkan back end as a peer, through ctypes."""

import ctypes
from ctypes import c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from bench.cases import Blocks, Case, Copy, Join, Source
from bench.timing import Runner

TYPES = {"float32": 0, "float16": 1}
MAX_NODES = 2048
P = c_void_p


class _InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", P), ("no_alloc", c_bool))


SIGNATURES = {
    "backend_vk_init": (P, c_size_t),
    "backend_supports_op": (c_bool, P, P),
    "backend_alloc_ctx_tensors": (P, P, P),
    "backend_buffer_free": (None, P),
    "backend_tensor_set": (None, P, P, c_size_t, c_size_t),
    "backend_tensor_get": (None, P, P, c_size_t, c_size_t),
    "backend_graph_compute": (c_int, P, P),
    "init": (P, _InitParams),
    "free": (None, P),
    "new_tensor_4d": (P, P, c_int, *[c_int64] * 4),
    "permute": (P, P, P, *[c_int] * 4),
    "cpy": (P, P, P, P),
    "scale": (P, P, P, c_float),
    "concat": (P, P, P, P, c_int),
    "new_graph_custom": (P, P, c_size_t, c_bool),
    "build_forward_expand": (None, P, P),
    "graph_add_node": (None, P, P),
}


class Ggml:
    name = "ggml"

    def __init__(self, folder: Path) -> None:
        def find(pattern: str) -> str:
            if path := next(folder.rglob(pattern), None):
                return str(path)
            raise SystemExit(f"no {pattern} under {folder}")

        ctypes.CDLL(find("libggml-base.so*"), ctypes.RTLD_GLOBAL)
        self._library = ctypes.CDLL(find("libggml-vulkan.so*"))
        self.backend = self.call("backend_vk_init", 0)
        self._context = self._buffer = None

    def call(self, name: str, *args):
        function = getattr(self._library, f"ggml_{name}")
        function.restype, *function.argtypes = SIGNATURES[name]
        return function(*args)

    def runner(self, case: Case) -> Runner | None:
        if self._context:
            self.call("backend_buffer_free", self._buffer)
            self.call("free", self._context)
        self._context, self._buffer = self.call("init", _InitParams(8 << 20, None, True)), None
        self._uploads: list[tuple[int, np.ndarray]] = []
        self.result = self._operation(case)
        if not self.result or not self.call("backend_supports_op", self.backend, self.result):
            return None
        self._buffer = self.call("backend_alloc_ctx_tensors", self._context, self.backend)
        for tensor, data in self._uploads:
            self.call("backend_tensor_set", tensor, data.ctypes.data, 0, data.nbytes)
        graphs: dict[int, int] = {}
        self._case = case

        def run(count: int) -> None:
            if count not in graphs:
                graphs[count] = self.call("new_graph_custom", self._context, MAX_NODES, False)
                self.call("build_forward_expand", graphs[count], self.result)
                for _ in range(count - 1):
                    self.call("graph_add_node", graphs[count], self.result)
            self.call("backend_graph_compute", self.backend, graphs[count])

        return run

    @property
    def output(self) -> np.ndarray:
        values = np.empty(self._case.shape, self._case.dtype)
        self.call("backend_tensor_get", self.result, values.ctypes.data, 0, values.nbytes)
        return values

    @output.setter
    def output(self, _: None) -> None:
        """Its memory goes when the next case comes."""

    def _tensor(self, ggml_type: int, shape: tuple[int, ...], data: Source | None = None) -> int:
        tensor = self.call("new_tensor_4d", self._context, ggml_type, *[*shape[::-1], 1, 1, 1][:4])
        if data:
            self._uploads.append((tensor, Source(data.shape, data.dtype, start=data.start).host()))
        return tensor

    def _view(self, src: Source) -> int:
        tensor, rank = self._tensor(TYPES[src.dtype], src.shape, src), len(src.shape)
        if not src.axes:
            return tensor
        places = [rank - 1 - src.axes.index(rank - 1 - axis) for axis in range(rank)]
        return self.call("permute", self._context, tensor, *places, *range(rank, 4))

    def _operation(self, case: Case) -> int | None:
        if isinstance(case, Blocks) and case.values.dtype == "float32":
            kinds = [0, case.form.ggml_type][:: 1 if case.encode else -1]
            src = self._tensor(kinds[0], case.values.shape, case.src)
            return self.call("cpy", self._context, src, self._tensor(kinds[1], case.values.shape))
        sources = case.inputs if isinstance(case, Join) else [case.src]
        if any(s.key or len(s.shape) > 4 or s.dtype not in TYPES for s in sources):
            return None
        if isinstance(case, Join) and len(sources) == 2:
            axis = len(case.shape) - 1 - case.axis
            return self.call("concat", self._context, *map(self._view, sources), axis)
        if not isinstance(case, Copy) or case.dtype not in TYPES or case.bias:
            return None
        src = self._view(case.src)
        if case.scale:
            return self.call("scale", self._context, src, case.scale)
        return self.call("cpy", self._context, src, self._tensor(TYPES[case.dtype], case.shape))
