"""Records device work once, to replay it cheaply."""

from collections.abc import Iterator
from contextlib import contextmanager

from vkcopy.engine.calls import HandedOver
from vkcopy.runtime import recording
from vkcopy.runtime.commands import Batch
from vkcopy.runtime.context import Context
from vkcopy.runtime.recording import Recording


class Graph:
    """Work captured by `record`. It keeps its arrays alive."""

    def __init__(self) -> None:
        self._recording: Recording | None = None
        self._batches: dict[Context, list[Batch]] = {}

    def replay(self) -> None:
        """Queues the work on the arrays' current contents."""
        own = self._recording
        if own is None:
            raise ValueError("a graph can be replayed only after its recording has ended normally")
        outer = recording.current()
        for context, batches in self._batches.items():
            if outer:
                outer.add(context, own.works[context], list(own.written), list(own.storages))
            elif context.cuda and (shared := self._shared_on(context, own)):
                written = {s: (s.address, s.address + s.nbytes) for s in shared if s in own.written}
                with HandedOver(context, shared, written):
                    context.queue.replay(batches)
            else:
                context.queue.replay(batches)

    @staticmethod
    def _shared_on(context: Context, own: Recording) -> list:
        """An array may have met CUDA since it was recorded."""
        return [each for each in own.storages if each.handover and each.pool.context is context]


@contextmanager
def record() -> Iterator[Graph]:
    """Captures the device work of this thread or asyncio task instead of running it."""
    if recording.current():
        raise ValueError("this thread is already recording")
    graph, own, before = Graph(), Recording(), recording.active.get()
    try:
        recording.active.set(own)
        yield graph
    finally:
        own.caller = None  # tasks that began meanwhile have inherited it
        recording.active.set(before)
    for context, works in own.works.items():
        graph._batches[context] = context.queue.in_batches(works)
    graph._recording = own
