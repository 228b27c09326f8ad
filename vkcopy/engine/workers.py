"""Runs the pieces of a host transfer on several threads."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")

# One thread copies at a fraction of the bus's speed, and more than this gain nothing.
COUNT = min(12, os.cpu_count() or 1)
_pool = ThreadPoolExecutor(COUNT, thread_name_prefix="vkcopy")


def run_all(task: Callable[[T], None], items: Iterator[T], threads: int) -> None:
    """The caller's thread takes part. After an error or Ctrl-C, tasks under way still finish."""
    lock, stop = threading.Lock(), threading.Event()

    def work() -> None:
        try:
            while not stop.is_set():
                with lock:
                    item = next(items, None)
                if item is None:
                    return
                task(item)
        except BaseException:
            stop.set()
            raise

    helpers = []
    try:
        for _ in range(min(threads, COUNT) - 1):
            helpers.append(_pool.submit(work))
        work()
    finally:
        stop.set()
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
