"""Copies between host arrays on several threads, while the caller keeps the GPU fed.

The threads run as little Python as they can, since they take turns at the GIL for it. An
executor's futures cost more than copying a chunk does.
"""

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import numpy as np

from vkcopy.core.arithmetic import ceil_div
from vkcopy.core.slicing import along

# One thread copies at a fraction of the bus's speed, and more than this gain nothing.
COUNT = min(12, os.cpu_count() or 1)
# Waking a thread takes about as long as copying this.
MIN_CHUNK_BYTES = 512 << 10
# A caller that waits for its helpers gains from them only with this much for each.
MIN_SHARE_BYTES = 2 << 20

Task = tuple[Any, ...]  # a function of NumPy's, and its arguments

_tasks: SimpleQueue = SimpleQueue()
_threads: list[threading.Thread] = []


class Moves:
    """Copies that are under way."""

    def __init__(self) -> None:
        self._running: list[threading.Lock] = []
        self._errors: list[Exception] = []

    def start(self, tasks: Sequence[Task]) -> None:
        # The interpreter has stopped its threads, or this is one of them, in a finalizer.
        if sys.is_finalizing() or not _start_threads() or threading.current_thread() in _threads:
            for function, *arguments in tasks:
                function(*arguments)
            return
        for task in tasks:
            done = threading.Lock()
            done.acquire()
            try:
                _tasks.put((task, done, self._errors))
            finally:
                self._running += (done,)

    def finish(self) -> None:
        while self._running:
            with self._running[-1]:
                del self._running[-1]
        if self._errors:
            raise self._errors.pop()


def run_together(tasks: Sequence[Task]) -> None:
    """The caller takes the first task, and returns when all are done."""
    (function, *arguments), *others = tasks
    if not others:
        function(*arguments)
        return
    moves = Moves()
    try:
        moves.start(others)
        function(*arguments)
        moves.finish()
    finally:
        moves.finish()  # Ctrl-C may have ended the first


def move(dst: np.ndarray, src: np.ndarray) -> None:
    """Copies between arrays of one type, perhaps in different byte orders, on enough threads."""
    run_together(chunks(dst, src, min(COUNT, dst.nbytes // MIN_SHARE_BYTES)))


def copy_alone(dst: np.ndarray, src: np.ndarray) -> None:
    if src.dtype is dst.dtype:
        dst[...] = src
    else:
        np.copyto(*_as_numpy_moves_them(dst, src))


def chunks(dst: np.ndarray, src: np.ndarray, count: int) -> list[Task]:
    """A copy as at most `count` tasks, and at least one."""
    dst, src = _as_numpy_moves_them(dst, src)
    if count < 2:
        return [(np.copyto, dst, src)]
    by_stride = sorted(range(dst.ndim), key=lambda axis: -abs(dst.strides[axis]))
    axis = max(by_stride, key=lambda axis: min(dst.shape[axis], 4 * count))
    step = ceil_div(dst.shape[axis], count)
    keys = [along(axis, slice(start, start + step)) for start in range(0, dst.shape[axis], step)]
    return [(np.copyto, dst[key], src[key]) for key in keys]


def _as_numpy_moves_them(dst: np.ndarray, src: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """NumPy moves integers without the GIL, which it does not promise for ml_dtypes' types."""
    if src.dtype.isbuiltin == 1 or src.dtype.kind == "c":
        return dst, src
    return _as_integers(dst), _as_integers(src)


def _as_integers(array: np.ndarray) -> np.ndarray:
    return array.view(np.dtype(f"u{array.itemsize}").newbyteorder(array.dtype.byteorder))


def _start_threads() -> bool:
    """Returns whether there are any. Two callers at once may start a few too many."""
    with suppress(RuntimeError):  # no thread can start during the interpreter's exit
        while len(_threads) < COUNT:
            thread = threading.Thread(target=_serve, name="vkcopy", daemon=True)
            thread.start()
            _threads.append(thread)
    return bool(_threads)


def _serve() -> None:
    while True:
        task, done, errors = _tasks.get()
        try:
            task[0](*task[1:])
        except Exception as error:
            errors.append(error)
        del task  # an idle thread must not keep a user's array alive
        done.release()
