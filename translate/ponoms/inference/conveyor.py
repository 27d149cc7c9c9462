"""Carrying frames from sources through the network to sinks, in batches that span files."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ponoms.basics.errors import PonomsError, first_line
from ponoms.basics.prefetch import ahead
from ponoms.basics.progress import progress_bar
from ponoms.inference.job import Forms, Job
from ponoms.media.picture import Picture
from ponoms.media.pieces import Piece
from ponoms.media.sink import Sink
from ponoms.media.source import Frame, FrameSource


@dataclass(eq=False)
class Transfer:
    """One file on its way. Whatever goes wrong with it ends here, as its `error`."""

    outputs: Sequence[Path | None]  # for each style; None if that one is not wanted
    source: FrameSource | None = None
    error: Exception | None = None
    sinks: dict[int, Sink] = field(default_factory=dict)

    def is_over(self) -> bool:
        return all(sink.is_over() for sink in self.sinks.values())

    def wait(self) -> None:
        """Until its outputs are written."""
        for sink in self.sinks.values():
            try:
                sink.wait()
            except Exception as error:  # each encoder has errors of its own
                self.error = self.error or error


AnyTransfer = TypeVar("AnyTransfer", bound=Transfer)


class _Waiting(NamedTuple):
    transfer: Transfer
    number: int
    picture: Picture
    forms: Forms

    def kind(self) -> object:
        return self.picture.pixels.shape, self.picture.pixels.dtype, self.forms


class Conveyor:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._batch: list[_Waiting] = []
        self._begun: deque[Any] = deque()

    def run(self, transfers: Iterable[AnyTransfer]) -> Generator[AnyTransfer]:
        """Yields each, in order, when its sinks have all its pieces."""
        try:
            for transfer in transfers:
                self._begun.append(transfer)
                if transfer.source is not None:
                    self._take(transfer, transfer.source)
                yield from self._handed_over()
            self._run_batch()
            yield from self._handed_over()
        finally:
            for transfer in self._begun:
                for sink in transfer.sinks.values():
                    sink.abandon()

    def _take(self, transfer: Transfer, source: FrameSource) -> None:
        transfer.source = None  # its pixels need not outlive their batch
        try:
            with source:
                forms = self.job.forms_for(source.sample(), source.size)
                with closing(self._frames(source, forms)) as frames:
                    for number, frame in enumerate(frames):
                        if isinstance(frame, Picture):
                            self._add(_Waiting(transfer, number, frame, forms))
                        else:
                            self._stream(transfer, number, frame, forms)
                        if transfer.error:
                            break
        except Exception as error:  # also of a resizer or a kernel, at a shape that it cannot take
            transfer.error = error

    def _frames(self, source: FrameSource, forms: Forms) -> Generator[Frame | Picture]:
        """Those that go whole are decoded beside the network."""
        frames = (x if self.job.goes_by_window(x, forms) else x.whole() for x in source.frames())
        if source.count == 1:
            yield from frames
            return
        with progress_bar(source.count, "Frames", "frame", leave=False) as bar:
            for frame in ahead(frames, self.job.batch_limit(source.size)):
                yield frame
                bar.update()

    def _add(self, waiting: _Waiting) -> None:
        if self._batch and self._batch[0].kind() != waiting.kind():
            self._run_batch()
        self._batch.append(waiting)
        if len(self._batch) >= self.job.batch_limit(waiting.picture.size):
            self._run_batch()

    def _run_batch(self) -> None:
        batch, self._batch = [x for x in self._batch if not x.transfer.error], []
        try:
            results = self.job.batch([x.picture for x in batch], batch[0].forms) if batch else []
        except Exception as error:
            for waiting in batch:
                waiting.transfer.error = error
            return
        for waiting, outputs in zip(batch, results, strict=True):
            for style, output in enumerate(outputs):
                self._put(waiting.transfer, style, Piece.whole(output, waiting.number), len(batch))

    def _stream(self, transfer: Transfer, number: int, frame: Frame, forms: Forms) -> None:
        for style, code in enumerate(self.job.styles):
            if transfer.outputs[style] is None:
                continue
            for piece in self.job.pieces(frame, number, forms, code):
                self._put(transfer, style, piece, 1)
                if transfer.error:
                    return

    def _put(self, transfer: Transfer, style: int, piece: Piece, at_once: int) -> None:
        if (path := transfer.outputs[style]) is None:
            return
        if style not in transfer.sinks:
            transfer.sinks[style] = Sink(path, at_once + 1)
        try:
            transfer.sinks[style].put(piece)
        except Exception as error:
            transfer.error = error

    def _handed_over(self) -> Iterator[Any]:
        while self._begun and not (self._batch and self._batch[0].transfer is self._begun[0]):
            transfer = self._begun[0]
            for sink in transfer.sinks.values():
                sink.abandon() if transfer.error else sink.finish()
            yield self._begun.popleft()


def cause_of(error: BaseException) -> str:
    if isinstance(error, PonomsError):
        return getattr(error, "cause", str(error))
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {first_line(error)}"
