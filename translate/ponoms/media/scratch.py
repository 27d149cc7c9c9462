"""An array in a nameless file, so that a volume costs disk rather than memory."""

import math
import mmap
import shutil
import tempfile
from typing import IO, Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import writable_cache_folder


class FileArray:
    """Its first axis runs fastest. Each use maps it anew, since mapped pages count as resident."""

    def __init__(
        self, file: IO[bytes], shape: tuple[int, ...], dtype: Any, offset: int = 0
    ) -> None:
        self.file, self.shape, self.dtype, self.offset = file, shape, np.dtype(dtype), offset
        self.nbytes = math.prod(shape) * self.dtype.itemsize

    @staticmethod
    def temporary(shape: tuple[int, ...], dtype: Any) -> "FileArray":
        folder = writable_cache_folder("scratch")
        array = FileArray(tempfile.TemporaryFile(dir=folder), shape, dtype)  # noqa: SIM115
        if array.nbytes > shutil.disk_usage(folder).free:
            array.file.close()
            raise PonomsError(f"it needs {array.nbytes / 1e9:.1f} GB of scratch space in {folder}")
        array.file.truncate(array.nbytes)
        return array

    def mapped(self, writable: bool = False) -> np.ndarray:
        access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
        content = mmap.mmap(self.file.fileno(), 0, access=access)
        return np.ndarray(self.shape, self.dtype, content, self.offset, order="F")
