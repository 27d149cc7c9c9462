import itertools
import shlex
import shutil

import nibabel
import numpy as np
import pytest
from helpers import TINY, flags, joined_folder, photo, planned, read, refused, save, train
from PIL import Image
from scans import LINEAR, ct, head, nifti, series

import ponoms
from ponoms import PonomsError
from ponoms.planning.completion import model_spec
from ponoms.runs.held_out import HeldOut
from ponoms.training.previews import preview_images


def prepared(data, **settings):
    return planned(TINY | {"data": data} | settings)[:2]


def fill(root, a, b, splits=("train", "val")):
    """B is the negative of A."""
    for split in splits:
        for n in range(101, 104):
            pixels = photo([n, *split.encode()])
            save(root / f"{a.format(split=split, n=n)}.png", pixels)
            save(root / f"{b.format(split=split, n=n)}.png", 255 - pixels)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("{split}/input/{n}", "{split}/target/{n}"),
        ("Images/{split}/img_{n}", "Masks/{split}/mask_{n}"),
        ("{split}_raw/{n}", "{split}_gt/{n}"),
        ("{split}/x{n}_input", "{split}/x{n}_target"),
        ("{split}/{n}_LR", "{split}/{n}_HR"),
        ("DIV_{split}_LR/{n}x2", "DIV_{split}_HR/{n}"),
        ("{split}/noisy/{n}", "{split}/clean/{n}"),
        ("{split}/{n}_A", "{split}/{n}_B"),
        ("{split}/img{n}", "{split}/label{n}"),
    ],
)
def test_usual_names_give_pairs_of_whole_images(tmp_path, a, b):
    fill(tmp_path, a, b)
    config, data = prepared(tmp_path)
    assert (config.method, data.division.origin, len(data.train.a)) == ("pix2pix", "offered", 3)
    for number, pair in enumerate(zip(data.train.a, data.train.b, strict=True), 101):
        assert [source.half for source in pair] == [None, None]
        pixels = photo([number, *b"train"])
        np.testing.assert_array_equal(Image.open(pair[0].path), pixels)
        np.testing.assert_array_equal(Image.open(pair[1].path), 255 - pixels)


def test_a_constant_affix_pairs_but_other_numbers_do_not(tmp_path, cli):
    fill(tmp_path / "affix", "{split}A/{n}_A", "{split}B/{n}_B")
    run = train(tmp_path / "affix", tmp_path / "run", method="pix2pix")
    assert "3 images" in cli("evaluate", run, tmp_path / "affix", "--metrics", "l1").out
    fill(tmp_path / "numbers", "A/1{n}", "B/2{n}")
    with pytest.raises(PonomsError, match="No file names match"):
        prepared(tmp_path / "numbers", method="pix2pix")


@pytest.mark.parametrize("place", ["{split}/{side}", "{side}"])
def test_other_names_get_a_command_for_each_direction_and_it_works(tmp_path, cli, place):
    data = tmp_path / "my data"
    fill(data, *(place.replace("{side}", side) + "/{n}" for side in ("holo", "bright")))
    _, first, second, _ = cli("train", data, "--out", tmp_path / "RUN").err.splitlines()
    assert "bright --b" in first and "holo --b" in second
    run = tmp_path / "run"
    command = [run if word == "RUN" else word for word in shlex.split(second)[1:]]
    assert cli(*command, *flags(TINY), "--steps", 1, "--twin").status == 0
    assert (HeldOut.read(run / "held_out.json").origin == "offered") == ("split" in place)
    moved = shutil.move(data, tmp_path / "moved")
    assert cli("resume", run, "--data", moved, "--steps", 2).status == 0
    assert cli("evaluate", run, moved, "--metrics", "l1").status == 0
    assert cli("compare", run, "--metrics", "l1", "--out", tmp_path / "r.html").status == 0


def test_two_folders_need_no_data_folder(tmp_path):
    fill(tmp_path, "{split}/x/{n}", "{split}/y/{n}", ("train", "test", "spare"))
    sides = {"a": tmp_path / "train/x", "b": tmp_path / "train/y"}
    assert prepared(None, **sides)[1].held_out.place == "test/x/ and test/y/"
    named = {"val_a": tmp_path / "spare/x", "val_b": tmp_path / "spare/y"}
    assert prepared(None, **sides, **named)[1].held_out.place == "spare/x/ and spare/y/"


def test_images_are_halved_only_on_evidence(tmp_path):
    for number in range(3):
        save(tmp_path / f"photos/{number}.png", photo(number, 40, 60))
        save(
            tmp_path / f"portraits/{number}.png", np.hstack([photo(n, 40, 30) for n in (number, 9)])
        )
    with pytest.raises(PonomsError, match=r"one set, not two sides"):
        prepared(tmp_path / "photos")
    assert prepared(tmp_path / "photos", joined=True)[1].train.joined
    assert prepared(tmp_path / "portraits")[1].train.joined


def test_square_images_beside_joined_ones_are_not_halved(tmp_path, twin_run, cli, caplog):
    joined_folder(tmp_path, val=0)
    for name in ("train/single", "val/0", "val/1"):
        save(tmp_path / f"{name}.png", photo())
    _, data = prepared(tmp_path)
    assert (data.division.origin, len(data.train.a + data.held_out.a)) == ("set aside", 8)
    assert "single.png: at 40×40 it is not joined" in caplog.text
    assert "val/ of" in cli("evaluate", twin_run, tmp_path, "--metrics", "l1").err


def test_joined_files_get_a_hint_and_a_flag_in_translating(pairs, tmp_path, cli):
    run = train(pairs, tmp_path / "run", direction="BtoA")
    assert "--joined" in cli("translate", run, pairs / "val", "--out", tmp_path / "both").err
    assert cli("translate", run, pairs / "val", "--out", tmp_path / "out", "--joined").status == 0
    expected = ponoms.load(run).translate(255 - photo(100))
    np.testing.assert_array_equal(Image.open(tmp_path / "out/100.png"), expected)


def test_of_a_few_large_images_regions_are_held_out_and_previews_show_content(tmp_path, cli):
    for side, number in (("input", 0), ("target", 1)):
        image = np.zeros((200, 520, 3), np.uint8)
        image[:40, 480:] = photo(number)  # in a corner of the last quarter
        save(tmp_path / f"data/{side}/0.png", image)
    config, data = prepared(tmp_path / "data")
    assert config.crop == "native"
    trained, held = (data.cache.raster(split.a[0]) for split in (data.train, data.held_out))
    assert (trained.size, held.size, trained.pixels.any()) == ((200, 390), (200, 130), False)
    assert all(side.images[0].std() > 0.2 for side in preview_images(data, 32, 6))
    run = train(tmp_path / "data", tmp_path / "run", twin=True)
    assert "from regions set aside" in cli("resume", run, "--steps", 3).out
    result = cli("compare", run, "--metrics", "l1", "--out", tmp_path / "r.html")
    assert "regions set aside" in result.out


@pytest.mark.parametrize(
    ("data", "a", "b", "settings", "names"),
    [
        ("horse2zebra", "trainA", "trainB", {}, ("horse", "zebra")),
        ("summer2winter_yosemite", "A", "B", {"direction": "BtoA"}, ("winter", "summer")),
        ("mr_to_ct", "train/A", "train/B", {}, ("mr", "ct")),
        ("cells", "train/raw", "train/masks", {}, ("raw", "masks")),
        ("cells", "t1/train", "t2/train", {"a": "t1/train", "b": "t2/train"}, ("t1", "t2")),
        ("pix2pix_data", "trainA", "trainB", {"direction": "BtoA"}, ("B", "A")),
        ("run2", "trainA", "trainB", {}, ("A", "B")),
        ("a2b", "A", "B", {"names": ["day", "night"], "direction": "BtoA"}, ("night", "day")),
    ],
)  # fmt: skip
def test_sides_are_named_by_their_folders_or_a_flag(tmp_path, data, a, b, settings, names):
    for folder in (a, b):
        save(tmp_path / data / folder / "1.png", photo())
    spec = model_spec(*prepared(tmp_path / data, **settings))
    assert (spec.way(), spec.way(reverse=True)) == (names, names[::-1])


def test_named_sides_whose_files_do_not_pair_are_refused_with_two_names(tmp_path):
    for n in range(3):
        save(tmp_path / f"input/{'xyz'[n]}.png", photo(n))
        save(tmp_path / f"target/{'uvw'[n]}.png", photo(n))
    with refused("x.png and u.png are no partners"):
        prepared(tmp_path)
    assert prepared(tmp_path, method="cut")[0].method == "cut"
    with refused("hold the same files"):
        prepared(tmp_path, a="input", b="input/../input")


@pytest.mark.parametrize(
    ("shot", "target"),
    [("noisy/f{n}_{k}", "clean/f{n}"), ("raw/{n}/s{k}", "gt/{n}/mean"), ("raw/{n}/{k}", "gt/{n}")],
)
def test_shots_share_their_target_and_are_held_out_together(tmp_path, shot, target):
    for n, k in np.ndindex(12, 2):
        save(tmp_path / f"{shot.format(n=n, k=k)}.png", photo(n) + np.uint8(k))
        save(tmp_path / f"{target.format(n=n)}.png", photo(n) // 64 * 64)
    _, data = prepared(tmp_path, crop="native")
    assert (len(data.train.a), len(data.held_out.a), len({*data.held_out.b})) == (22, 2, 1)
    for a, b in zip(data.train.a, data.train.b, strict=True):
        assert np.mean(read(a.path).pixels // 64 * 64 == read(b.path).pixels) > 0.9


@pytest.mark.parametrize(
    ("first", "second", "target", "sides"),
    [
        ("p{n}/t1", "p{n}/flair", "p{n}/t2", "--a */t1.nii --a */flair.nii --b */t2.nii"),
        ("T1/p{n}", "FLAIR/p{n}", "T2/p{n}", "--a T1 --a FLAIR --b T2"),
        ("T1/p{n}_t1", "F/p{n}_f", "T2/p{n}_t2", "--a T1/*_t1.nii --a F/*_f.nii --b T2"),
        ("imagesTr/p_{n}_0000", "imagesTr/p_{n}_0001", "labelsTr/p_{n}", ""),
    ],
)
def test_inputs_of_several_files_are_channels(first, second, target, sides, tmp_path, cli):
    """The target is the difference of the two, which the linear start finds at once."""
    data, run, out = (tmp_path / name for name in ("data", "run", "out"))
    for n in range(3):
        for name, values in (
            (first, head(n)),
            (second, head(n + 9)),
            (target, head(n) - head(n + 9)),
        ):
            nifti(data / f"{name.format(n=n)}.nii", values)
    linear = flags(TINY | LINEAR | {"normalise": "fixed"})
    assert cli("train", data, *sides.split(), *linear, "--out", run).status == 0
    assert "3 translated" in cli("translate", run, data, "--out", out).out
    output = nibabel.load(out / f"{first.format(n=1)}.nii").get_fdata()
    assert np.abs(output - (head(1) - head(10))).mean() < 2
    assert ponoms.evaluate(run, data, ["psnr"])["psnr"] > 35
    nifti(data / f"{second.format(n=0)}.nii", head(5))
    (data / f"{second.format(n=2)}.nii").unlink()
    errors = cli("translate", run, data, "--out", out).err
    assert errors.count("its input has changed") == 2


def test_a_pattern_finds_each_patients_series_and_can_be_translated(tmp_path, cli):
    for n, side in itertools.product(range(3), ("MR", "CT")):
        series(tmp_path / f"data/p{n}/{side}", ct(n), suffix=f"{side}.dcm")
    run = train(
        None, tmp_path / "run", a=tmp_path / "data/*/MR", b=tmp_path / "data/*/CT", **LINEAR
    )
    assert ponoms.load(run).model.spec.way() == ("MR", "CT")
    report = ponoms.translate(run, tmp_path / "data/*/MR", out=tmp_path / "out")
    assert [x.parent.relative_to(tmp_path).as_posix() for x in report.outputs] == [
        f"out/p{n}/MR" for n in range(3)
    ]


def test_the_times_of_a_volume_are_channels_if_its_target_has_none(tmp_path):
    for n in range(2):
        nifti(tmp_path / f"input/{n}.nii", np.stack([head(n), head(n + 5)], 3))
        nifti(tmp_path / f"target/{n}.nii", head(n))
    _, data = prepared(tmp_path)
    assert (data.a.channels, data.a.slices, data.b.channels) == (2, 1, 1)
