"""Passes the pieces of a host transfer through three stages.

A piece is filled by the CPU, run by the GPU, and drained by the CPU. Several pieces are in each
stage at once, and that bounds the staging memory whatever the size of the job.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from vkcopy.core.arithmetic import ceil_div
from vkcopy.engine.calls import Subcalls
from vkcopy.engine.host import pieces, workers
from vkcopy.engine.host.staging import Staged, staging_layouts, with_pinned_views
from vkcopy.engine.operands import Operand, host_bytes, layout_of
from vkcopy.runtime.context import Context

PIECES_A_STAGE = 3

Operation = Callable[..., None]


class Piece:
    """A piece that the CPU copies straight from its source to its destination.

    One with no `chunk_bytes` is the whole job, so its moves end before they return.
    """

    def __init__(self, parts: Sequence[Operand], chunk_bytes: int) -> None:
        self.parts = parts
        self.chunk_bytes = chunk_bytes
        self.moves = workers.Moves()

    def move(self, dst: np.ndarray, src: np.ndarray) -> None:
        if self.chunk_bytes and dst.nbytes >= workers.MIN_CHUNK_BYTES:
            self.moves.start(workers.chunks(dst, src, ceil_div(dst.nbytes, self.chunk_bytes)))
        else:
            workers.move(dst, src)

    def fill(self) -> None:
        self.move(*map(np.asarray, self.parts))

    def launch(self) -> None:
        self.moves.finish()

    def drain(self) -> None:
        pass


class StagedPiece(Piece):
    """A piece that passes through staging and the GPU, with `keeps` its destination too."""

    def __init__(
        self,
        context: Context,
        operation: Operation,
        use_pinned: bool,
        keeps: bool,
        parts: Sequence[Operand],
        chunk_bytes: int,
    ) -> None:
        super().__init__(with_pinned_views(context, parts) if use_pinned else parts, chunk_bytes)
        self.context = context
        self.operation = operation
        self.keeps = keeps
        self.staged: dict[int, Staged] = {}

    def fill(self) -> None:
        for position, part in enumerate(self.parts):
            if isinstance(part, np.ndarray):
                each = self.staged[position] = Staged(
                    self.context, part, staging_layouts(layout_of(part))
                )
                if position or self.keeps:
                    self.move(each.mirror, each.host)

    def launch(self) -> None:
        self.moves.finish()
        for each in self.staged.values():
            each._storage.flush()
        self.operation(*[self.staged.get(n, part) for n, part in enumerate(self.parts)])
        result = self.staged.get(0)
        self.staged = {0: result} if result else {}  # the queued work holds the rest
        if result:
            self.check_receipt = self.context.programs.request_receipt()
        if result or self.chunk_bytes:
            self.submit = self.context.queue.flush()

    def drain(self) -> None:
        """Only a result is waited for. The queue bounds the staging that uploads leave with it."""
        if result := self.staged.get(0):
            self.context.queue.wait_for(self.submit)
            self.check_receipt()
            result._storage.invalidate()
            self.move(result.host, result.mirror)


def run(
    subcall: Subcalls,
    new_piece: Callable[[Sequence[Operand], int], Piece],
    operands: Sequence[Operand],
    piece_bytes: int,
    rank: int | None,
    progress: bool,
) -> None:
    total = sum(map(host_bytes, operands))
    if total <= piece_bytes and not progress:
        piece = new_piece(operands, 0)
        piece.fill()
        piece.launch()
        piece.drain()
        return
    # Each chunk costs a turn at the GIL, so they are as large as still keeps every thread busy.
    chunk_bytes = max(workers.MIN_CHUNK_BYTES, min(total, 2 * piece_bytes) // workers.COUNT)
    parts = pieces.cut(subcall, operands, rank, piece_bytes)
    with _progress_bar(progress, total) as advance:
        _overlapped(((new_piece(each, chunk_bytes), share) for each, share in parts), advance)


def _overlapped(
    upcoming: Iterable[tuple[Piece, float]], advance: Callable[[float], object]
) -> None:
    filling: deque[tuple[Piece, float]] = deque()
    running: deque[tuple[Piece, float]] = deque()
    draining: deque[tuple[Piece, float]] = deque()

    def step(depth: int) -> None:
        """Moves pieces on until no stage holds more than `depth`, or one on the GPU."""
        while len(filling) > depth or (running and not depth):
            if filling:
                filling[0][0].launch()
                running.append(filling.popleft())
            if len(running) > bool(depth or filling):
                draining.append(running.popleft())
                draining[-1][0].drain()
        while len(draining) > depth:
            draining[0][0].moves.finish()
            advance(draining.popleft()[1])

    try:
        for entry in upcoming:
            filling.append(entry)
            entry[0].fill()
            step(PIECES_A_STAGE)
        step(0)
    finally:
        # After an error or Ctrl-C too, no thread touches the caller's memory once this returns.
        for piece, _ in (*filling, *draining):
            piece.moves.finish()


@contextmanager
def _progress_bar(wanted: bool, total: int) -> Iterator[Callable[[float], object]]:
    """Gives a function that takes the share of the job just done."""
    if not wanted:
        yield bool
        return
    from tqdm import tqdm  # slow to import

    with tqdm(total=total, desc="vkcopy", unit="B", unit_scale=True) as bar:
        yield lambda share: bar.update(min(share * total, total - bar.n))
