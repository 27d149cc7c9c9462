import json
import shutil

import lpips
import numpy as np
import pytest
import scipy.linalg
import torch
import torchvision
from helpers import Trap, model_file, photo, save
from PIL import Image
from scipy import stats
from skimage import metrics

import ponoms
from ponoms import PonomsError
from ponoms.data.domain import Domain
from ponoms.evaluation.distances import KernelDistance, frechet_distance
from ponoms.evaluation.features import NETWORKS
from ponoms.evaluation.pixel_scores import pixel_score
from ponoms.networks.colour import MEAN, STD
from ponoms.networks.dino import REPOSITORY
from ponoms.networks.perceptual import Lpips
from ponoms.settings.metrics import METRICS, WeightFiles


def scores_of(cli, tmp_path, *arguments):
    result = cli("evaluate", *arguments, "--json", tmp_path / "scores.json")
    assert result.status == 0, result.err
    return json.loads((tmp_path / "scores.json").read_text()), result


@pytest.fixture(scope="module")
def alexnet(tmp_path_factory):
    """Random weights in torchvision's form: good for the plumbing, and for nothing else."""
    network, path = torchvision.models.alexnet(), tmp_path_factory.mktemp("trunk") / "alexnet.pth"
    torch.save(network.features.state_dict(prefix="features."), path)
    return network, path


def test_pixel_scores_match_scikit_image(twin_run, pairs, tmp_path, cli):
    shutil.copytree(pairs / "val", tmp_path / "data/test")
    scores, result = scores_of(
        cli, tmp_path, twin_run / "ms", tmp_path / "data", "--metrics", "l1,psnr,ssim,pearson"
    )
    expected = {"l1": [], "psnr": [], "ssim": [], "pearson": []}
    for path in (pairs / "val").iterdir():
        source, target = np.hsplit(np.asarray(Image.open(path)), 2)
        pair = ponoms.load(twin_run / "ms").translate(source) / 255, target / 255
        expected["l1"].append(np.abs(pair[0] - pair[1]).mean())
        expected["psnr"].append(metrics.peak_signal_noise_ratio(*pair, data_range=1))
        window = {"gaussian_weights": True, "use_sample_covariance": False}
        expected["ssim"].append(
            metrics.structural_similarity(*pair, data_range=1, channel_axis=2, **window)
        )
        expected["pearson"] += [*stats.pearsonr(*(x.reshape(-1, 3) for x in pair)).statistic]
    for name, values in expected.items():
        assert scores[name] == pytest.approx(np.mean(values), rel=1e-5)
    assert "4 images" in result.out
    assert "small sample" in result.err


def test_structure_ignores_brightness_but_not_content():
    first, second = (photo(n).transpose(2, 0, 1) / 255 for n in (0, 1))
    assert pixel_score("structure", first - 0.8, first) == pytest.approx(1, abs=1e-3)
    assert pixel_score("structure", second, first) < 0.7


@pytest.mark.parametrize(("count", "length"), [(40, 5), (10, 60)])
def test_set_distances_follow_their_equations(count, length):
    x, y = np.random.default_rng(0).normal(size=(2, count, length)) * [[[1]], [[2]]] + [
        [[0]],
        [[1]],
    ]
    cx, cy = np.cov(x.T), np.cov(y.T)
    root = scipy.linalg.sqrtm(cx @ cy).real
    frechet = np.square(x.mean(0) - y.mean(0)).sum() + np.trace(cx + cy - 2 * root)
    xx, yy, xy = ((a @ b.T / length + 1) ** 3 for a, b in ((x, x), (y, y), (x, y)))
    kernel = (xx + yy)[~np.eye(count, dtype=bool)].mean() - 2 * xy.mean()
    assert frechet_distance(torch.tensor(x), torch.tensor(y)) == pytest.approx(frechet, rel=1e-4)
    assert KernelDistance(torch.tensor(x), torch.tensor(y), False).value() == pytest.approx(kernel)


def test_the_kernel_distance_of_pairs_has_no_bias_and_leaves_out_groups(monkeypatch):
    monkeypatch.setattr("ponoms.evaluation.distances.ROWS_AT_ONCE", 16)
    x, y = torch.randn(2, 45, 6, generator=torch.Generator().manual_seed(0))
    assert KernelDistance(x, x, True).value() == pytest.approx(0, abs=1e-12)
    assert KernelDistance(x, x, False).value() < -0.1
    kept = torch.arange(45) % 20 != 3
    for real, paired in ((y, True), (y[:30], False)):
        alone = KernelDistance(x[kept], real[kept[: len(real)]], paired).value()
        assert KernelDistance(x, real, paired).value(3) == pytest.approx(alone)


def test_our_lpips_is_the_packages_with_the_same_trunk(alexnet, monkeypatch, tmp_path):
    network, path = alexnet
    first, second = torch.rand(2, 2, 3, 64, 64) * 2 - 1
    ours = Lpips("alex", path)(first, second)
    monkeypatch.setattr(torchvision.models, "alexnet", lambda pretrained: network)
    torch.testing.assert_close(
        ours, lpips.LPIPS(net="alex", verbose=False)(first, second).flatten()
    )
    torch.save({"features.0.weight": torch.ones(1)}, tmp_path / "wrong.pth")
    with pytest.raises(PonomsError, match="does not hold"):
        Lpips("alex", tmp_path / "wrong.pth")


def test_a_score_finds_a_network_of_another_name(twin_run, pairs, monkeypatch):
    monkeypatch.setitem(NETWORKS, "vgg", lambda files: torch.nn.L1Loss())
    scores = ponoms.evaluate(twin_run / "ms", pairs, ["lpips_vgg", "l1"])
    assert scores["lpips_vgg"] == pytest.approx(2 * scores["l1"], abs=1e-4)


def test_inception_features_are_torchvisions(hub):
    network = torchvision.models.inception_v3(init_weights=False, transform_input=True).eval()
    network.load_state_dict(hub("timm/inception_v3.tv_in1k"), strict=False)
    network.fc, image = torch.nn.Identity(), torch.from_numpy(Domain().encode(photo(0, 299, 299)))
    standardised = (image / 2 + 0.5 - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD)[
        :, None, None
    ]
    with torch.no_grad():
        ours = NETWORKS["inception_v3"](WeightFiles())(image[None])
        torch.testing.assert_close(ours, network(standardised[None]), atol=1e-3, rtol=0)


def test_change_is_the_median_in_grey_levels():
    source, output = np.zeros((2, 3, 10, 10))
    output[:, :4], output[:, 4:7] = 1, 12 / 255
    assert pixel_score("change", output, source) == pytest.approx(6)


def test_missing_weights_are_reported_or_by_name_an_error(twin_run, pairs, tmp_path, cli, offline):
    scores, result = scores_of(cli, tmp_path, twin_run / "ms", pairs)
    assert [name for name in scores if name in METRICS] == [
        "l1",
        "psnr",
        "psnr_fitted",
        "ssim",
        "pearson",
    ]
    for network in ("alexnet", "inception", "dino", "resnet50"):
        assert f"--{network}-weights" in result.out
    asked = cli("evaluate", twin_run / "ms", pairs, "--metrics", "l1,fid")
    assert asked.status == 1
    assert "fid is unavailable" in asked.err


def test_inception_loads_from_a_local_file(twin_run, pairs, tmp_path, cli, monkeypatch, offline):
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3 as Net

    with monkeypatch.context() as patch:
        patch.setattr(Net, "load_state_dict", lambda *a, **k: None)
        patch.setattr(torch, "load", lambda *a, **k: {})
        torch.save(Net("stand-in", ["2048"], "unused").state_dict(), tmp_path / "stand-in.pth")
    command = [twin_run / "ms", pairs, "--metrics", "fid,kid", "--inception-weights"]
    assert [*scores_of(cli, tmp_path, *command, tmp_path / "stand-in.pth")[0]][:2] == ["fid", "kid"]
    assert "does not hold" in cli("evaluate", *command, twin_run / "ms/model.safetensors").err
    torch.save({"weight": Trap(tmp_path / "ran")}, tmp_path / "trap.pth")
    assert "unsafe" in cli("evaluate", *command, tmp_path / "trap.pth").err
    assert not (tmp_path / "ran").exists()


def test_unpaired_data_gets_structure_distances_and_diversity(tmp_path, cli, hub, alexnet):
    for repository in (REPOSITORY, "timm/resnet50.a1_in1k"):
        hub(repository)
    for number in range(2):
        save(tmp_path / f"testA/a{number}.png", photo(number))
        save(tmp_path / f"testB/b{number}.png", photo(number + 9))
    spec = {"method": "munit", "trained_against": ("dino",)}
    model = model_file(tmp_path / "m.safetensors", "munit", spec=spec)
    names = "structure,fd_dino,kd_resnet50,diversity,diversity_dino"
    scores, result = scores_of(
        cli, tmp_path, model, tmp_path, "--metrics", names, "--alexnet-weights", alexnet[1]
    )
    assert all(scores[name] > 0 for name in ("fd_dino", "diversity", "diversity_dino"))
    marked = [line.split()[0] for line in result.out.splitlines()[1:] if "*" in line[1:]]
    assert marked == ["fd_dino", "diversity_dino"]
    assert "needs pairs" in cli("evaluate", model, tmp_path, "--metrics", "l1").err
    assert "--style fixed" in result.out
