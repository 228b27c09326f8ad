"""Captures work instead of running it."""

from __future__ import annotations

import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING

from vkcopy.runtime.commands import Work
from vkcopy.runtime.storage import Storage

if TYPE_CHECKING:
    from vkcopy.runtime.context import Context


def _caller() -> object:
    """The running asyncio task, or else the thread."""
    asyncio = sys.modules.get("asyncio")
    in_loop = asyncio and asyncio._get_running_loop()
    return (in_loop and asyncio.current_task()) or threading.get_ident()  # type: ignore[union-attr]


class Recording:
    """The work of one thread or task on each device, with all the memory that it touches."""

    def __init__(self) -> None:
        self.caller: object = _caller()
        self.works: dict[Context, list[Work]] = defaultdict(list)
        self.storages: dict[Storage, None] = {}
        self.written: dict[Storage, None] = {}
        self.mirrors: list[Storage] = []  # copies of other libraries' tensors

    def add(
        self,
        context: Context,
        works: Sequence[Work],
        written: Sequence[Storage],
        touched: Sequence[Storage],
    ) -> None:
        context.queue.check_usable()
        self.works[context] += works
        self.written |= dict.fromkeys(written)
        self.storages |= dict.fromkeys(touched)


# A task or thread that starts inside a recording may inherit this, so `current` checks the caller.
active: ContextVar[Recording | None] = ContextVar("recording", default=None)


def current() -> Recording | None:
    recording = active.get()
    return recording if recording and recording.caller == _caller() else None


def refuse_while_recording(what: str) -> None:
    if active.get() and current():
        raise ValueError(f"{what} cannot be recorded: a graph holds only work on device arrays")
