import struct
import zlib

import numpy as np
import pytest
import pyvips
import tifffile
from helpers import SHARED, grey_levels_apart, needs_shared, photo, read, save, write
from PIL import Image, ImageOps

from ponoms.basics.errors import FileError
from ponoms.media.raster import change_dtype, resize
from ponoms.media.registry import find_images, format_named, read_image, write_image

RGB = photo(height=20, width=30)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    ("format", "depth", "alpha"),
    [("png", "uint8", True), ("png", "uint16", True), ("png", "uint16", False),
     ("tiff", "uint8", True), ("tiff", "uint16", False), ("tiff", "int16", False),
     ("tiff", "float32", True), ("tiff", "float64", False), ("tiff", "uint32", False),
     ("bmp", "uint8", False), ("ppm", "uint8", False), ("webp", "uint8", True)],
)  # fmt: skip
def test_lossless_formats_come_back_exactly(tmp_path, format, depth, alpha, bands):
    pixels = change_dtype(RGB[..., :bands], depth)
    alpha = change_dtype(RGB[..., 2], depth) if alpha else None
    back = read_image(write(tmp_path / "no suffix [1]", pixels, alpha, format))
    assert (back.header.format, back.raster.pixels.dtype) == (format, depth)
    np.testing.assert_array_equal(back.raster.pixels[..., :bands], pixels)
    np.testing.assert_array_equal(back.raster.alpha, alpha)


@pytest.mark.parametrize("format", ["jpeg", "avif", "gif"])
def test_lossy_formats_come_back_close(tmp_path, format):
    path = tmp_path / f"a{format_named(format).suffixes[0]}"
    write(path, RGB, format=format)
    back = read_image(path)
    assert (back.header.format, back.header.dtype) == (format, "uint8")
    assert np.abs(back.raster.pixels.astype(int) - RGB).mean() < 8


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif"])
def test_sixteen_bit_grey_from_pillow(tmp_path, suffix):
    pixels = RGB[..., :1].astype(np.uint16) * 16 + 3
    np.testing.assert_array_equal(read(save(tmp_path / f"a{suffix}", pixels)).pixels, pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_come_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / "a.JPG", RGB, exif=exif, quality=100, subsampling=0)
    with Image.open(path) as image:
        assert grey_levels_apart(read(path).pixels, ImageOps.exif_transpose(image)) <= 2
    tifffile.imwrite(tmp_path / "a.tif", RGB, extratags=[(274, "H", 1, orientation)])
    upright = pyvips.Image.new_from_file(tmp_path / "a.tif").autorot().numpy()
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, upright)


@pytest.mark.parametrize(
    ("mode", "name"), [("P", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("1", "a.png")]
)
def test_colours_are_those_of_a_viewer(tmp_path, mode, name):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert grey_levels_apart(read(tmp_path / name).pixels, image.convert("RGB")) <= 2


@pytest.mark.parametrize(
    ("bands", "options", "kept"),
    [
        (4, {"photometric": "rgb", "extrasamples": ["unspecified"]}, 4),
        (4, {"photometric": "rgb", "extrasamples": ["unassalpha"]}, 3),
        (2, {"photometric": "minisblack", "planarconfig": "contig"}, 2),
        (3, {"photometric": "minisblack", "planarconfig": "contig"}, 3),
        (7, {"photometric": "minisblack", "planarconfig": "contig", "tile": (16, 16)}, 7),
    ],
)
def test_only_a_marked_tiff_channel_is_alpha(tmp_path, bands, options, kept):
    pixels = photo(bands=bands).astype(np.uint16) * 9
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    picture = read(tmp_path / "a.tif")
    np.testing.assert_array_equal(picture.pixels, pixels[..., :kept])
    assert (picture.alpha is None) == (kept == bands)


def test_planar_tiff(tmp_path):
    pixels = photo(bands=5)
    planes = pixels.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="minisblack", planarconfig="separate")
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, pixels)


def test_a_map_keeps_its_position_and_overviews_are_not_pages(tmp_path):
    tags = [(33550, "d", 3, (10.0, 10.0, 0.0)), (33922, "d", 6, (0, 0, 0, 500, 900, 0))]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB, extratags=tags, resolution=(300, 300), metadata=None)
        tiff.write(RGB[::2, ::2], subfiletype=1, metadata=None)
    write_image(tmp_path / "b.tif", read_image(tmp_path / "a.tif"))
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        page = tiff.pages.first
        assert [page.tags[code].value for code, *_ in tags] == [tag[3] for tag in tags]
        assert page.resolution == (300, 300)


@pytest.mark.parametrize("suffix", [".tif", ".gif", ".webp", ".png"])
def test_pages_and_frames_are_not_taken_for_one_image(tmp_path, suffix):
    path = save(
        tmp_path / f"stack{suffix}", RGB, save_all=True, append_images=[Image.fromarray(~RGB)]
    )
    with pytest.raises(FileError, match=r"stack.* 2 pages"):
        read(path)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".webp"])
def test_truncated_files_are_refused(tmp_path, suffix):
    path = save(tmp_path / f"cut{suffix}", photo(height=200, width=200))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FileError, match="truncated"):
        read(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.png", b"", "empty"), ("a.jpg", b"<html>404</html>", "not an image"),
     ("a.png", b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', "not an image"),
     ("a.dm4", b"\0\0\0\4", "convert it"), ("a.ppm", b"P6 1 1 65535\n123456", "16-bit")],
)  # fmt: skip
def test_the_cause_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileError, match=cause):
        read(tmp_path / name)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    content = bytearray(pyvips.Image.black(8, 8).write_to_buffer(".png"))
    content[16:24] = struct.pack(">II", 90_000, 90_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(FileError, match=r"90000×90000.*max_megapixels"):
        read(tmp_path / "a.png")


def test_litter_is_passed_over_and_links_do_not_loop(tmp_path):
    for name in ("a.PNG", "sub/b.Jpg", "._a.png", ".cache/c.png", "__MACOSX/d.png"):
        save(tmp_path / name, RGB, format="PNG")
    for name in ("Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / "a.PNG", tmp_path / "sub/b.Jpg"]


def test_shrinking_is_antialiased():
    stripes = np.tile(np.array([0, 255], np.uint8), (90, 45))[..., None]
    assert grey_levels_apart(resize(stripes, 10, 10)[2:-2, 2:-2], 127.5) < 3


@needs_shared
def test_the_shared_files_read_like_their_originals():
    good = SHARED / "inputs/good"
    for path in set(good.iterdir()) - {good / f"{n}.png" for n in ("odd_size", "tiny", "blank")}:
        original = read(good / ("grey8.png" if "grey" in path.name else "clean.png")).pixels
        error = np.abs(change_dtype(read(path).pixels, "uint8").astype(int) - original).mean()
        lossy = path.stem in ("cmyk", "palette", "phone_rotated")
        assert error <= (4 if lossy else 0), path.name
