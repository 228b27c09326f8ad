"""A device's queue: gathers work into submits, and waits for them.

Other threads, signal handlers and finalizers may use the device in the middle of any call, and
Ctrl-C may end one. So nothing here is ever half done, and there is no lock to wait for. Queueing
is one append. A submit is prepared on the side and takes effect in one step, or starts again if
another got in first.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from vkcopy.errors import CLOSED, DeviceError, DriverError
from vkcopy.runtime.commands import MAX_DISPATCHES, Batch, Work, encode
from vkcopy.runtime.discovery import FORKED
from vkcopy.runtime.faults import Faults, Status

if TYPE_CHECKING:
    from vkcopy.runtime import kp

# After this share of a full submit, or this many calls, see if the GPU is about to run dry.
EAGER_SHARE = 16
EAGER_CALLS = 64
MAX_IN_FLIGHT = 16
# Staging that is not yet submitted: little, so that it returns while still in the CPU's cache.
MAX_PENDING_STAGING = 512 << 10
MAX_IN_FLIGHT_STAGING = 32 << 20  # past this, a submit waits for earlier ones
SLEEP_NS = 50_000_000  # between chances for Ctrl-C


class Submit:
    __slots__ = ("done", "held", "sequence", "staging", "waiters", "works")

    def __init__(self, sequence: kp.Sequence, works: list[Work], staging: int) -> None:
        self.sequence = sequence
        self.works = works
        self.staging = staging
        self.held: list[Any] = []
        self.waiters = 0  # while there are any, the sequence must not be used again
        self.done = False


class Queue:
    def __init__(self, gpu: kp.Gpu, faults: Faults, submit_bytes: int, spin_ns: int) -> None:
        from vkcopy.runtime.kp import DispatchList  # now, as nothing can be imported at exit

        self._new_list = DispatchList
        self.failure: str | None = None
        self._gpu: kp.Gpu | None = gpu
        self._faults = faults
        self._submit_bytes = submit_bytes
        self._spin_ns = spin_ns
        self._pending: list[Work] = []
        self._in_flight: list[Submit] = []
        self._idle: list[kp.Sequence] = []
        self._submits = 0
        self._in_driver: list[None] = []  # an entry for each thread that waits without the GIL
        self._last_thread: int | None = None
        # These only decide when to submit, so a lost update does no harm.
        self._eager_bytes = submit_bytes // EAGER_SHARE
        self._call_bytes = self._eager_bytes // EAGER_CALLS
        self._traffic = self._staging = self._since_fed = 0
        _queues.add(self)

    def check_usable(self) -> None:
        if self.failure:
            raise DeviceError(self.failure)

    def add(self, works: Sequence[Work], traffic: int, staging: int = 0) -> None:
        """Queues one operation. `staging` is the bytes of host memory that it holds."""
        if self.failure:
            raise DeviceError(self.failure)
        self._pending += works
        self._traffic += traffic
        self._staging += staging
        self._since_fed += traffic + self._call_bytes
        if self._since_fed >= self._eager_bytes or self._staging >= MAX_PENDING_STAGING:
            self.feed()

    def in_batches(self, works: Sequence[Work]) -> list[Batch]:
        """Encodes recorded work for `replay`."""
        batches, start = [], 0
        while start < len(works):
            own = works[start : start + MAX_DISPATCHES]
            count, (dispatches,), traffic = encode(own, self._submit_bytes, self._new_list)
            batches.append(Batch(own[:count], dispatches, traffic))
            start += count
        return batches

    def replay(self, batches: Sequence[Batch]) -> None:
        thread = threading.get_ident()
        works: list[Work] = [(each, thread, (), (), (), None, None) for each in batches]
        self.add(works, sum([each.traffic for each in batches]))
        self.feed()

    def feed(self) -> None:
        """Submits unless the GPU has plenty to do: fewer, larger submits leave fewer gaps."""
        self._since_fed = 0
        self._retire()
        full = self._traffic >= self._submit_bytes or len(self._pending) >= MAX_DISPATCHES
        if full or self._staging >= MAX_PENDING_STAGING:
            self._submit()
        while self._pending and len(self._in_flight) < 2:
            self._submit()

    def flush(self) -> Submit | None:
        """Submits the queued work, and returns what to wait for if any is unfinished."""
        self.check_usable()
        if pending := self._pending[-1:]:
            self._submit()
            while self._pending and any([each is pending[0] for each in self._pending]):
                self._submit()
        last = self._in_flight[-1:]
        return last[0] if last else None

    def wait_for(self, submit: Submit | None) -> None:
        if submit:
            spin_ns = self._spin_ns
            while not self._poll(submit, spin_ns, SLEEP_NS):
                spin_ns = 0
            self._retire(submit)

    def wait(self) -> None:
        """Returns when all work queued so far has run, and its faults are settled."""
        self.wait_for(self.flush())

    def after_queued_work(self, memory: object) -> None:
        """Drops a reference once the work queued so far has run."""
        with suppress(DeviceError):
            if submit := self.flush():
                submit.held.append(memory)

    def close(self) -> None:
        with suppress(DeviceError):  # a lost device has no work left to finish
            self.wait()
        self.failure = self.failure or CLOSED
        if self.failure == CLOSED:  # what other threads submitted meanwhile still uses memory
            for submit in self._in_flight[-1:]:
                with suppress(DriverError):
                    while not submit.sequence.wait(0, SLEEP_NS):
                        pass
        self._pending, self._in_flight, self._idle, self._gpu = [], [], [], None

    def fail(self, cause: Exception) -> NoReturn:
        self.failure = self.failure or f"the device is lost, and its arrays with it ({cause})"
        raise DeviceError(self.failure) from cause

    def prepare_for_exit(self) -> None:
        """Later exit handlers may still use the device. But nothing may be left running, and
        no other thread may be in the driver when the interpreter ends it."""
        self._last_thread = threading.get_ident()
        with suppress(DeviceError):
            self.wait()
        while self._in_driver and self.failure != FORKED:
            time.sleep(0.001)

    def _check_may_run(self) -> None:
        if self.failure:
            raise DeviceError(self.failure)
        if self._last_thread and self._last_thread != threading.get_ident():
            raise DeviceError("the interpreter is shutting down")

    def _submit(self) -> None:
        """Submits the oldest pending work, as much as fits, unless another submit gets in first."""
        self._check_may_run()
        if self._in_flight:
            self._make_room()
        number, pending, gpu = self._submits, self._pending, self._gpu
        if not pending or not gpu:
            return
        works = pending[:MAX_DISPATCHES]
        try:
            count, lists, traffic = encode(works, self._submit_bytes, self._new_list)
            try:
                sequence = self._idle.pop()
            except IndexError:
                sequence = gpu.sequence()
            submit = Submit(sequence, works[:count], self._staging)
            start, added, taken = sequence.submit, (submit,), slice(count)
            # Nothing is called or created from here to `start`, so nothing can cut in.
            if number != self._submits or self.failure:
                return
            self._submits += 1
            del pending[taken]
            self._in_flight += added
            start(lists)
        except DriverError as error:
            self.fail(error)
        self._traffic = max(self._traffic - traffic, 0) if pending else 0
        self._staging = 0
        if self._last_thread:
            self.wait_for(submit)

    def _make_room(self) -> None:
        """Waits until few submits, with little staging, are in flight."""
        self._retire()
        while submits := self._in_flight[:]:
            staging = sum([each.staging for each in submits])
            if len(submits) < MAX_IN_FLIGHT and staging <= MAX_IN_FLIGHT_STAGING:
                return
            self.wait_for(submits[0])

    def _poll(self, submit: Submit, spin_ns: int, sleep_ns: int) -> bool:
        try:
            submit.waiters += 1
            self._in_driver += (None,)
            self._check_may_run()
            if not submit.done and submit.sequence.wait(spin_ns, sleep_ns):
                submit.done = True
        except DriverError as error:
            self.fail(error)
        finally:
            submit.waiters -= 1
            del self._in_driver[-1]
        return submit.done

    def _retire(self, finished: Submit | None = None) -> None:
        """Takes in the submits up to `finished`, or without one, those that are done."""
        in_flight = self._in_flight
        for oldest in in_flight[:]:
            if finished in in_flight:
                self._await(oldest)
            elif finished or not self._poll(oldest, 0, 0):
                return
            statuses = self._settle(oldest.works)
            if in_flight and in_flight[0] is oldest:  # or a signal handler has retired it
                del in_flight[0]
                oldest.works = oldest.held = []
                self._faults.spare_statuses += statuses
                if not oldest.waiters:
                    self._idle.append(oldest.sequence)

    def _await(self, submit: Submit) -> None:
        while not submit.done and not self._poll(submit, 0, SLEEP_NS):
            pass

    def _settle(self, works: list[Work]) -> list[Status]:
        """Returns the status words that are free again. A graph keeps its own."""
        faults, statuses = self._faults, []
        for work in works:
            if status := work[5]:
                statuses.append(status)
                if status.word[0] or faults.unreported:
                    faults.settle((work,))
            elif type(batch := work[0]) is Batch:
                if batch.can_fail or faults.unreported:
                    faults.settle(batch.works, work[1])
            elif faults.unreported:
                faults.settle((work,))
        return statuses


_queues: weakref.WeakSet[Queue] = weakref.WeakSet()


def _disown_queues() -> None:
    for queue in _queues:
        queue.failure = FORKED


@atexit.register
def _prepare_queues_for_exit() -> None:
    for queue in list(_queues):
        queue.prepare_for_exit()


if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=_disown_queues)
