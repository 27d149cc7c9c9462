"""Encoding an output's tiles on a thread beside the network."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from queue import Queue

from ponoms.basics.errors import FileError, PonomsError, is_disk_full
from ponoms.basics.staging import AlreadyWritten
from ponoms.media.image import Header
from ponoms.media.registry import write_tiles
from ponoms.media.tiles import Tile


class Writer:
    """The file gets its name only after `finish`. One of `finish` and `abandon` must be called."""

    def __init__(
        self,
        path: Path,
        header: Header,
        most_waiting: int,
        last_check: Callable[[], None],
        overwrite: bool,
    ) -> None:
        self._queue: Queue[Tile | bool] = Queue(most_waiting)  # last: whether all have come
        self.header = header
        self.error: BaseException | None = None
        self.came_second = False  # another run has written it meanwhile
        thread = ThreadPoolExecutor(1)
        self.written = thread.submit(self._write, path, last_check, overwrite)
        thread.shutdown(wait=False)

    def put(self, tile: Tile) -> None:
        self._queue.put(tile)

    def finish(self) -> None:
        self._queue.put(True)

    def abandon(self) -> None:
        if not self.written.done():
            self._queue.put(False)
        wait([self.written])

    def _write(self, path: Path, last_check: Callable[[], None], overwrite: bool) -> None:
        tiles = self._tiles()
        try:
            write_tiles(path, self.header, tiles, last_check, overwrite)
        except CancelledError:
            return
        except AlreadyWritten:
            self.came_second = True
        except PonomsError as error:
            self.error = error
        except Exception as error:  # each encoder has errors of its own
            reason = FileError.of(path, error).problem
            failure = PonomsError(f"its output {path.name} cannot be written ({reason})")
            self.error = error if is_disk_full(error) else failure
        with suppress(CancelledError):
            for _ in tiles:  # or `put` could wait for ever
                pass

    def _tiles(self) -> Iterator[Tile]:
        while isinstance(item := self._queue.get(), Tile):
            yield item
        if not item:
            raise CancelledError
