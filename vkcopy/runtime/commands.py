"""Lists of dispatches with their barriers: for one submit, or for a recording."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from vkcopy.runtime.hazards import Hazards, Range

if TYPE_CHECKING:
    from vkcopy.runtime import kp

MAX_DISPATCHES = 4096


class Launch(NamedTuple):
    """A planned dispatch, made ready for one device."""

    algorithm: kp.Algorithm
    grid: tuple[int, int, int]
    offsets: tuple[int, ...]
    parameters: bytes  # the push constants that follow the four addresses
    traffic: int
    table: Any  # the memory that `parameters` points to
    kernel: Any = None

    def push_constants(self, *addresses: int) -> bytes:
        words = [a + b for a, b in zip((*addresses, 0, 0, 0), (*self.offsets, 0, 0))]
        return self.kernel.bind(*words[: len(self.kernel.operands)], self.parameters)


class CommandList:
    def __init__(self, dispatches: kp.OpDispatchList) -> None:
        self.dispatches = dispatches
        self.hazards = Hazards()
        self.count = 0
        self.traffic = self.traffic_when_fed = 0
        self.held: list[Any] = []  # what must outlive the work
        self.claimed = False  # by an operation that is being added


class Recorder:
    """Fills command lists, each small enough for one submit."""

    def __init__(self, submit_bytes: int) -> None:
        from vkcopy.runtime import kp

        self._new_dispatches = kp.OpDispatchList
        self._submit_bytes = submit_bytes
        self._open = CommandList(self._new_dispatches())

    def _close_list(self) -> None:
        """Passes the open list on and starts another. A list ends with a barrier."""
        raise NotImplementedError

    def _claim(self, count: int, traffic: int, own: CommandList | None = None) -> CommandList:
        """The open list, once it has room. Its books count the work before that is added.

        A list under another's claim was left by Ctrl-C, or a signal handler has cut in. Its
        hazards are half noted, so it is closed, and an operation that finds it so starts again.
        """
        commands = self._open
        while (commands.claimed and commands is not own) or (
            commands.count
            and (
                commands.traffic + traffic > self._submit_bytes or commands.count >= MAX_DISPATCHES
            )
        ):
            self._close_list()
            commands = self._open
        commands.claimed = True
        commands.count += count
        commands.traffic += traffic
        return commands

    def _add(
        self,
        launches: Sequence[tuple[Launch, bytes]],
        reads: Sequence[Range],
        writes: Sequence[Range],
    ) -> None:
        """The launches of one operation, with their push constants. They need no order."""
        admitted = None
        for launch, push in launches:
            while True:
                commands = self._claim(1, launch.traffic, admitted)
                commands.held.append(launch)
                barrier = commands is not admitted and commands.hazards.admit(reads, writes)
                if commands is self._open:
                    break
            x, y, z = launch.grid
            commands.dispatches.add(launch.algorithm, push, x, y, z, barrier)
            admitted = commands
        if admitted:
            admitted.claimed = False

    def _extend(self, recording: Recording) -> None:
        for part in recording.lists:
            while True:
                commands = self._claim(part.count, part.traffic)
                commands.held.append(recording)
                commands.hazards.block_everything()
                if commands is self._open:
                    break
            commands.dispatches.extend(part.dispatches)
            commands.claimed = False


class Recording(Recorder):
    """Work that is captured instead of run. It holds every operand."""

    def __init__(self, submit_bytes: int) -> None:
        super().__init__(submit_bytes)
        self.lists: list[CommandList] = []
        self._open.hazards.block_everything()  # a replay follows work that is unknown here

    def _close_list(self) -> None:
        following = CommandList(self._new_dispatches())
        following.hazards.block_everything()
        closed, self._open = self._open, following
        self.lists.append(closed)

    def run(
        self,
        launches: Sequence[tuple[Launch, bytes]],
        reads: Sequence[Range],
        writes: Sequence[Range],
        blocks: Sequence[Any],
    ) -> None:
        self._add(launches, reads, writes)
        self._open.held.append(blocks)

    def replay(self, recording: Recording) -> None:
        self._extend(recording)

    def finish(self) -> None:
        if self._open.count:
            self._close_list()


class _Capture(threading.local):
    """While this thread records: a recording for each device that it has used."""

    recordings: dict[Any, Recording] | None = None


capture = _Capture()
