import pytest
from helpers import CPU, photo, random_model, train

import ponoms
from ponoms.evaluation.learning_curves import LearningCurves, thinned_steps
from ponoms.inference.network import Network
from ponoms.inference.shared_encoder import sharing_encoder
from ponoms.runs.models import SavedModel


def seed(*values, name="l1"):
    return {100 * step: {name: value} for step, value in enumerate(values, 1)}


@pytest.mark.parametrize(("name", "sign"), [("l1", 1), ("psnr", -1)])
def test_steps_needed_go_by_the_mean_over_seeds(name, sign):
    arms = {"slow": [(9, 7, 5), (9, 5, 3)], "quick": [(7, 5, 2), (3, 3, 2)]}
    curves = LearningCurves.of(
        {arm: [seed(*(sign * x for x in run), name=name) for run in arms[arm]] for arm in arms}
    )
    assert [row[1:] for row in curves.table().cells] == [
        ["slow", "quick", "over 300"],
        ["quick", "slow", "200"],
    ]


def test_a_curve_needs_two_steps_that_all_seeds_have():
    assert LearningCurves.of({"a": [seed(1, 2), seed(1)], "b": [seed(1, 2)]}) is None
    assert LearningCurves.of({"a": [seed(1, 2, name="fid")]}) is None
    assert thinned_steps(set(range(1, 100))) == [*range(1, 100, 10)]


def test_compare_scores_the_kept_checkpoints_of_every_seed(pairs, tmp_path, cli):
    run = train(pairs, tmp_path / "run", twin=True, seeds=2, steps=6, keep_every=2, lr=2e-3)
    result = cli("compare", run, "--metrics", "l1", "--out", tmp_path / "report.html")
    assert "Steps needed" in result.out
    assert 'id="learning"' in (tmp_path / "report.html").read_text()
    stored = SavedModel(run / "seed-1/none/model.safetensors").scores().by_step
    checkpoint = run / "seed-1/none/checkpoints/step-0000004.safetensors"
    alone = ponoms.evaluate(checkpoint, pairs, metrics=["l1"], resize=32)
    assert [*stored] == [2, 4, 6]
    assert stored[4]["l1"] == pytest.approx(alone["l1"])
    report = ponoms.report(run, metrics=["l1"])
    assert (report.parent / "learning.pdf").exists()


@pytest.mark.parametrize(("other_seed", "passes"), [(0, 2), (1, 4)])
def test_twins_share_a_pass_of_an_equal_encoder_and_give_what_they_give_alone(other_seed, passes):
    networks = [
        Network(random_model("light", seed, encoder="imagenet", shortcut=shortcut), False, CPU)
        for seed, shortcut in ((0, "none"), (other_seed, "ms"))
    ]
    images = [photo(n, 32, 32).transpose(2, 0, 1)[None].astype("float32") / 255 for n in (0, 1)]

    def outputs():
        return [x.run(image, None)[0]["image"].tolist() for image in images for x in networks]

    alone, calls = outputs(), []
    for network in networks:
        network.generator.encoder.layer3.register_forward_hook(lambda *_: calls.append(1))
    with sharing_encoder(networks):
        assert outputs() == alone
    assert len(calls) == passes
    assert outputs() == alone and len(calls) == passes + 4
