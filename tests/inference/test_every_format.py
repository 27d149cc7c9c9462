"""Rules that hold for each format in the registry: no file is lost, leaked or misread."""

import errno
import gzip
import json
import os
import shutil
import stat
import zlib
from pathlib import Path

import av
import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from helpers import CPU, SHARED, model_file, photo, read, save
from scans import ct, planes, series

import ponoms
from ponoms.basics.errors import FileError
from ponoms.basics.files import writable_cache_folder
from ponoms.basics.staging import AlreadyWritten, remove_abandoned
from ponoms.data import cache_size
from ponoms.media.image import Header
from ponoms.media.raster import Raster
from ponoms.media.registry import FORMATS, files_of, format_of, images_in, open_image, write_tiles
from ponoms.media.tiles import Tile
from ponoms.web.offers import find_offers
from ponoms.web.site import Site
from ponoms.web.uploads import SentFile

OF_INSTRUMENTS = {
    "heic": "arrow.heic",
    "nd2": "example-zstack.nd2",
    "lif": "LeicaLASX_wavelength-sweep_example.lif",
    "czi": "RGB-8bit.czi",
    "slide": "dapi.ndpi",
}
NOT_ONE_FILE = ("foreign", "slide index")
NAMES = sorted({x.name for x in FORMATS} - {*NOT_ONE_FILE})
WRITTEN = [name for name in NAMES if name not in OF_INSTRUMENTS]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("m") / "m/model.safetensors"
    return model_file(path, spec={"crop": "native"})


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A small file of each format that can be written."""
    root, raster = tmp_path_factory.mktemp("samples"), Raster(photo(0, 48, 64))
    made = {"dicom": next(series(root / "dicom", ct(slices=1)).iterdir())}
    for format in (x for x in FORMATS if x.name in WRITTEN and x.name not in made):
        made[format.name] = path = root / f"x{format.suffixes[0]}"
        if not format.is_video:
            write_tiles(path, Header.of(raster, format.name), iter([Tile(raster)]))
            continue
        with av.open(path, "w") as file:
            stream = file.add_stream("vp9" if format.name == "webm" else "h264", rate=10)
            stream.height, stream.width = raster.size
            for seed in range(4):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(photo(seed, *raster.size))))
            file.mux(stream.encode())
    return made


@pytest.fixture
def sample(name, samples, tmp_path):
    source = samples.get(name) or SHARED / "inputs/instruments" / OF_INSTRUMENTS[name]
    if not source.exists():
        pytest.skip("../shared is not here")
    (folder := tmp_path / "in").mkdir()
    copy = shutil.copytree if source.is_dir() else shutil.copyfile
    return Path(copy(source, folder / source.name))


def contents(folder):
    return {x: x.read_bytes() for x in folder.rglob("*") if x.is_file() and x.name[0] != "."}


def pixels_of(path):
    return planes(path, image=images_in(path)[-1])


@pytest.mark.parametrize("name", [x for x in WRITTEN if x != "zarr"])
def test_a_misnamed_file_gives_the_same_output(name, sample, model, tmp_path):
    misnamed = shutil.copy(sample, tmp_path / ("y.jpg" if name == "tiff" else "y.tif"))
    right, wrong = (
        ponoms.translate(model, x, out=tmp_path / "out").outputs[0] for x in (sample, misnamed)
    )
    assert format_of(wrong) is format_of(right)
    apart = np.abs(planes(wrong).astype(float) - planes(right)).mean()
    assert apart <= (3 if format_of(right).is_video else 0)  # H.264 is not repeatable


@pytest.mark.parametrize("name", NAMES)
def test_a_cut_file_is_named_or_has_lost_no_pixel(name, sample):
    whole = pixels_of(sample)
    victim = max(files_of(sample), key=lambda x: x.stat().st_size)
    content, refusals = victim.read_bytes(), []
    for share in (0.02, 0.3, 0.6, 0.9, 0.99):
        victim.write_bytes(content[: int(share * len(content))])
        try:
            np.testing.assert_array_equal(pixels_of(sample), whole, f"cut at {share}")
        except FileError as error:
            refusals.append(error.path)
    assert set(refusals) == {sample}


@pytest.mark.parametrize("name", WRITTEN)
def test_no_output_replaces_its_input(name, sample, model, cli):
    before = contents(sample.parent)
    result = cli("translate", model, sample, "--out", sample.parent, "--overwrite")
    assert (result.status, "one of the inputs" in result.err) == (1, True)
    assert contents(sample.parent) == before


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_no_series_replaces_the_folder_that_it_was_read_from(overwrite, model, cli, tmp_path):
    first = ponoms.translate(model, series(tmp_path / "ct", ct()), out=tmp_path / "out").outputs[0]
    (again,) = ponoms.translate(model, first, out=tmp_path / "out").outputs
    (again / "notes.txt").write_text("mine")
    before = contents(tmp_path / "out")
    result = cli("translate", model, again, "--out", tmp_path / "out", *overwrite)
    assert (result.status, "would replace the inputs" in result.err) == (1, True)
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("name", WRITTEN)
def test_a_paused_writer_is_left_alone_and_spares_the_finished_output(name, sample, tmp_path):
    out = tmp_path / "out" / sample.name
    with open_image(sample) as image:
        header = image.header
    tiles = [Tile(Raster(x), n) for n, x in enumerate(planes(sample))]
    finished = {}

    def overtaken():
        yield tiles[0]
        remove_abandoned([out])
        write_tiles(out, header, iter(tiles), overwrite=False)
        finished["pixels"] = planes(out)
        yield from (x._replace(raster=Raster(x.raster.pixels // 2)) for x in tiles[1:])

    with pytest.raises(AlreadyWritten):
        write_tiles(out, header, overtaken(), overwrite=False)
    np.testing.assert_array_equal(planes(out), finished["pixels"])
    assert [*out.parent.iterdir()] == [out]


def test_what_a_killed_writer_left_is_removed(tmp_path, monkeypatch):
    out, raster = tmp_path / "x.png", Raster(photo())
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(shutil, "rmtree", lambda *_, **__: None)
        write_tiles(out, Header.of(raster, "png"), iter([Tile(raster)]), lambda: 1 / 0)
    remove_abandoned([tmp_path / "another.png"])
    assert len([*tmp_path.iterdir()]) == 1
    remove_abandoned([out])
    assert not [*tmp_path.iterdir()]


def test_a_full_disk_stops_the_command_with_one_line(model, cli, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for name in "ab":
        series(tmp_path / "in" / name, ct())
    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    result = cli("translate", model, tmp_path / "in", "--out", tmp_path / "out")
    assert (result.status, result.err.count("No space left")) == (1, 1)
    assert not contents(tmp_path / "out")


def naming_others(folder, secret):
    """Files whose readers would open `secret`, or the files beside them, if they were let."""
    raw = secret.with_suffix(".raw")
    raw.write_bytes(read(secret).pixels[..., 0].tobytes())
    texts = {
        "a.ndpi": "[Virtual Microscope Specimen]\nNoLayers=1\nNoJpegColumns=1\nNoJpegRows=1\n"
        f"ImageFile={secret}\nMapFile={secret}\n",
        "a.nrrd": f"NRRD0004\ntype: uchar\ndimension: 2\nsizes: 40 40\nencoding: raw\n"
        f"data file: {raw}\n\n",
        "a.mha": "ObjectType = Image\nNDims = 2\nDimSize = 40 40\nElementType = MET_UCHAR\n"
        f"ElementDataFile = {raw}\n",
        "a.tif": '<VRTDataset rasterXSize="40" rasterYSize="40"><VRTRasterBand band="1">'
        f"<SimpleSource><SourceFilename>{secret}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>",
        "a.mp4": f"ffconcat version 1.0\nfile {secret}\n",
        "a.avi": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{secret}\n#EXT-X-ENDLIST\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return [*map(folder.joinpath, texts), save(folder / "a.mrxs", photo(), format="jpeg")]


@pytest.fixture
def uploaded(model, tmp_path):
    (folder := tmp_path / "uploads").mkdir()
    site = Site(find_offers([str(model)], CPU), folder, 16, 1, shows_data=False)
    return lambda path: site.upload(SentFile(name=path.name, path=str(path))).require_path()


def test_an_upload_that_names_other_files_is_refused(uploaded, tmp_path):
    for path in naming_others(tmp_path / "uploads", save(tmp_path / "secret.jpg", photo())):
        with pytest.raises(FileError, match=r"other file|not an image|virtual|VRT"):
            planes(uploaded(path))


def test_an_upload_has_no_companions(uploaded, tmp_path):
    folder, secret = tmp_path / "uploads", photo(1, bands=1)[..., 0]
    assert len(planes(uploaded(series(folder / "ct", ct()) / "0.dcm"))) == 1
    (folder / "a.pgw").write_text("10\n0\n0\n-10\n500\n9000\n")
    with open_image(uploaded(save(folder / "a.png", photo()))) as image:
        assert image.header.grid.position is None
    tifffile.imwrite(tmp_path / "secret.tif", secret)
    planes_of = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{z}</UUID>'
        "</TiffData>"
        for z, name in enumerate([folder / "a.ome.tif", tmp_path / "secret.tif"])
    )
    description = (
        '<?xml version="1.0"?><OME UUID="urn:uuid:0"><Image ID="Image:0"><Pixels ID="Pixels:0" '
        'DimensionOrder="XYZCT" Type="uint8" SizeX="40" SizeY="40" SizeZ="2" SizeC="1" SizeT="1">'
        f'<Channel ID="Channel:0" SamplesPerPixel="1"/>{planes_of}</Pixels></Image></OME>'
    )
    tifffile.imwrite(folder / "a.ome.tif", 0 * secret, description=description, metadata=None)
    try:
        assert not planes(uploaded(folder / "a.ome.tif")).any()
    except FileError as error:
        assert "other file" in error.problem or "damaged" in error.problem


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_the_cache_is_private_and_drops_its_oldest_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("PONOMS_CACHE", str(tmp_path / "cache"))
    folder = writable_cache_folder("images")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for age, name in enumerate("abcd"):
        (path := folder / f"{name}.npy").write_bytes(bytes(100))
        os.utime(path, (0, path.stat().st_mtime - age))
    monkeypatch.setattr(cache_size, "MOST_BYTES", 250)
    cache_size.trim(folder, just_used={"d"})
    assert sorted(x.stem for x in folder.iterdir()) == ["a", "d"]


def nrrd_text(sizes, encoding):
    return f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {sizes}\nencoding: {encoding}\n\n".encode()


def test_damage_inside_compressed_voxels_is_found(samples, tmp_path):
    for name in ("nifti", "nrrd", "mha"):
        content = bytearray(samples[name].read_bytes())
        content[-2000] ^= 16
        (path := tmp_path / samples[name].name).write_bytes(content)
        with pytest.raises(FileError, match="truncated or damaged"):
            planes(path)


@pytest.mark.parametrize(("suffix", "keep"), [("", 0), (".dcm", 900), (".dcm", 200)])
def test_a_damaged_slice_is_named_itself(suffix, keep, model, cli, tmp_path):
    victim = series(tmp_path / "in", ct(), suffix=suffix) / f"3{suffix}"
    victim.write_bytes(victim.read_bytes()[:keep])
    result = cli("translate", model, tmp_path / "in", "--out", tmp_path / "out")
    assert (result.status, f"{victim}: the file is truncated" in result.err) == (1, True)
    assert not contents(tmp_path / "out")


def test_a_valid_file_that_cannot_be_read_is_not_called_damaged(tmp_path):
    (tmp_path / "a.nrrd").write_bytes(nrrd_text("1 1 1", "hex") + b"00")
    (tmp_path / "a.jxl").write_bytes(imagecodecs.jpegxl_encode(np.stack([photo(0), photo(1)])))
    tifffile.imwrite(tmp_path / "a.tif", photo())
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as file:
        file.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.JBIG)
    for path in tmp_path.iterdir():
        with pytest.raises(FileError, match="not supported"):
            planes(path)


def test_absurd_claims_are_refused_before_memory_goes_into_them(samples, tmp_path):
    header = nibabel.Nifti2Header()
    header.set_data_shape((1, 1, 20_000_000))
    header.set_data_dtype("uint8")
    zeros, mha = bytes(2**25), b"NDims = 2\nDimSize = 9 9\nElementType = MET_UCHAR\n"
    files = {
        "slices.nrrd": nrrd_text("1 1 20000000", "bzip2") + b"BZh",
        "slices.nii.gz": gzip.compress(header.binaryblock + bytes(4) + zeros, 1),
        "bomb.nrrd": nrrd_text("9 9 9", "gzip") + gzip.compress(zeros, 1),
        "bomb.mha": mha
        + b"CompressedData = True\nElementDataFile = LOCAL\n"
        + zlib.compress(zeros, 1),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    store = shutil.copytree(samples["zarr"], tmp_path / "planes.zarr")
    stated = next(x for x in (store / "0/.zarray", store / "0/zarr.json") if x.exists())
    array = json.loads(stated.read_text())
    stated.write_text(json.dumps(array | {"shape": [10**9, *array["shape"][1:]]}))
    for path in tmp_path.iterdir():
        with pytest.raises(FileError, match=r"it claims|far more than its header|over the limit"):
            planes(path)
