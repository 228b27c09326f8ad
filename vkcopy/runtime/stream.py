"""A device's queue: batches work into submits, and waits for them."""

from __future__ import annotations

import atexit
import os
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NoReturn

from vkcopy.errors import DeviceError
from vkcopy.runtime.commands import CommandList, Launch, Recorder, Recording
from vkcopy.runtime.discovery import FORKED
from vkcopy.runtime.hazards import Range

if TYPE_CHECKING:
    from vkcopy.runtime import kp

# After this share of a full submit, or this many dispatches, see if the GPU is about to run dry.
EAGER_SHARE = 16
EAGER_DISPATCHES = 64
MAX_IN_FLIGHT = 16
# Staging in the open list: little, so that it comes back while it is still in the CPU's cache.
MAX_HELD_BYTES = 512 << 10
MAX_IN_FLIGHT_BYTES = 32 << 20  # of staging, past which a submit waits for earlier ones
SLEEP_NS = 50_000_000  # between chances for Ctrl-C


class Submit:
    """`lock` lets one thread at a time touch the sequence, and its signal handlers too."""

    def __init__(self, sequence: kp.Sequence) -> None:
        self.sequence = sequence
        self.held: list[Any] = []
        self.held_bytes = 0
        self.lock = threading.RLock()
        self.watched = self.done = False


class Stream(Recorder):
    def __init__(self, manager: kp.Manager, submit_bytes: int, spin_ns: int) -> None:
        super().__init__(submit_bytes)
        self.failure: str | None = None
        self._manager = manager
        self._spin_ns = spin_ns
        self._eager_bytes = submit_bytes // EAGER_SHARE
        self._lock = threading.RLock()
        self._in_flight: deque[Submit] = deque()
        self._idle: list[kp.Sequence] = []
        self._held_bytes = 0
        self._last_thread: int | None = None
        _streams.add(self)

    @property
    def disowned(self) -> bool:
        return self.failure == FORKED

    def check_usable(self) -> None:
        if self.failure:
            raise DeviceError(self.failure)

    def run(
        self,
        launches: Sequence[tuple[Launch, bytes]],
        reads: Sequence[Range],
        writes: Sequence[Range],
        blocks: Sequence[Any] = (),
    ) -> None:
        """Device memory needs no holding: a later user of the same addresses meets a barrier."""
        with self._lock:
            if self.failure:
                raise DeviceError(self.failure)
            self._add(launches, reads, writes)
            commands = self._open
            due = commands.traffic - commands.traffic_when_fed >= self._eager_bytes
            if due or commands.count % EAGER_DISPATCHES == 0:
                commands.traffic_when_fed = commands.traffic
                self._feed()

    def replay(self, recording: Recording) -> None:
        with self._lock:
            self.check_usable()
            self._extend(recording)
            self._feed()

    def hold(self, host_memory: Any, nbytes: int) -> None:
        """Keeps host memory from reuse until the work queued so far has run."""
        with self._lock:
            if self._open.count:
                self._open.held.append(host_memory)
                self._held_bytes += nbytes
                if self._held_bytes >= MAX_HELD_BYTES:
                    self._close_list()
            elif self._in_flight:
                self._in_flight[-1].held_bytes += nbytes
                self._in_flight[-1].held.append(host_memory)

    def barrier(self) -> None:
        with self._lock:
            self._open.hazards.block_everything()

    def flush(self) -> Submit | None:
        """Submits the queued work, and returns what to wait for if any is unfinished."""
        with self._lock:
            self.check_usable()
            if self._open.count:
                self._close_list()
            return self._in_flight[-1] if self._in_flight else None

    def wait_for(self, submit: Submit | None) -> None:
        if submit:
            self._wait_for(submit)
            with self._lock:
                self._retire()

    def wait(self) -> None:
        """Returns when all work queued so far has run."""
        self.wait_for(self.flush())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Inside this, the GPU is idle and other threads queue nothing."""
        with self._lock:
            self.wait()
            yield

    def close(self) -> None:
        with self._lock:
            with suppress(DeviceError):  # a lost device has no work left to finish
                self.wait()
            self.failure = self.failure or "the device is closed"
            self._open = CommandList(self._new_dispatches())
            self._in_flight.clear()
            self._idle.clear()
            self.__dict__.pop("_manager", None)

    def prepare_for_exit(self) -> None:
        """Later exit handlers may still use the device. But nothing may be left running, and
        no other thread may be in the driver when the interpreter ends it."""
        with self._lock, suppress(DeviceError):
            self.wait()
            self._last_thread = threading.get_ident()

    def _feed(self) -> None:
        """Submits unless the GPU has plenty to do: fewer, larger submits leave fewer gaps."""
        self._retire()
        if self._open.count and len(self._in_flight) < 2:
            self._close_list()

    def _check_may_wait(self) -> None:
        self.check_usable()
        if self._last_thread and self._last_thread != threading.get_ident():
            raise DeviceError("the interpreter is shutting down")

    def _make_room(self) -> None:
        """Waits until few submits, with little staging, are in flight."""
        self._retire()
        while submits := tuple(self._in_flight):
            staging = sum([each.held_bytes for each in submits])
            if len(submits) < MAX_IN_FLIGHT and staging <= MAX_IN_FLIGHT_BYTES:
                return
            self.wait_for(submits[0])

    def _close_list(self) -> None:
        self._check_may_wait()
        if self._in_flight:
            self._make_room()
        try:
            following = CommandList(self._new_dispatches())
            submit = Submit(self._idle.pop() if self._idle else self._manager.sequence())
            # No call lies between here and the submit, so no signal can separate them.
            commands, self._open = self._open, following
            submit.held, submit.held_bytes, self._held_bytes = commands.held, self._held_bytes, 0
            self._in_flight += (submit,)
            submit.sequence.eval_async(commands.dispatches)
        except (RuntimeError, MemoryError) as error:
            self.fail(error)
        if self._last_thread:
            self._wait_for(submit)

    def _poll(self, submit: Submit, spin_ns: int, sleep_ns: int) -> bool:
        with submit.lock:
            self._check_may_wait()
            try:
                submit.watched = True
                if not submit.done and submit.sequence.wait(spin_ns, sleep_ns):
                    submit.done = True
            except (RuntimeError, MemoryError) as error:
                self.fail(error)
            finally:
                submit.watched = False
            return submit.done

    def _wait_for(self, submit: Submit) -> None:
        spin_ns = self._spin_ns
        while not submit.done and not self._poll(submit, spin_ns, SLEEP_NS):
            spin_ns = 0

    def _retire(self) -> None:
        while self._in_flight:
            oldest = self._in_flight[0]
            if not oldest.done and (oldest.watched or not self._poll(oldest, 0, 0)):
                return
            if self._in_flight and self._in_flight[0] is oldest:  # or a signal handler retired it
                self._in_flight.popleft()
                oldest.held.clear()
                self._idle.append(oldest.sequence)

    def fail(self, cause: Exception) -> NoReturn:
        self.failure = f"the device is lost, and its arrays with it ({cause})"
        raise DeviceError(self.failure) from cause


_streams: weakref.WeakSet[Stream] = weakref.WeakSet()


def _disown_streams() -> None:
    for stream in _streams:
        stream.failure = FORKED
        stream._lock = threading.RLock()  # a thread that did not survive may hold the old one


@atexit.register
def _prepare_streams_for_exit() -> None:
    for stream in list(_streams):
        stream.prepare_for_exit()


os.register_at_fork(after_in_child=_disown_streams)
