import os

import numpy as np
import pytest
import tifffile
import torch
from helpers import TINY, photo, planned, save

from ponoms import PonomsError
from ponoms.data.batches import Batches
from ponoms.data.cache import ImageCache
from ponoms.data.discovery import find_layout
from ponoms.data.samples import Sample


def fill(root, folder, names=range(6), **shape):
    for index, name in enumerate(names):
        save(
            root / folder / (name if isinstance(name, str) else f"{name}.png"),
            photo(index, **shape),
        )


def surveyed(root, paired=True, side=36, **settings):
    method, crop = "pix2pix" if paired else "cut", "resize" if side else "native"
    return planned(TINY | {"data": root, "method": method, "crop": crop} | settings).data


@pytest.mark.parametrize(
    "pattern", ["{split}{side}", "{split}_{side}", "{split}/{side}", "{side}/{split}"]
)
@pytest.mark.parametrize("held_out", ["val", "Test"])
def test_two_folder_layouts(tmp_path, pattern, held_out):
    for split, side, count in [
        ("train", "A", 4),
        ("train", "B", 3),
        (held_out, "A", 2),
        (held_out, "B", 1),
    ]:
        fill(tmp_path, pattern.format(split=split, side=side), range(count))
    layout = find_layout(tmp_path)
    sizes = [len(side) for split in (layout.train, layout.held_out) for side in (split.a, split.b)]
    assert sizes == [4, 3, 2, 1]
    assert not layout.train.joined


@pytest.mark.parametrize("folders", [["A", "B"], ["train"], ["."]])
def test_without_a_split_a_few_images_are_held_out(tmp_path, folders):
    for folder in folders:
        fill(tmp_path, folder, range(20), width=80)
    data = surveyed(tmp_path)
    assert (len(data.train.a), len(data.held_out.a)) == (18, 2)
    assert not set(data.train.a) & set(data.held_out.a)
    assert [s.name for s in data.held_out.a] == [s.name for s in data.held_out.b]
    assert data.train.joined == (len(folders) == 1)


def test_a_test_split_alone_is_not_taken_for_training_data(tmp_path):
    fill(tmp_path, "A/test")
    fill(tmp_path, "B/test")
    assert find_layout(tmp_path).train is None


def test_unknown_and_lopsided_layouts_are_explained(tmp_path):
    fill(tmp_path, "cats")
    with pytest.raises(PonomsError, match="trainA/ and trainB/"):
        find_layout(tmp_path)
    fill(tmp_path, "trainA")
    with pytest.raises(PonomsError, match="trainB is missing"):
        find_layout(tmp_path)


def test_pairs_go_by_name_and_orphans_and_bad_files_are_named(tmp_path, caplog):
    fill(tmp_path, "A", ["0.png", "only_a.png", "x/1.png", "y/1.png", "broken.png", "wide.png"])
    fill(tmp_path, "B", ["0.JPG", "x/1.tif", "y/1.png", "broken.png", "only_b.png"])
    fill(tmp_path, "B", ["wide.png"], width=90)
    (tmp_path / "B/broken.png").write_text("oops")
    data = surveyed(tmp_path)
    assert [s.name for s in data.train.a] == [s.name for s in data.train.b] == ["0", "x/1", "y/1"]
    for named in ("only_a.png", "only_b.png", "broken.png: not an image", "90×40"):
        assert named in caplog.text


def test_ambiguous_and_absent_partners_are_errors(tmp_path):
    fill(tmp_path, "A", ["a.png"])
    fill(tmp_path, "B", ["b.png"])
    with pytest.raises(PonomsError, match=r"method=.cut"):
        surveyed(tmp_path)
    fill(tmp_path, "A", ["a.jpg"])
    with pytest.raises(PonomsError, match=r"a\.jpg.*a\.png"):
        surveyed(tmp_path)


def test_channels_come_from_the_data(tmp_path, caplog):
    fill(tmp_path, "A", bands=1)
    fill(tmp_path, "B", bands=1)
    fill(tmp_path, "B", ["rgba.png"], bands=4)
    tifffile.imwrite(tmp_path / "B/five.tif", photo(bands=5), planarconfig="contig", photometric=1)
    data = surveyed(tmp_path, paired=False)
    assert (data.a.channels, data.b.channels) == (1, 3)
    assert "five.tif: it has 5 bands" in caplog.text


def test_ranges_come_from_the_data_or_a_flag(tmp_path):
    ramp = np.linspace(0, 1, 1600).reshape(40, 40, 1)
    save(tmp_path / "A/0.png", (100 + ramp * 3900).astype(np.uint16))
    (tmp_path / "B").mkdir()
    bands = (ramp * [1, 10, 100, 1000] - 5).astype(np.float32)
    bands[5, 5] = np.nan
    tifffile.imwrite(tmp_path / "B/0.tif", bands, planarconfig="contig", photometric=1)
    data = surveyed(tmp_path)
    assert (data.a.low, data.a.high) == ((100,), (4000,))
    assert (data.b.low, data.b.high) == ((-5,) * 4, (-4, 5, 95, 995))
    for side in Batches(data, 32, "all", 0, pin=False).take(0, 4)[:2]:
        assert -1 <= side.min() < -0.7 < 0.7 < side.max() <= 1
    assert surveyed(tmp_path, range_a=(0, 4095)).a.high == (4095,)


@pytest.mark.parametrize("side", [36, None])
def test_both_halves_get_the_same_geometry_and_every_sample_its_own(pairs, side):
    batches = Batches(surveyed(pairs, side=side), 16, "all", 0, pin=False)
    a, b, _ = batches.take(0, 16)
    assert (a + b).abs().max() < 0.02  # B is the negative of A
    assert len({sample.numpy().tobytes() for sample in a}) == 16
    assert torch.equal(batches.take(5, 2)[0], a[5:7])


def test_an_epoch_shows_each_image_once_and_native_crops_keep_the_scale(pairs):
    a, *_ = Batches(surveyed(pairs, side=None), 40, "none", 3, pin=False).take(0, 8)
    seen = {((x.permute(1, 2, 0) + 1) * 127.5).round().byte().numpy().tobytes() for x in a}
    assert seen == {photo(number).tobytes() for number in range(8)}


def test_the_cache_decodes_once_and_notices_changes(tmp_path, monkeypatch):
    source, cache = Sample(save(tmp_path / "a.bmp", photo(1)), "a"), ImageCache(None)
    cache.facts(source)
    with monkeypatch.context() as patch:
        patch.setattr("ponoms.data.samples.open_image", None)
        np.testing.assert_array_equal(cache.raster(source).pixels, photo(1))
    before = source.path.stat()
    save(source.path, photo(2))  # the same size
    os.utime(source.path, ns=(before.st_atime_ns, before.st_mtime_ns + 1))
    np.testing.assert_array_equal(cache.raster(source).pixels, photo(2))
