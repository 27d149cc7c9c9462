"""OME-Zarr, HEIC and the files of microscopes, against outside readers."""

import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
import tifffile
import zarr
from helpers import SHARED, grey_levels_apart, model_file, needs_shared, photo, refused, save
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from PIL import Image

import ponoms
from ponoms.data.domain import Domain
from ponoms.media.image import ReadOptions, Region
from ponoms.media.registry import images_in, open_image

INSTRUMENTS = SHARED / "inputs/instruments"
COUNTS = Domain(channels=1, dtype="uint16", low=(0,), high=(4000,))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return model_file(tmp_path_factory.mktemp("model") / "m.safetensors")


@pytest.fixture(scope="module")
def grey_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("grey") / "m.safetensors"
    return model_file(path, spec={"a": COUNTS, "b": COUNTS})


def outside(path):
    """The levels and the metadata, as ome-zarr reads them."""
    node = next(Reader(parse_url(path))())
    return [*map(np.asarray, node.data)], node.metadata


def stack(seed=0):
    return np.moveaxis(photo(seed, 40, 48, 5), 2, 0).astype(np.uint16) * 15


@pytest.mark.parametrize(("version", "format"), [("0.4", 2), ("0.5", 3)])
def test_zarr_keeps_its_version_axes_and_scale_at_any_level(version, format, grey_model, tmp_path):
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    levels = [
        {"path": f"s{n}", "coordinateTransformations": [{"type": "scale", "scale": [3, n, n]}]}
        for n in (1, 2)
    ]
    stated = {"multiscales": [{"axes": axes, "datasets": levels, "version": version}]}
    attributes = stated if format == 2 else {"ome": stated | {"version": version}}
    group = zarr.create_group(tmp_path / "in/a.zarr", zarr_format=format, attributes=attributes)
    for step in (1, 2):
        group.create_array(f"s{step}", data=stack()[:, ::step, ::step], chunks=(1, 16, 16))
    for level, step in enumerate((1, 2)):
        out = tmp_path / str(level)
        ponoms.translate(grey_model, tmp_path / "in", out=out, level=level)
        (found,), metadata = outside(out / "a.zarr")
        expected = ponoms.load(grey_model).translate([*stack()[:, ::step, ::step]])
        assert grey_levels_apart(found[0], expected) <= 1
        assert metadata["coordinateTransformations"][0][0]["scale"] == [1, 3, step, step]
        assert zarr.open_group(out / "a.zarr").metadata.zarr_format == format
    assert ponoms.translate(grey_model, tmp_path / "in", out=out, level=1).skipped
    assert ponoms.translate(grey_model, tmp_path / "in", out=out, overwrite=True).translated


def test_any_input_can_become_a_zarr_pyramid(model, tmp_path):
    pixels = photo(0, 48, 1100)
    ponoms.translate(model, save(tmp_path / "a.png", pixels), out=tmp_path / "out", format="zarr")
    levels, _ = outside(tmp_path / "out/a.ome.zarr")
    assert [x.shape for x in levels] == [(3, 48, 1100), (3, 24, 550), (3, 12, 275)]
    np.testing.assert_array_equal(np.dstack([*levels[0]]), ponoms.load(model).translate(pixels))
    assert grey_levels_apart(levels[1], levels[0].reshape(3, 24, 2, 550, 2).mean((2, 4))) <= 0.5


def test_each_position_of_a_file_gives_an_output(grey_model, tmp_path):
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif") as file:
        for seed, size in enumerate((0.25, 0.5)):
            sizes = {"PhysicalSizeX": size, "PhysicalSizeY": size}
            file.write(stack(seed), metadata={"axes": "ZYX"} | sizes)
    ponoms.translate(grey_model, tmp_path / "plate.ome.tif", out=tmp_path / "out")
    for seed, size in enumerate((0.25, 0.5)):
        with tifffile.TiffFile(tmp_path / f"out/plate_{seed + 1}.ome.tif") as file:
            expected = ponoms.load(grey_model).translate([*stack(seed)])
            assert grey_levels_apart(file.asarray(), expected) <= 1
            assert f'PhysicalSizeX="{size}"' in file.ome_metadata


def test_heic_is_turned_upright_and_becomes_jpeg(model, tmp_path):
    image, exif = Image.fromarray(photo(0, 64, 96)), Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(image).save(tmp_path / "a.HEIC", quality=-1, exif=exif.tobytes())
    with open_image(tmp_path / "a.HEIC") as read:
        difference = read.read().pixels - np.rot90(image, -1).astype(float)
    assert np.abs(difference).mean() < 8
    ponoms.translate(model, tmp_path / "a.HEIC", out=tmp_path / "out")
    with Image.open(tmp_path / "out/a.jpg") as output:
        assert (output.format, output.size) == ("JPEG", (64, 96))


def test_a_missing_reader_gives_its_install_command(tmp_path, monkeypatch):
    (tmp_path / "a.vms").write_text("[Virtual Microscope Specimen]\n")
    monkeypatch.setitem(sys.modules, "openslide", None)
    with refused(r'pip install "pono-ms\[slides\]"'):
        open_image(tmp_path / "a.vms")


def test_no_reader_is_imported_before_its_file_is_met():
    code = "import sys, ponoms.media.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    readers = "nibabel pydicom nrrd SimpleITK zarr nd2 liffile czifile openslide pi_heif rasterio"
    assert not {*readers.split()} & {*loaded}


@needs_shared
@pytest.mark.parametrize(
    ("name", "sums", "micrometres", "channels"),
    [
        ("example-zstack.nd2", [95146474], 0.3234, ("FITC BP",)),
        ("example-multichannel.nd2", [988679988], 0.3234, ("Mono", "DAPI", "FITC BP", "TRITC BP")),
        ("LeicaLASX_wavelength-sweep_example.lif", [547248, 1485476, 4846106], 0.1048, ()),
        ("RGB-8bit.czi", [32637157], 1.0833, ()),
        ("dapi.ndpi", [773194503], 0.2282, ()),
        ("nuclei_v0.5.zarr", [168763037], 1.4416, ("LaminB1", "Dapi")),
    ],
)
def test_real_files_have_the_sums_of_their_makers_readers(name, sums, micrometres, channels):
    for number, total in zip(images_in(INSTRUMENTS / name), sums, strict=True):
        with open_image(INSTRUMENTS / name, ReadOptions(image=number)) as image:
            header = image.header
            assert sum(image.read(Region(n)).pixels.sum() for n in range(header.planes)) == total
        assert header.grid.metres_per_pixel * 1e6 == pytest.approx(micrometres, abs=1e-4)
        assert header.channel_names == channels


@needs_shared
def test_an_instruments_file_becomes_ome_tiff(grey_model, tmp_path):
    ponoms.translate(grey_model, INSTRUMENTS / "example-zstack.nd2", out=tmp_path)
    with tifffile.TiffFile(tmp_path / "example-zstack.ome.tif") as file:
        assert (file.series[0].axes, file.series[0].shape) == ("ZYX", (11, 128, 128))
        assert 'PhysicalSizeZ="6.0"' in file.ome_metadata
