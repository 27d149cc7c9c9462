"""Wording a decoder's failure. A file is called damaged only on evidence of that."""

import gzip
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ponoms.basics.errors import FileError, PonomsError, is_disk_full

DAMAGED = "the file is truncated or damaged"
# A read past the end of the file, or a checksum that does not match.
ERRORS_OF_DAMAGE = (EOFError, struct.error, zlib.error, gzip.BadGzipFile)
WORDS_OF_DAMAGE = r"(?i)trunc|corrupt|premature|end of|\beof\b|\bcrc\b|checksum|bad_data"
WORDS_OF_LACK = r"(?i)unsupported|not supported|not implemented|not a known|requires the"
LONGEST_REASON = 200


class Damaged(PonomsError):
    def __init__(self) -> None:
        super().__init__(DAMAGED)


class Unsupported(PonomsError):
    """A valid file uses something that cannot be read here."""

    def __init__(self, feature: str) -> None:
        super().__init__(f"{feature} is not supported")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into a `FileError` about that file."""
    try:
        yield
    except (FileError, MemoryError):
        raise
    except PonomsError as error:
        raise FileError.of(path, error) from None
    except Exception as error:
        if is_disk_full(error):  # no fault of this file
            raise
        raise FileError(path, _diagnosis(error, path)) from error


def _diagnosis(error: Exception, path: Path) -> str:
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        return reason
    reason = " ".join(reason.replace(str(path), "it").replace(path.name, "it").split())
    if isinstance(error, NotImplementedError | ImportError) or re.search(WORDS_OF_LACK, reason):
        return f"it uses something that is not supported ({reason[:LONGEST_REASON]})"
    if isinstance(error, ERRORS_OF_DAMAGE) or re.search(WORDS_OF_DAMAGE, reason):
        return DAMAGED
    return f"it cannot be decoded ({reason[:LONGEST_REASON]})"
