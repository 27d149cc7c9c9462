from itertools import combinations

import numpy as np
import pytest
from helpers import ROOT, SHARED, grey_levels_apart, model_file, needs_shared, photo
from PIL import Image

import ponoms
from ponoms.runs.models import GALLERY, choose_model, shipped_pairs

TWINS = ("none", "ms")


def test_the_shipped_folder_stays_small():
    assert sum(path.stat().st_size for path in (ROOT / "models").rglob("*")) < 80e6


def test_the_models_command_lists_the_pairs_and_their_sides(cli):
    rows = [" ".join(line.split()) for line in cli("models").out.splitlines()]
    assert [row for row in rows if " px " in row] == [
        "photo2monet photo ↔ Monet cyclegan 256 px photo2monet/none, photo2monet/ms",
        "denoise noisy → denoised regression 96 px denoise/none, denoise/ms",
        "horse2zebra horse → zebra cut 256 px horse2zebra/none, horse2zebra/ms",
        "facades labels → photo pix2pix 256 px facades/none, facades/ms",
        "photo2monet_paper photo ↔ Monet cyclegan 128 px photo2monet_paper/none, "
        "photo2monet_paper/ms",
        "photo2monet_styles photo ↔ Monet drit 128 px photo2monet_styles/none, "
        "photo2monet_styles/ms",
    ]


def test_a_users_model_among_the_shipped_ones_follows_them(tmp_path, monkeypatch):
    for name in ("a-run", "facades", "photo2monet"):
        model_file(tmp_path / name / "model.safetensors")
    monkeypatch.setattr("ponoms.runs.models.SHIPPED", tmp_path)
    assert list(shipped_pairs()) == ["photo2monet", "facades", "a-run"]


@pytest.mark.parametrize("name", GALLERY)
def test_twins_differ_in_the_shortcut_alone_and_need_no_download(name, offline):
    twins = shipped_pairs()[name].models
    measured = {"architecture": {"shortcut"}, "audit": True, "interval": True}
    first, second = (x.model.spec.model_dump(exclude=measured) for x in twins)
    assert first == second
    without, with_ = (ponoms.load(f"{name}/{twin}").translate(photo()) for twin in TWINS)
    assert grey_levels_apart(without, with_) > (0 if name == "denoise" else 5)


@pytest.mark.parametrize("name", GALLERY)
def test_a_card_gives_the_stored_scores(name):
    card = (ROOT / "models" / name / "README.md").read_text("utf-8")
    for saved in shipped_pairs()[name].models:
        for reverse in [False, True][: 1 + saved.model.spec.two_way]:
            scores = saved.scores(reverse).scores
            score, digits = ("psnr", 2) if name == "denoise" else ("kd_resnet50", 4)
            assert f"{scores[score]:.{digits}f}" in card and f"{score}_input" in scores


@needs_shared
@pytest.mark.parametrize("name", ["facades/none", "facades/ms"])
def test_the_facades_are_right_sharp_varied_and_as_their_scores_say(name):
    model, files = ponoms.load(name), sorted((SHARED / "data/facades/val").iterdir())
    photos, labels = zip(*(np.hsplit(np.asarray(Image.open(x)), 2) for x in files), strict=True)
    outputs, photos = np.divide(model.translate([*labels]), 255), np.divide(photos, 255)
    l1 = np.abs(outputs - photos).mean()
    sharpness, variety = (
        measure(outputs) / measure(photos)
        for measure in (
            lambda x: np.abs(np.diff(x, axis=2)).mean(),
            lambda x: (x[..., 0] - x[..., 2]).mean((1, 2)).std(),  # from bluish to reddish
        )
    )
    print(f"L1 {l1:.4f}; of the photos' gradient {sharpness:.0%}, of their tints {variety:.0%}")
    assert l1 < 0.21
    assert sharpness >= 0.6
    assert variety >= 0.4
    stored = choose_model(name).scores().scores
    assert stored["l1"] == pytest.approx(l1, abs=1e-4)


@pytest.mark.parametrize("reverse", [False, True])
def test_every_styled_twin_follows_its_example(reverse):
    folders = [ROOT / "models/photo2monet" / name for name in ("examples", "examples_reverse")]
    inputs, examples = (sorted(folder.iterdir()) for folder in folders[:: -1 if reverse else 1])
    twins = [x for pair in shipped_pairs().values() for x in pair.models if x.model.spec.styled]
    assert len(twins) >= 2
    for twin in twins:
        translate, image = (
            ponoms.load(twin.path).translate,
            Image.open(inputs[0]).resize((128, 128)),
        )
        outputs = [np.float32(translate(image, style_image=x, reverse=reverse)) for x in examples]
        assert np.mean([np.abs(x - y).mean() for x, y in combinations(outputs, 2)]) >= 4
