"""MetaImage: lines of `key = value`, and then the pixels, plain or under zlib.

ITK's reader opens any file that a header names, and takes damaged data for whole.
"""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.damage import Damaged, Unsupported
from ponoms.media.format import Format
from ponoms.media.grid import VolumePosition
from ponoms.media.image import Header, Image, ReadOptions
from ponoms.media.scratch import FileArray, inflated
from ponoms.media.tiles import Tile
from ponoms.media.volume import BEST_DEFLATE_RATIO, LPS, Stored, Volume, gathered, require_room

DTYPES = {"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"}
DTYPES |= {"LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"}
DTYPES |= {"LONG": "i4", "ULONG": "u4"}
LONGEST_LINE, SIZE_DIGITS = 2**16, 20


class Mha(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith((b"ObjectType", b"NDims"))

    def open(self, path: Path, options: ReadOptions) -> Image:
        with path.open("rb") as file:
            stated, offset = _read_header(file), file.tell()
        if stated["ElementDataFile"].upper() != "LOCAL":
            raise PonomsError("its pixels are in another file; save it as one .mha")
        if (count := int(stated["NDims"])) not in (2, 3):
            raise Unsupported(f"an image of {count} dimensions")
        shape = (*map(int, stated["DimSize"].split()), 1, 1)[:4]
        channels, dtype = int(stated.get("ElementNumberOfChannels", 1)), _dtype(stated)
        is_packed, in_file = _is_true(stated, "CompressedData"), (channels, *shape)
        ratio = BEST_DEFLATE_RATIO if is_packed else 1
        require_room(in_file, dtype, ratio * (path.stat().st_size - offset))

        def load() -> FileArray:
            if not is_packed:
                return FileArray(path.open("rb"), in_file, dtype, offset).transposed(1, 2, 3, 4, 0)
            with path.open("rb") as file:
                file.seek(offset)
                return FileArray.unpacked(inflated(file), in_file, dtype).transposed(1, 2, 3, 4, 0)

        position = VolumePosition.of(LPS @ _matrix(stated, count), shape[2])
        stored = Stored(shape, position, dimensions=count)
        return Volume(path, self.name, stored, channels, dtype, load, options)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        stored, dtype = Stored.of(header), np.dtype(header.dtype).newbyteorder("<")
        matrix, count = LPS @ stored.regular_matrix("MHA"), stored.dimensions
        spacing = np.linalg.norm(matrix[:count, :count], axis=0)
        kind = next((name for name, code in DTYPES.items() if code == dtype.str[1:]), None)
        if kind is None:
            raise self.cannot_hold(header.dtype)
        stated = {
            "ObjectType": "Image",
            "NDims": count,
            "BinaryData": True,
            "BinaryDataByteOrderMSB": False,
            "TransformMatrix": (matrix[:count, :count] / spacing).T,
            "Offset": matrix[:count, 3],
            "ElementSpacing": spacing,
            "DimSize": stored.shape[:count],
            "ElementNumberOfChannels": header.channels,
            "ElementType": f"MET_{kind}",
            "CompressedData": True,
        }
        with gathered(header, stored, tiles) as array, path.open("wb") as file:
            file.write(_lines(stated))
            place = file.tell()
            file.write(_last_lines(0))
            start, packer = file.tell(), zlib.compressobj(1)
            for depth in range(stored.shape[2]):
                plane = array.mapped()[:, :, depth, 0].swapaxes(0, 1)
                file.write(packer.compress(plane.astype(dtype).tobytes()))
            file.write(packer.flush())
            length = file.tell() - start
            file.seek(place)
            file.write(_last_lines(length))


def _read_header(file: IO[bytes]) -> dict[str, str]:
    stated: dict[str, str] = {}
    while "ElementDataFile" not in stated:
        if not (line := file.readline(LONGEST_LINE)):
            raise Damaged
        key, _, value = line.decode("latin-1").partition("=")
        stated[key.strip()] = value.strip()
    return stated


def _is_true(stated: dict[str, str], *keys: str) -> bool:
    return any(stated.get(key, "").startswith(("T", "t", "1")) for key in keys)


def _dtype(stated: dict[str, str]) -> np.dtype:
    kind = stated["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")
    if kind not in DTYPES:
        raise Unsupported(f"the number type {kind}")
    if "BinaryData" in stated and not _is_true(stated, "BinaryData"):
        raise Unsupported("MHA with its pixels as text")
    if int(stated.get("HeaderSize", 0)) > 0:
        raise Unsupported("skipping bytes before the pixels")
    is_big_endian = _is_true(stated, "BinaryDataByteOrderMSB", "ElementByteOrderMSB")
    return np.dtype((">" if is_big_endian else "<") + DTYPES[kind])


def _matrix(stated: dict[str, str], count: int) -> np.ndarray:
    def numbers(default: np.ndarray, *keys: str) -> np.ndarray:
        text = next((stated[key] for key in keys if key in stated), None)
        return np.array(text.split(), float).reshape(default.shape) if text else default

    directions = numbers(np.eye(count), "TransformMatrix", "Rotation", "Orientation").T
    matrix = np.eye(4)
    matrix[:count, :count] = directions * numbers(np.ones(count), "ElementSpacing", "ElementSize")
    matrix[:count, 3] = numbers(np.zeros(count), "Offset", "Position", "Origin")
    return matrix


def _lines(stated: dict[str, Any]) -> bytes:
    words = {key: " ".join(map(str, np.ravel(value).tolist())) for key, value in stated.items()}
    return "".join(f"{key} = {value}\n" for key, value in words.items()).encode()


def _last_lines(length: int) -> bytes:
    """They are as long for any length, which is known only after the pixels."""
    return _lines({"CompressedDataSize": f"{length:0{SIZE_DIGITS}}", "ElementDataFile": "LOCAL"})


FORMAT = Mha("mha", (".mha",), holds_stacks=True, holds_marker=True, is_volume=True)
