"""Prints how the cost of translating grows with the number of files, and what a refusal costs.

    python benchmarks/limits.py

Ten times the files may take at most twelve times as long. A file that claims an absurd size must
be refused within 3 CPU seconds and 900 MB, the start of the command included.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import torch
import zarr
from pydicom import uid

import ponoms
from ponoms.basics.text_table import text_table
from ponoms.networks.architecture import Architecture
from ponoms.weights.model_file import Model, ModelSpec

PIXELS = np.arange(32 * 32, dtype=np.uint8).reshape(32, 32)
FEW, MANY = 100, 1000
# From a small process, since a child's peak memory starts at its parent's.
MEASURED = """
import resource, subprocess, sys
result = subprocess.run([sys.executable, "-m", "ponoms", *sys.argv[1:]], capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(result.returncode, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def tiny_model(path: Path) -> Path:
    """Save a network so small that the time goes into the files."""
    architecture = Architecture(generator="resnet", width=4, blocks=1)
    spec = ModelSpec(method="pix2pix", paired=True, architecture=architecture, size=32)
    Model(spec, spec.make_generators().state_dict()).save(path)
    return path


def separate_dicom_files(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        file = pydicom.Dataset()
        file.SOPClassUID, file.Modality = uid.CTImageStorage, "CT"
        file.SeriesInstanceUID = uid.generate_uid()
        file.ImagePositionPatient, file.ImageOrientationPatient = [0, 0, 0], [1, 0, 0, 0, 1, 0]
        file.set_pixel_data(PIXELS, "MONOCHROME2", 8)
        file.save_as(folder / f"{number}.dcm", enforce_file_format=True)
    return folder


def add_image(group: zarr.Group, pixels: np.ndarray) -> None:
    group.create_array("0", data=pixels)
    level = {
        "path": "0",
        "coordinateTransformations": [{"type": "scale", "scale": [1] * pixels.ndim}],
    }
    axes = [{"name": name, "type": "space"} for name in "zyx"[-pixels.ndim :]]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [level]}]


def zarr_plate(folder: Path, count: int) -> Path:
    plate = zarr.open_group(path := folder.with_suffix(".zarr"), mode="w", zarr_format=2)
    wells = [f"A/{number}" for number in range(count // 10)]
    plate.attrs["plate"] = {"wells": [{"path": name} for name in wells]}
    for well in map(plate.require_group, wells):
        well.attrs["well"] = {"images": [{"path": str(field)} for field in range(10)]}
        for field in range(10):
            add_image(well.require_group(str(field)), PIXELS)
    return path


def growth(make: Callable[[Path, int], Path], model: Path, scratch: Path) -> list[str]:
    seconds = []
    for count in (10, FEW, MANY):  # the first one pays for the imports
        input, start = make(scratch / f"{make.__name__}{count}", count), time.process_time()
        report = ponoms.translate(model, input, out=tempfile.mkdtemp(dir=scratch), device="cpu")
        assert len(report.outputs) == count
        seconds.append(time.process_time() - start)
    _, few, many = seconds
    return [make.__name__.replace("_", " "), f"{few:.1f} s", f"{many:.1f} s", f"{many / few:.1f}"]


def absurd_files(folder: Path) -> list[Path]:
    def nrrd(sizes: str) -> bytes:
        return f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {sizes}\nencoding: gzip\n\n".encode()

    header, packer = nibabel.Nifti2Header(), zlib.compressobj(wbits=31)
    header.set_data_shape((1, 1, 20_000_000))
    four_gigabytes = b"".join(packer.compress(bytes(10**8)) for _ in range(40)) + packer.flush()
    files = {
        "20 million slices.nrrd": nrrd("1 1 20000000") + gzip.compress(bytes(20_000_000)),
        "20 million slices.nii.gz": gzip.compress(header.binaryblock + bytes(4)),
        "4 GB past its header.nrrd": nrrd("9 9 9") + four_gigabytes,
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    store = folder / "a billion planes.zarr"
    add_image(zarr.open_group(store, mode="w", zarr_format=2), PIXELS[None])
    array = json.loads((store / "0/.zarray").read_text())
    (store / "0/.zarray").write_text(json.dumps(array | {"shape": [10**9, 32, 32]}))
    return [*map(folder.joinpath, files), store]


def refusal(path: Path, model: Path) -> list[str]:
    command = ["translate", model, path, "--out", path.parent / "out", "--device", "cpu"]
    printed = subprocess.check_output([sys.executable, "-c", MEASURED, *map(str, command)])
    status, seconds, memory = map(float, printed.split())
    megabytes = memory / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return [path.name, f"{status:.0f}", f"{seconds:.1f} s", f"{megabytes:.0f} MB"]


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        model = tiny_model((scratch := Path(name)) / "model.safetensors")
        rows = [growth(make, model, scratch) for make in (separate_dicom_files, zarr_plate)]
        print(text_table([["CPU time", str(FEW), str(MANY), "Ratio"], *rows]))
        rows = [refusal(path, model) for path in absurd_files(scratch)]
        print(text_table([["Refused", "Status", "CPU time", "Memory"], *rows]))


if __name__ == "__main__":
    main()
