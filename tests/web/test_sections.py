import os
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import tifffile
from helpers import (
    CPU,
    ROOT,
    grey_levels_apart,
    joined_folder,
    model_file,
    photo,
    save,
    train,
    write,
)
from PIL import Image

import ponoms
from ponoms.basics.errors import Message, Phrase
from ponoms.data.domain import Domain
from ponoms.evaluation import moments
from ponoms.inference.network import Network
from ponoms.runs.claims import claimed
from ponoms.web.api import Api
from ponoms.web.archive import translate_files
from ponoms.web.choice import Choice
from ponoms.web.jobs import Cancelled, VisitorJob
from ponoms.web.offers import find_offers
from ponoms.web.painting import Painting
from ponoms.web.request import DEFAULT_LOOK, Request
from ponoms.web.sections.inputs import about_pair, examples, painter
from ponoms.web.sections.results import results
from ponoms.web.sections.training import training
from ponoms.web.site import Site
from ponoms.web.uploads import SentFile
from ponoms.web.wording import file_name, for_visitor


@pytest.fixture
def site_of(tmp_path):
    def make(*places, shows_data=True, names=None, megapixels=1):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        offers = find_offers([*map(str, places)], CPU, names)
        return Site(offers, tmp_path / "scratch", megapixels, 1, shows_data)

    return make


def test_the_page_opens_on_monet_and_the_routes_on_facades(site_of):
    site = site_of()
    small = ["photo2monet_paper", "photo2monet_styles"]
    assert list(site.offers) == ["photo2monet", "denoise", "horse2zebra", "facades", *small]
    assert not any(offer._loaded for offer in site.offers.values())  # until one is chosen
    assert Api(site).default_pair == "facades"
    assert list(site_of("facades").offers)[:3] == ["facades", "photo2monet", "denoise"]


def test_two_runs_make_a_pair_and_old_results_are_swept(site_of, tmp_path):
    runs = [model_file(tmp_path / name / "model.safetensors", shortcut=shortcut).parent
            for name, shortcut in (("new", "ms"), ("old", "none"))]  # fmt: skip
    site, folders = site_of(*runs), []
    for age in (0, None, None):
        with site.request("new and old", False, True) as request:
            folders.append(request.folder)
            os.utime(request.folder, None if age is None else (age, age))
    site.memory.sweep()
    assert [twin.saved.shortcut for twin in request.pair.twins] == ["none", "ms"]
    assert [folder.exists() for folder in folders] == [False, True, True]


def test_a_runs_images_are_shown_only_on_this_machine(site_of, twin_run):
    choice = Choice(pair="twins")
    private, shared = site_of(twin_run), site_of(twin_run, shows_data=False)
    for number, example in zip(range(100, 104), private.examples("twins", False), strict=True):
        assert example.name == str(number)
        np.testing.assert_array_equal(example.image.raster.pixels, photo(number))
        np.testing.assert_array_equal(example.target.pixels, 255 - photo(number))
    assert "Held-out images at step 20" in training(private, choice)
    assert "<img" not in examples(shared, choice) + results(shared, choice)
    assert training(shared, choice).count("<img") == 2  # the scores and the losses


def test_a_run_whose_data_is_gone_opens_without_examples(site_of, tmp_path):
    run = train(joined_folder(tmp_path / "ct2mr"), tmp_path / "run", direction="BtoA")
    shutil.rmtree(tmp_path / "ct2mr")
    assert re.search(
        r"Add an image\s+to translate: mr → ct", results(site_of(run), Choice(pair="run"))
    )


def test_sides_are_named_by_a_flag_too(site_of, twin_run):
    assert "input → output" in about_pair(site_of(twin_run), Choice(pair="twins"))
    assert "x → y" in about_pair(site_of(twin_run, names=("x", "y")), Choice(pair="twins"))


def test_only_twins_with_the_papers_generator_are_called_its_comparison(site_of, twin_run):
    site = site_of(twin_run)
    said = {x for x in site.offers if "paper's comparison" in about_pair(site, Choice(pair=x))}
    assert said == {"twins", "photo2monet_paper"}


def test_only_uploads_are_read(site_of, twin_run, tmp_path):
    site, secret = site_of(twin_run), save(tmp_path / "secret.png", photo())
    (site.scratch / "link.png").symlink_to(secret)
    for path in (secret, *(site.scratch / x for x in ("../secret.png", "link.png", "\0"))):
        upload = [SentFile(name="x.png", path=str(path))]
        for given in ({"image": upload}, {"files": upload, "source": "files"}):
            html = results(site, Choice(pair="twins", **given))
            assert "x.png: the server no longer has it" in html
            assert "<img" not in html


def test_an_input_far_from_the_training_data_gets_a_note(site_of, twin_run):
    site = site_of(twin_run)
    upload = SentFile(name="a.png", path=str(save(site.scratch / "a.png", photo(0, 90, 90))))
    html = results(site, Choice(pair="twins", image=[upload]))
    assert "(this one at 32×32), and keep their size.</p>" in html


def test_a_painting_holds_only_its_labels_colours():
    shapes = [
        {"tool": "box", "colour": (9, 9, 9), "points": [(0.5, 0.5), (0.25, 0.25)]},
        {"tool": "brush", "colour": (200, 0, 0), "points": [(0.1, 0.9), (0.9, 0.7)]},
    ]
    pixels = Painting(shapes=shapes).drawn(100, (0, 0, 255), None).pixels
    assert np.unique(pixels.reshape(-1, 3), axis=0).tolist() == [
        [0, 0, 255],
        [9, 9, 9],
        [200, 0, 0],
    ]
    assert np.argwhere(pixels[..., 0] == 9)[[0, -1]].tolist() == [[25, 25], [50, 50]]
    assert pixels[80, 50, 0] == 200


def test_a_palette_of_one_colour_paints_in_that_colour(site_of, tmp_path):
    model_file(tmp_path / "run/model.safetensors")
    (tmp_path / "run/palette.json").write_text('{"cell": "red"}')
    assert 'value="[255, 0, 0]" checked' in painter(site_of(tmp_path / "run"), Choice(pair="run"))


@pytest.mark.parametrize(
    "text", ['{"cell": "red",}', '["red"]', '{"cell": [255, 0, 0]}', '{"cell": "rot"}']
)
def test_a_malformed_palette_of_any_pair_is_named_at_the_start(site_of, tmp_path, text):
    model_file(tmp_path / "run/model.safetensors")
    (tmp_path / "run/palette.json").write_text(text)
    with pytest.raises(ponoms.PonomsError, match=r"palette\.json"):
        site_of("facades", tmp_path / "run")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (Message("It is too large", Phrase("{max_megapixels} raises it.")), "It is too large."),
        (Message("a --b {c}.png: empty", "Try again"), "a --b {c}.png: empty. Try again."),
    ],
)  # fmt: skip
def test_a_visitor_gets_no_remedy_that_names_a_setting(message, shown):
    assert for_visitor(message) == shown


def test_names_of_downloads_stay_in_their_folder():
    assert file_name("../é x", "runs/seed-0", "..") == "é-x_runs-seed-0_image"


def test_names_of_downloads_keep_their_letters():
    assert file_name("cafe\u0301", "हिन्दी चित्र") == "café_हिन्दी-चित्र"


def test_every_shipped_direction_has_examples(site_of):
    site = site_of()
    for name, offer in site.offers.items():
        for reverse in (False, True)[: 1 + offer.pair().spec.two_way]:
            assert site.examples(name, reverse)
    assert "CC BY" in examples(site, Choice(pair="horse2zebra"))


@pytest.mark.parametrize("bad", [1.5, None, "x", -1e99, {}])
def test_no_value_breaks_the_choice(bad):
    for name in ("styles", "seed", "example", "source", "files"):
        assert Choice.model_validate({"pair": "a", name: bad}) == Choice(pair="a")


def test_only_work_at_full_size_has_the_lower_limit(site_of, twin_run):
    site = site_of(twin_run, megapixels=None)
    assert site.limit.megapixels > 50 > site.limit.megapixels_at_work
    site.limit = replace(site.limit, megapixels_at_work=0.005)
    upload = SentFile(name="a.png", path=str(save(site.scratch / "a.png", photo(0, 90, 90))))
    assert "<img" in results(site, Choice(pair="twins", image=[upload]))
    html = results(site, Choice(pair="twins", image=[upload], training_scale=False))
    assert "over the limit of 0.005 megapixels for work at full size" in html


def test_a_superseded_job_stops_at_its_next_layer(site_of, twin_run):
    site, layers = site_of(twin_run), []
    job = site.jobs.supersede("ada", 1)

    def supersede(*_):
        layers.append(site.jobs.supersede("ada", 2))

    with pytest.raises(Cancelled), site.request("twins", False, True, job) as request:
        for layer in request.networks[0].generator.modules():
            layer.register_forward_hook(supersede)
        request.compare(site.examples("twins", False)[0], "x")
    assert len(layers) <= 2
    assert site.jobs.supersede("ada", 0).is_stopped  # it was overtaken on its way
    assert not site.jobs.supersede("bob", 0).is_stopped


def test_each_file_of_a_batch_is_translated_once(site_of, twin_run, monkeypatch):
    site, seen, translate = site_of(twin_run), [], Request.translated_files
    monkeypatch.setattr(
        Request, "translated_files", lambda *x: seen.append(x[1].name) or translate(*x)
    )
    files = [SentFile(name=x, path=str(save(site.scratch / f"{x}.png", photo()))) for x in "abc"]
    for change in ({"files": files[:2]}, {"files": files[:2], "details": True}, {"files": files}):
        assert "0 failed" in results(site, Choice(pair="twins", source="files", **change))
    assert seen == ["a", "b", "c"]


def picture(html, id):
    address = re.search(f'id="{id}".*?src="gradio_api/file=([^"]+)', html, re.S)[1]
    return np.asarray(Image.open(unquote(address)))[..., 0]


def test_a_scientists_run_shows_target_scores_and_uncertainty_in_one_window(site_of, tmp_path):
    for split, seeds in (("train", range(8)), ("val", [50])):
        for seed in seeds:
            clean = photo(seed, bands=1).astype(np.uint16) * 4 + 100
            noise = np.random.default_rng(seed).integers(0, 40, clean.shape, np.uint16)
            write(tmp_path / f"data/{split}/input/{seed}.png", clean + noise)
            write(tmp_path / f"data/{split}/target/{seed}.png", clean)
    run = train(tmp_path / "data", tmp_path / "run", method="regression", generator="light")
    site = site_of(run)
    html = results(site, Choice(pair="run", black=300, white=810))
    for side, stored in (("target", clean), ("input", clean + noise)):
        expected = ((stored[..., 0] - 300.0) / 2).clip(0, 255)
        assert grey_levels_apart(picture(html, side), expected) <= 1
    scores = ponoms.evaluate(run, tmp_path / "data", ["psnr"])
    assert "<td>{psnr:.2f}</td><td>{psnr_input:.2f}</td>".format(**scores) in html
    said = training(site, Choice(pair="run"))
    assert "Doing nothing: " in said and "adversary" not in said
    assert 'download="50_run_input-to-target_ms_uncertainty.tif"' in html
    odd = write(site.scratch / "odd.png", noise * 25 + 100)
    html = results(site, Choice(pair="run", image=[SentFile(name="odd.png", path=str(odd))]))
    assert "odd.png: it is unlike the training inputs" in html


def test_the_training_tab_says_how_a_run_stands(site_of, twin_run, pairs, tmp_path):
    def said(run):
        return re.sub("<[^>]+>", "", training(site_of(run), Choice(pair=run.name)))

    assert re.search(r"Finished at step 20.*PSNR.*higher is better.*losses", said(twin_run), re.S)
    run = shutil.copytree(twin_run / "ms", tmp_path / "longer")
    config = run / "config.toml"
    config.write_text(config.read_text().replace("steps = 20", "steps = 40"))
    assert "Stopped at step 20 of 40" in said(run)
    with claimed(run):
        assert "Running at step 20 of 40" in said(run)
    with pytest.raises(ponoms.PonomsError, match="not finite"):
        train(pairs, tmp_path / "wild", lr=1e30, steps=10)
    assert "Diverged at step 10" in said(tmp_path / "wild")


def test_the_training_tab_shows_what_compare_found_of_all_seeds(site_of, pairs, tmp_path, cli):
    run = train(pairs, tmp_path / "run", twin=True, seeds=2, keep_every=1)
    site, choice = site_of(run), Choice(pair="run/seed-1")
    assert "Steps needed" not in training(site, choice)
    printed = cli("compare", run, "--metrics", "l1", "--out", tmp_path / "report.html").out
    html = training(site, choice)
    assert 'id="learning"' in html
    needed = re.findall(r"PONO-MS +((?:over )?\d)$", printed, re.M)
    assert len(needed) == 2 and re.findall(r"<td>((?:over )?\d)</td>", html) == needed


def test_gradio_leaves_no_stub_in_the_package():
    assert not [*(ROOT / "translate").rglob("*.pyi")]


def volume(site, name="v.tif"):
    """Noisy spots in the middle slices, and next to nothing in the first."""
    spots = np.stack([photo(n, 48, 64, 1)[..., 0] * (n > 0) for n in range(5)]).astype(np.uint16)
    noisy = (
        100 + spots + np.random.default_rng(0).normal(0, 1 + spots / 10).round().astype(np.int16)
    )
    stated = {"imagej": True, "metadata": {"axes": "ZYX"}, "compression": "zlib"}
    tifffile.imwrite(site.scratch / name, noisy.astype(np.uint16), **stated)
    return [SentFile(name=name, path=str(site.scratch / name))]


def test_a_volume_has_one_window_and_one_scale_for_its_maps(site_of):
    site = site_of()
    middle, empty = (
        results(site, Choice(pair="denoise", image=volume(site), plane=n)) for n in (None, 0)
    )
    for pane in ("input", "with"):
        assert picture(empty, pane).max() < 12 < 150 < picture(middle, pane).max()
    assert picture(empty, "uncertainty-with").max() < picture(middle, "uncertainty-with").max() / 3
    bars = [re.findall(r'class="bar quiet">(.*?)<i.*?</i>(.*?)<', x) for x in (middle, empty)]
    assert bars[0] == bars[1] and len(bars[0]) == 3  # both twins' uncertainty, and what was removed
    assert 'download="v-slice-1_denoise_noisy-to-denoised_ms.tif"' in empty


def test_dim_files_are_shown_by_their_percentiles_for_any_model(site_of, twin_run):
    site = site_of(twin_run)
    for dim in (photo(bands=1) // 8, photo(bands=1).astype(np.uint16) + 300):
        path = write(site.scratch / f"{dim.dtype}.png", dim)
        html = results(site, Choice(pair="twins", image=[SentFile(name="a.png", path=str(path))]))
        assert 'aria-label="White"' in html
        assert (picture(html, "input").min(), picture(html, "input").max()) == (0, 255)


def test_the_difference_scales_to_what_is_there(site_of):
    site = site_of()
    html = results(site, Choice(pair="denoise", image=volume(site), details=True))
    without, with_ = (
        ponoms.load(f"denoise/{twin}").translate(site.scratch / "v.tif")[2].astype(int)
        for twin in ("none", "ms")
    )
    top = re.search(r'id="difference".*?</i>(.*?)<', html, re.S)[1]
    assert float(top) == pytest.approx(np.percentile(abs(with_ - without), 99.5), rel=0.01)
    assert picture(html, "difference").max() > 250


def test_moment_maps_are_of_what_the_translation_gave_the_network(site_of, tmp_path, monkeypatch):
    side = Domain(channels=1, dtype="uint16", high=(60000,), normalise="file")
    spec = {"a": side, "b": side.changed(normalise="fixed"), "crop": "native"}
    site = site_of(model_file(tmp_path / "run/model.safetensors", spec=spec).parent)
    seen, taps, run = [], moments.generator_taps, Network.run
    monkeypatch.setattr(moments, "generator_taps", lambda x, y: seen.append(y) or taps(x, y))
    monkeypatch.setattr(Network, "run", lambda x, y, z: seen.append(y[0]) or run(x, y, z))
    html = results(site, Choice(pair="run", image=volume(site), details=True))
    np.testing.assert_array_equal(*seen)
    assert "Moment maps" in html and "Without" not in html


def test_a_damaged_slice_is_named_and_leaves_the_others(site_of):
    site = site_of()
    sent = volume(site)
    with tifffile.TiffFile(sent[0].path) as tiff, Path(sent[0].path).open("r+b") as file:
        file.seek(tiff.pages[2].dataoffsets[0])
        file.write(bytes(50))
    damaged, whole = (results(site, Choice(pair="denoise", image=sent, plane=n)) for n in (2, 3))
    assert "v.tif, slice 3: " in damaged and 'data-planes="5"' in damaged
    assert "<img" in whole and 'role="alert"' not in whole


def test_progress_moves_within_a_volume(site_of):
    site, shares = site_of(), []
    job = VisitorJob()
    job.report = lambda doing, done, total: shares.append((doing, done / total))
    results(site, Choice(pair="denoise", source="files", files=volume(site)), job)
    assert {share for doing, share in shares if doing == "File 1 of 1"} == {
        n / 10 for n in range(11)
    }


def test_a_zip_keeps_a_folders_paths_and_no_name_leads_out_of_it(site_of, twin_run):
    site = site_of(twin_run)
    path = str(save(site.scratch / "a.png", photo()))
    names = ["day 1/a.png", "day 2/a.png", "../../b.png", "C:\\c.png"]
    with site.request("twins", False, True) as request:
        uploads = [site.upload(SentFile(name=name, path=path)) for name in names]
        archive = translate_files(request, uploads, "x", DEFAULT_LOOK)
    inside = [x for x in zipfile.ZipFile(archive.path).namelist() if x.startswith("ms/")]
    assert inside == ["ms/day 1/a.png", "ms/day 2/a.png", "ms/b.png", "ms/C-/c.png"]


def test_jobs_wait_for_room_in_one_budget_and_an_idle_site_drops_its_networks(site_of, monkeypatch):
    def give_up():
        raise Cancelled

    site = site_of()
    with site.budget.claimed(give_up, 2e9), site.budget.claimed(give_up, 1e9):
        job = VisitorJob()
        with site.request("denoise", False, True, job) as request, pytest.raises(Cancelled):
            job.is_stopped = True
            request.network.claim(1e6).__enter__()
    pair = site.offer("denoise").pair()
    site.rest_if_idle()
    assert pair._idle[False]
    monkeypatch.setattr("ponoms.web.site.IDLE_SECONDS", 0)
    site.rest_if_idle()
    assert not pair._idle
