"""Records device work once, to replay it cheaply."""

from collections.abc import Iterator
from contextlib import contextmanager

from vkcopy.runtime.commands import Recording, capture
from vkcopy.runtime.context import Context


class Graph:
    """Work captured by `record`. It keeps its arrays alive."""

    def __init__(self) -> None:
        self._recordings: dict[Context, Recording] | None = None

    def replay(self) -> None:
        """Queues the work on the arrays' current contents."""
        if self._recordings is None:
            raise ValueError("a graph can be replayed only after its recording has ended normally")
        for device, recording in self._recordings.items():
            device.target().replay(recording)


@contextmanager
def record() -> Iterator[Graph]:
    """Captures this thread's device work instead of running it."""
    if capture.recordings is not None:
        raise ValueError("this thread is already recording")
    graph = Graph()
    recordings: dict[Context, Recording] = {}
    try:
        capture.recordings = recordings
        yield graph
    finally:
        capture.recordings = None
    for recording in recordings.values():
        recording.finish()
    graph._recordings = recordings
