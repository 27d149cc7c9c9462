"""An array in a file, so that a volume costs disk rather than memory."""

import math
import mmap
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import IO, Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import writable_cache_folder
from ponoms.media.damage import Damaged

CHUNK = 2**22
MOST_SURPLUS = 2**24  # bytes after the pixels; some programs pad their files


class FileArray:
    """Its first axis runs fastest. Each use maps it anew, since mapped pages count as resident."""

    def __init__(
        self, file: IO[bytes], shape: tuple[int, ...], dtype: Any, offset: int = 0
    ) -> None:
        self.file, self.shape, self.dtype, self.offset = file, shape, np.dtype(dtype), offset
        self.nbytes = math.prod(shape) * self.dtype.itemsize
        self.axes = tuple(range(len(shape)))

    @staticmethod
    def temporary(shape: tuple[int, ...], dtype: Any) -> "FileArray":
        """Take the disk space at once: a mapped write to a full disk would kill the process."""
        with _scratch_file() as file:
            array = FileArray(file, shape, dtype)
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, array.nbytes)
            else:
                file.writelines(repeat(bytes(CHUNK), array.nbytes // CHUNK + 1))
                file.truncate(array.nbytes)
            file.seek(0)
        return array

    @staticmethod
    def unpacked(chunks: Iterable[bytes], shape: tuple[int, ...], dtype: Any) -> "FileArray":
        """Store a decompressed stream. It is read to its end, where its checksum is."""
        with _scratch_file() as file:
            array = FileArray(file, shape, dtype)
            for chunk in chunks:
                file.write(chunk)
                if file.tell() > array.nbytes + MOST_SURPLUS:
                    raise PonomsError("it unpacks to far more than its header states")
            if file.tell() < array.nbytes:
                raise Damaged
            file.flush()
        return array

    def transposed(self, *axes: int) -> "FileArray":
        self.axes = axes
        return self

    def mapped(self, writable: bool = False) -> np.ndarray:
        access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
        content = mmap.mmap(self.file.fileno(), 0, access=access)
        array: np.ndarray = np.ndarray(self.shape, self.dtype, content, self.offset, order="F")
        return array.transpose(self.axes)


def chunks_of(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def inflated(file: IO[bytes], has_header: bool = True) -> Iterator[bytes]:
    """Decompress a zlib, gzip or bare deflate stream in chunks of bounded size."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS)
    while not stream.eof:
        packed = stream.unconsumed_tail or file.read(CHUNK)
        chunk = stream.decompress(packed, CHUNK)
        if not (packed or chunk or stream.eof):
            raise Damaged
        yield chunk


@contextmanager
def _scratch_file() -> Iterator[IO[bytes]]:
    """Yield a nameless file, which stays open unless filling it fails."""
    folder = writable_cache_folder("scratch")
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        yield file
    except BaseException as error:
        with suppress(OSError):  # it would fail again to write its buffer
            file.close()
        if isinstance(error, OSError) and error.errno and not error.filename:
            error.filename = str(folder)
        raise
