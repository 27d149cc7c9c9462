import shutil

import numpy as np
import pytest
from helpers import photo, save, train

from ponoms.data.cache import ImageCache
from ponoms.evaluation import test_sets
from ponoms.evaluation.blur import BlurredInput
from ponoms.training.live_run import LiveRun


def add(folder, names, seed=0):
    for number, name in enumerate(names, seed):
        save(folder / f"{name}.png", np.hstack([photo(number), 255 - photo(number)]))


@pytest.fixture
def grown(tmp_path):
    """A run on 40 images without a val split, to which two came later, ahead of the others."""
    add(tmp_path / "data", range(10, 50))
    run = train(tmp_path / "data", tmp_path / "run", twin=True, direction="BtoA")
    add(tmp_path / "data", ["00", "01"], 99)
    return run


@pytest.fixture
def scored(cli, tmp_path, monkeypatch):
    def run(command, *arguments):
        names, read = set(), test_sets.read_sample
        monkeypatch.setattr(BlurredInput, "fitted", lambda *_: None)  # it reads training pairs
        with monkeypatch.context() as patch:
            patch.setattr(test_sets, "read_sample", lambda s, *a: names.add(s.name) or read(s, *a))
            out = ["--out", tmp_path / "report.html"] * (command == "compare")
            result = cli(command, *arguments, "--metrics", "l1", *out)
        return names, result

    return run


SET_ASIDE = {"15", "25", "35", "45"}


def test_scores_keep_to_the_stored_split_as_the_data_grows_and_moves(grown, scored, tmp_path):
    assert scored("compare", grown)[0] == SET_ASIDE
    moved = shutil.move(tmp_path / "data", tmp_path / "moved")
    assert "--data" in scored("compare", grown)[1].err
    assert scored("compare", grown, "--data", moved)[0] == SET_ASIDE
    assert scored("evaluate", grown, moved)[0] == SET_ASIDE


def test_other_images_that_are_numbered_alike_are_all_scored(grown, scored, tmp_path):
    add(tmp_path / "other", range(10, 50), 200)
    names, result = scored("evaluate", grown, tmp_path / "other")
    assert len(names) == 40
    assert "all its images are scored" in result.err


def test_resuming_never_trains_on_them(grown, cli, tmp_path, monkeypatch):
    seen, read = set(), ImageCache.rasters
    monkeypatch.setattr(ImageCache, "rasters", lambda c, x, y: seen.add(x[0].name) or read(c, x, y))
    monkeypatch.setattr(LiveRun, "_audited", lambda _, model, place: model)  # it does read them
    moved = shutil.move(tmp_path / "data", tmp_path / "moved")
    assert "If the data has moved, give --data" in cli("resume", grown, "--steps", 3).err
    assert cli("resume", grown, "--data", moved, "--steps", 76).status == 0
    assert seen == {path.stem for path in moved.iterdir()} - SET_ASIDE


def test_a_missing_one_is_named(grown, scored, tmp_path):
    (tmp_path / "data/25.png").unlink()
    names, result = scored("compare", grown)
    assert names == SET_ASIDE - {"25"}
    assert "missing: 25" in result.err


def test_runs_are_not_scored_on_what_one_of_them_trained_on(grown, scored, tmp_path):
    later = train(tmp_path / "data", tmp_path / "later", direction="BtoA")
    assert "set aside different images" in scored("compare", grown / "ms", later)[1].err


def test_a_run_without_a_list_is_trusted_only_while_its_data_is_unchanged(grown, scored, tmp_path):
    for path in grown.rglob("held_out.json"):
        path.unlink()
    _, result = scored("compare", grown)
    assert "may have trained on" in result.out
    assert "kept no list" in result.err
    for name in ("00", "01"):
        (tmp_path / f"data/{name}.png").unlink()
    names, result = scored("compare", grown)
    assert (names, "set aside" in result.out) == (SET_ASIDE, True)
