"""NIfTI, whose header nibabel reads and writes."""

import gzip
import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.format import Format
from ponoms.media.grid import MILLIMETRES, Quantity, VolumePosition, usual_name
from ponoms.media.image import Calibration, Header, Image, ReadOptions, require_plausible
from ponoms.media.scratch import CHUNK, FileArray, chunks_of
from ponoms.media.tiles import Tile
from ponoms.media.volume import BEST_DEFLATE_RATIO, Stored, Volume, gathered, require_room

MAGICS = {344: b"n+1\0", 4: b"n+2\0"}  # by their place
GEOMETRY = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z", "pixdim", "xyzt_units"),
)
LONGEST_HEADER = 544


@dataclass(frozen=True)
class Nifti(Format):
    holds_stacks: bool = True
    holds_marker: bool = True  # though it cannot declare one
    is_volume: bool = True
    is_gzipped: bool = False

    def recognises(self, path: Path, start: bytes) -> bool:
        if self.is_gzipped:
            start = _unpacked_start(path) if start.startswith(b"\x1f\x8b") else b""
        return any(start[place:].startswith(magic) for place, magic in MAGICS.items())

    def holds_calibration(self, header: Header) -> bool:
        return header.calibration is not None and header.calibration.is_uniform

    def open(self, path: Path, options: ReadOptions) -> Image:
        import nibabel  # slow to import

        with self._opened(path) as file:
            start = file.read(LONGEST_HEADER)
        kind = nibabel.Nifti2Header if start[4:8] == MAGICS[4] else nibabel.Nifti1Header
        header: Any = kind(start[: kind.sizeof_hdr])
        shape, dtype = (*header.get_data_shape(), 1, 1, 1, 1)[:5], header.get_data_dtype()
        if len(header.get_data_shape()) > 5 or (dtype.names and shape[4] > 1):
            raise PonomsError(f"a volume of shape {header.get_data_shape()} is not an image")
        shape, offset = tuple(map(int, shape)), header.get_data_offset()
        ratio = BEST_DEFLATE_RATIO if self.is_gzipped else 1
        require_room(shape, dtype, ratio * path.stat().st_size - offset)
        channels = len(dtype.names or ()) or shape[4]
        require_plausible((shape[1], shape[0]), channels, shape[2] * shape[3])
        space, time = header.get_xyzt_units()
        matrix = header.get_best_affine()
        matrix[:3] *= MILLIMETRES.get(usual_name(space), 1)
        own = {name: header[name].tolist() for name in GEOMETRY}
        dimensions = 2 if len(header.get_data_shape()) == 2 else 3
        stored = Stored(shape[:4], VolumePosition.of(matrix, shape[2]), own, dimensions)
        scale, shift = header.get_slope_inter()
        values = Calibration((scale or 1,) * channels, (shift or 0,) * channels)

        def load() -> FileArray:
            if dtype.names:  # each voxel's red, green and blue lie together
                colours = self._array(path, (channels, *shape[:4]), "uint8", offset)
                return colours.transposed(1, 2, 3, 4, 0)
            return self._array(path, shape, dtype, offset)

        return Volume(
            *(path, self.name, stored, channels, "uint8" if dtype.names else dtype, load, options),
            frame_interval=Quantity(own["pixdim"][4], usual_name(time)) if shape[3] > 1 else None,
            calibration=values if values.changes_numbers and not dtype.names else None,
            is_rgb=bool(dtype.names),
        )

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        import nibabel

        stored = Stored.of(header)
        matrix = stored.regular_matrix("NIfTI")
        new: Any = nibabel.Nifti2Header() if max(stored.shape) >= 2**15 else nibabel.Nifti1Header()
        shape = (*stored.shape, header.channels)
        new.set_data_shape(shape[: 5 if shape[4] > 1 else 4 if shape[3] > 1 else stored.dimensions])
        new.set_data_dtype(header.dtype)
        new.set_intent("vector" if shape[4] > 1 else "none")
        if isinstance(stored.own, dict) and stored.own.keys() == set(GEOMETRY):
            for name, value in stored.own.items():
                new[name] = value
        else:
            new.set_qform(matrix, 1)  # which also sets the voxels' size
            if not np.allclose(new.get_qform(), matrix, atol=1e-3):  # it cannot hold a tilt
                new["qform_code"] = 0
            new.set_sform(matrix, 1)
            new.set_xyzt_units("mm")
        if values := header.calibration:
            new.set_slope_inter(values.scale[0], values.offset[0])
        start = BytesIO()
        new.write_to(start)
        with gathered(header, stored, tiles) as array, path.open("wb") as raw:
            packed = (
                gzip.GzipFile("", "wb", 1, raw, mtime=0) if self.is_gzipped else nullcontext(raw)
            )
            with packed as file:
                file.write(start.getvalue().ljust(new.get_data_offset(), b"\0"))
                shutil.copyfileobj(array.file, file, CHUNK)

    def _opened(self, path: Path) -> Any:
        return gzip.open(path) if self.is_gzipped else path.open("rb")

    def _array(self, path: Path, shape: tuple[int, ...], dtype: Any, offset: int) -> FileArray:
        if not self.is_gzipped:
            return FileArray(self._opened(path), shape, dtype, offset)
        with self._opened(path) as file:
            file.seek(offset)
            return FileArray.unpacked(chunks_of(file), shape, dtype)


def _unpacked_start(path: Path) -> bytes:
    with gzip.open(path) as file:
        return file.read(LONGEST_HEADER)


FORMATS = [Nifti("nifti", (".nii.gz",), is_gzipped=True), Nifti("nii", (".nii",))]
