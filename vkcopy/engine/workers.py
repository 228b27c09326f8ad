"""Copies between host arrays on several threads, while the caller keeps the GPU fed.

The threads run as little Python as they can, since they take turns at the GIL for it. An
executor's futures cost more than copying a chunk does.
"""

import os
import threading
from collections.abc import Sequence
from queue import SimpleQueue

import numpy as np

from vkcopy.engine.operands import along

# One thread copies at a fraction of the bus's speed, and more than this gain nothing.
COUNT = min(12, os.cpu_count() or 1)
# Waking a thread takes about as long as copying this.
MIN_CHUNK_BYTES = 512 << 10
# A caller that waits for its helpers gains from them only with this much for each.
MIN_SHARE_BYTES = 2 << 20

Pair = tuple[np.ndarray, np.ndarray]

_tasks: SimpleQueue = SimpleQueue()
_threads: list[threading.Thread] = []
_starting = threading.RLock()


class Moves:
    """Copies that are under way."""

    def __init__(self) -> None:
        self._running: list[threading.Lock] = []
        self._errors: list[Exception] = []

    def start(self, pairs: Sequence[Pair]) -> None:
        _start_threads()
        for dst, src in pairs:
            done = threading.Lock()
            done.acquire()
            try:
                _tasks.put((dst, src, done, self._errors))
            finally:
                self._running += (done,)

    def finish(self) -> None:
        while self._running:
            with self._running[-1]:
                del self._running[-1]
        if self._errors:
            raise self._errors.pop()


def move(dst: np.ndarray, src: np.ndarray) -> None:
    """Copies between arrays of one type, perhaps in different byte orders, taking one share."""
    own, *others = chunks(dst, src, min(COUNT, dst.nbytes // MIN_SHARE_BYTES))
    if not others:
        np.copyto(*own)
        return
    moves = Moves()
    try:
        moves.start(others)
        np.copyto(*own)
        moves.finish()
    finally:
        moves.finish()  # Ctrl-C may have ended the first


def chunks(dst: np.ndarray, src: np.ndarray, count: int) -> list[Pair]:
    """At most `count` matching parts, and at least one."""
    if src.dtype.isbuiltin != 1 and src.dtype.kind != "c":
        dst, src = _as_integers(dst), _as_integers(src)
    if count < 2:
        return [(dst, src)]
    by_stride = sorted(range(dst.ndim), key=lambda axis: -abs(dst.strides[axis]))
    axis = max(by_stride, key=lambda axis: min(dst.shape[axis], 4 * count))
    step = -(-dst.shape[axis] // count)
    keys = [along(axis, slice(start, start + step)) for start in range(0, dst.shape[axis], step)]
    return [(dst[key], src[key]) for key in keys]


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
