"""A derived series: the input's files with new pixels and UIDs, in the same study."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.media.formats.dicom.series import dataset_of
from ponoms.media.image import Header
from ponoms.media.raster import quantise
from ponoms.media.tiles import Tile
from ponoms.media.volume import Stored, gathered

DESCRIPTION = "ponoms: synthetic, not for diagnosis"
# These describe the input's values.
OUTDATED = (
    *("Window", "VOILUT", "FrameVOILUT", "ModalityLUT", "Rescale", "PixelValueTransformation"),
    *("RealWorldValue", "Smallest", "Largest", "PixelPadding", "IconImage", "PlanarConfiguration"),
    *("RedPalette", "GreenPalette", "BluePalette", "SegmentedRed", "SegmentedGreen"),
    *("SegmentedBlue", "PaletteColor", "ICCProfile", "PresentationLUT", "ExtendedOffset"),
)
STEPS = 32000  # to either side of the middle of a range, for values that are not 16-bit integers


def write_series(path: Path, header: Header, tiles: Iterator[Tile]) -> None:
    """A file for one file, and a folder for several."""
    from pydicom.uid import generate_uid

    stored, series = Stored.of(header), generate_uid(None)
    places: dict[Path, dict[int, tuple[int, int]]] = defaultdict(dict)
    for time, slices in enumerate(stored.own):
        for depth, frame in enumerate(slices):
            places[frame.path][frame.place_in_file] = depth, time
    if len(places) > 1:
        path.mkdir()
    with gathered(header, stored, tiles) as array:
        for number, (source, of_file) in enumerate(places.items(), 1):
            frames = [array.mapped()[:, :, *of_file[n]].swapaxes(0, 1) for n in sorted(of_file)]
            dataset = _derived(dataset_of(source), series)
            _set_pixels(dataset, np.stack(frames), header)
            file = path / f"{number:05}.dcm" if len(places) > 1 else path
            dataset.save_as(file, enforce_file_format=True, force_encoding=False)


def _derived(dataset: Any, series: str) -> Any:
    from pydicom import Dataset, FileMetaDataset, uid

    def drop_outdated(parent: Any, element: Any) -> None:
        if element.keyword.startswith(OUTDATED):
            del parent[element.tag]

    dataset.remove_private_tags()
    dataset.walk(drop_outdated)
    new, source = Dataset(), Dataset()
    new.update(dataset)
    source.ReferencedSOPClassUID = dataset.SOPClassUID
    source.ReferencedSOPInstanceUID = dataset.SOPInstanceUID
    new.SourceImageSequence = [source]
    new.SeriesInstanceUID, new.SOPInstanceUID = series, uid.generate_uid(None)
    new.ImageType = ["DERIVED", "SECONDARY", *[*np.ravel(dataset.get("ImageType") or [])][2:]]
    new.SeriesDescription = new.DerivationDescription = DESCRIPTION
    new.SeriesNumber = int(dataset.get("SeriesNumber") or 0) + 1000
    new.file_meta = FileMetaDataset()
    new.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return new


def _set_pixels(dataset: Any, pixels: np.ndarray, header: Header) -> None:
    """Frames × height × width × channels."""
    from pydicom import Dataset
    from pydicom.valuerep import DSfloat

    values, padding = header.calibration, header.no_data
    slope, intercept = (values.scale[0], values.offset[0]) if values else (1, 0)
    if header.dtype not in ("uint8", "uint16", "int16"):
        low, high = header.limits or (0, 1)
        slope, intercept = (high - low) / (2 * STEPS), (high + low) / 2
        missing = np.isnan(pixels) | (pixels == padding)
        padding = None if padding is None else -(2**15)
        pixels = quantise(np.where(missing, -(2**15), (pixels - intercept) / slope), "int16")
    elif header.channels == 1 and header.dtype == "uint8" and dataset.BitsAllocated > 8:
        pixels = pixels.astype(np.uint16)  # CT and MR allow no other size
    shown, frames = (
        "RGB" if header.channels == 3 else "MONOCHROME2",
        pixels.squeeze(3) if header.channels == 1 else pixels,
    )
    bits = 8 * pixels.itemsize
    dataset.set_pixel_data(
        frames[0] if len(frames) == 1 else frames, shown, bits, generate_instance_uid=False
    )
    if header.channels == 3:
        return
    holder = dataset
    if "SharedFunctionalGroupsSequence" in dataset:
        holder = Dataset()
        dataset.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence = [holder]
    holder.RescaleSlope, holder.RescaleIntercept = (
        DSfloat(x, auto_format=True) for x in (slope, intercept)
    )
    holder.RescaleType = "HU" if values and values.unit == "HU" else "US"
    if padding is not None:
        dataset.add_new(
            "PixelPaddingValue", "SS" if pixels.dtype.kind == "i" else "US", int(padding)
        )
