"""Copies between host arrays on several threads, while the caller keeps the GPU fed.

The threads run almost no Python, so they hardly contend for the GIL. An executor's futures cost
more than copying a chunk does.
"""

import os
import threading
from queue import SimpleQueue

import numpy as np

from vkcopy.engine.operands import along

# One thread copies at a fraction of the bus's speed, and more than this gain nothing.
COUNT = min(12, os.cpu_count() or 1)
# Waking a thread takes about as long as copying this.
MIN_CHUNK_BYTES = 512 << 10

_tasks: SimpleQueue = SimpleQueue()
_threads: list[threading.Thread] = []
_starting = threading.Lock()


class Moves:
    """Copies that are under way."""

    def __init__(self) -> None:
        self._running: list[threading.Lock] = []
        self._errors: list[Exception] = []

    def start(self, dst: np.ndarray, src: np.ndarray, chunks: int) -> None:
        """Copies in at most `chunks` parts; with 0, at once on this thread."""
        if src.dtype.isbuiltin != 1 and src.dtype.kind != "c":
            dst, src = _as_integers(dst), _as_integers(src)
        if not chunks:
            np.copyto(dst, src)
            return
        _start_threads()
        by_stride = sorted(range(dst.ndim), key=lambda axis: -abs(dst.strides[axis]))
        axis = max(by_stride, key=lambda axis: min(dst.shape[axis], 4 * chunks))
        step = -(-dst.shape[axis] // chunks)
        for start in range(0, dst.shape[axis], step):
            key = along(axis, slice(start, start + step))
            done = threading.Lock()
            done.acquire()
            try:
                _tasks.put((dst[key], src[key], done, self._errors))
            finally:
                self._running += (done,)

    def finish(self) -> None:
        while self._running:
            with self._running[-1]:
                del self._running[-1]
        if self._errors:
            raise self._errors.pop()


def move(dst: np.ndarray, src: np.ndarray) -> None:
    """Copies between arrays of one type, perhaps in different byte orders."""
    Moves().start(dst, src, 0)


def _as_integers(array: np.ndarray) -> np.ndarray:
    """NumPy moves these without the GIL, which it does not promise for the types of ml_dtypes."""
    return array.view(np.dtype(f"u{array.itemsize}").newbyteorder(array.dtype.byteorder))


def _start_threads() -> None:
    with _starting:
        while len(_threads) < COUNT:
            thread = threading.Thread(target=_serve, name="vkcopy", daemon=True)
            thread.start()
            _threads.append(thread)


def _serve() -> None:
    while True:
        dst, src, done, errors = _tasks.get()
        try:
            np.copyto(dst, src)
        except Exception as error:
            errors.append(error)
        del dst, src  # an idle thread must not keep a user's array alive
        done.release()
