"""A sink takes an output's pieces, and encodes them on a thread beside the network."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from queue import Queue

from ponoms.media.pieces import Piece
from ponoms.media.writing import write_pieces


class Sink:
    """The file gets its name only after `finish`. One of `finish` and `abandon` must be called."""

    def __init__(self, path: Path, most_waiting: int) -> None:
        self.path = path
        self._queue: Queue[Piece | bool] = Queue(most_waiting)  # last: whether all have come
        self._error: BaseException | None = None
        thread = ThreadPoolExecutor(1)
        self._written = thread.submit(self._write)
        thread.shutdown(wait=False)

    def put(self, piece: Piece) -> None:
        if self._error is not None:
            raise self._error
        self._queue.put(piece)

    def finish(self) -> None:
        self._queue.put(True)

    def abandon(self) -> None:
        if not self.is_over():
            self._queue.put(False)
        wait([self._written])

    def is_over(self) -> bool:
        return self._written.done()

    def wait(self) -> None:
        """Raises what the writing raised."""
        self._written.result()

    def _write(self) -> None:
        pieces = self._pieces()
        try:
            write_pieces(self.path, pieces)
        except BaseException as error:
            self._error = error
            with suppress(CancelledError):
                for _ in pieces:  # or `put` could wait for ever
                    pass
            raise

    def _pieces(self) -> Iterator[Piece]:
        while isinstance(item := self._queue.get(), Piece):
            yield item
        if not item:
            raise CancelledError
