"""MetaImage, through SimpleITK, which holds a volume whole."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ponoms.basics.errors import PonomsError, needs_extra
from ponoms.media.format import Format
from ponoms.media.grid import VolumePosition
from ponoms.media.image import Header, Image, ReadOptions
from ponoms.media.tiles import Tile
from ponoms.media.volume import LPS, Stored, Volume, gathered


def _library() -> Any:
    try:
        import SimpleITK
    except ImportError:
        raise needs_extra("MHA", "itk") from None
    return SimpleITK


class Mha(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith((b"ObjectType", b"NDims"))

    def open(self, path: Path, options: ReadOptions) -> Image:
        with path.open("rb") as file:
            place = re.search(rb"(?im)^\s*ElementDataFile\s*[=:]\s*(.*?)\s*$", file.read(2**16))
        if place is None or place[1].upper() != b"LOCAL":  # ITK would open whatever it names
            raise PonomsError("its pixels are in another file; save it as one .mha")
        itk = _library()
        reader = itk.ImageFileReader()
        reader.SetImageIO("MetaImageIO")
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        if (count := reader.GetDimension()) not in (2, 3):
            raise PonomsError(f"an image of {count} dimensions cannot be read")
        matrix, shape = np.eye(4), (*reader.GetSize(), 1, 1)[:4]
        matrix[:count, :count] = (
            np.reshape(reader.GetDirection(), (count, -1)) * reader.GetSpacing()
        )
        matrix[:count, 3] = reader.GetOrigin()
        channels = reader.GetNumberOfComponents()
        dtype = itk.GetArrayFromImage(itk.Image([1, 1], reader.GetPixelID())).dtype

        def load() -> np.ndarray:
            array = itk.GetArrayFromImage(reader.Execute())
            return array.reshape(*shape[::-1], channels).transpose(3, 2, 1, 0, 4)

        stored = Stored(shape, VolumePosition.of(LPS @ matrix, shape[2]))
        return Volume(path, self.name, stored, channels, dtype, load, options)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        itk, stored = _library(), Stored.of(header)
        matrix = LPS @ stored.regular_matrix("MHA")
        with gathered(header, stored, tiles) as array:
            values = array.mapped()[:, :, :, 0].transpose(2, 1, 0, 3)
            image = itk.GetImageFromArray(
                values if header.channels > 1 else values[..., 0], header.channels > 1
            )
        spacing = np.linalg.norm(matrix[:3, :3], axis=0)
        image.SetSpacing(spacing.tolist())
        image.SetDirection((matrix[:3, :3] / spacing).ravel().tolist())
        image.SetOrigin(matrix[:3, 3].tolist())
        with TemporaryDirectory(
            prefix=".ponoms-", dir=path.parent
        ) as folder:  # ITK goes by the suffix
            itk.WriteImage(image, named := str(Path(folder, "image.mha")), True)
            Path(named).replace(path)


FORMAT = Mha("mha", (".mha",), holds_stacks=True, holds_marker=True, is_volume=True)
