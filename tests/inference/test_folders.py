import os
import shutil

import numpy as np
import pytest
import tifffile
from helpers import model_file, photo, save, train


@pytest.fixture
def translate(tmp_path, cli):
    model_file(tmp_path / "m.safetensors")
    for name in "ab":
        save(tmp_path / f"in/{name}.png", photo(ord(name)))
    model, folder = tmp_path / "m.safetensors", tmp_path / "in"
    return lambda *more: cli("translate", model, folder, "--out", tmp_path / "out", *more)


def test_stale_outputs_are_named_and_left(translate, tmp_path):
    translate()
    os.utime(tmp_path / "in/b.png")  # as copying would
    assert "2 skipped" in translate().out
    before = (tmp_path / "out/a.png").read_bytes()
    os.utime(save(tmp_path / "in/a.png", photo(5)), (0, 0))  # as unpacking would
    result = translate()
    assert (result.status, "1 skipped" in result.out) == (1, True)
    assert "out/a.png is stale: its input has changed" in result.err
    assert "--overwrite" in result.err
    assert (tmp_path / "out/a.png").read_bytes() == before
    assert (
        translate("--overwrite").status == translate().status == translate("--tile", 16).status == 0
    )
    assert translate("--resize", 20).err.count("other options") == 2
    model_file(tmp_path / "m.safetensors", seed=1)
    assert translate().err.count("another model") == 2


def test_outputs_of_unknown_origin_go_by_their_age(translate, tmp_path):
    translate()
    shutil.rmtree(tmp_path / "out/.ponoms")
    assert "2 skipped" in translate().out
    os.utime(tmp_path / "in/a.png", (2**32, 2**32))
    os.utime(tmp_path / "out/b.png", (0, 0))
    result = translate()
    assert "a.png is stale: it is older than its input" in result.err
    assert "b.png is stale: it is older than the model" in result.err


def add_strange_files(folder):
    (folder / "loop.png").symlink_to("loop.png")
    (folder / "round").symlink_to("round")
    save(folder / "strip.png", np.zeros((1, 20000), np.uint8))
    tifffile.imwrite(folder / "bands.tif", photo(bands=5), planarconfig="contig", photometric=1)
    with tifffile.TiffFile(folder / "bands.tif", mode="r+b") as file:
        for tag, value in {
            "ImageWidth": 9000,
            "ImageLength": 9000,
            "SamplesPerPixel": 5000,
        }.items():
            file.pages.first.tags[tag].overwrite(value)
    save(folder / f"{'n' * 251}.png", photo())
    for suffix in (b".png", b"2.tif"):
        save(folder / os.fsdecode(b"caf\xe9" + suffix), photo())


def test_strange_files_are_named_and_the_rest_go_on(translate, tmp_path):
    add_strange_files(tmp_path / "in")
    result = translate("--resize", 256, "--format", "tiff")
    assert "4 translated" in result.out
    for named in ("loop.png: Too many levels", "nnn.tiff cannot be written (File name too long)",
                  "strip.png: 20000×1 pixels, resized to 5120000×256, is over",
                  "bands.tif: the file is truncated or damaged"):  # fmt: skip
        assert named in result.err
    assert "4 skipped" in translate("--resize", 256, "--format", "tiff").out


def test_training_and_comparing_get_past_them_too(tmp_path, cli, caplog):
    for side in "AB":
        (tmp_path / "data" / side).mkdir(parents=True)
        add_strange_files(tmp_path / "data" / side)
    run = train(tmp_path / "data", tmp_path / "run", method="pix2pix", size=256, twin=True, steps=1)
    assert caplog.text.count("Left out") == 6
    assert cli("compare", run, "--metrics", "l1", "--out", tmp_path / "r.html").status == 0
