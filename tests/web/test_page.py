import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import tifffile
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from helpers import CPU, ROOT, grey_levels_apart, model_file, photo, save, single_threaded
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import ponoms
from ponoms.media.picture import Picture
from ponoms.media.reading import read_picture
from ponoms.media.writing import write_picture
from ponoms.web.handlers import Handlers
from ponoms.web.page import Page
from ponoms.web.pairs import find_pairs
from ponoms.web.results import fresh_folder

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@contextmanager
def serving(folder, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "tmp").mkdir()
    command = [sys.executable, ROOT / "app.py", *map(str, arguments), "--port", str(port)]
    environment = single_threaded() | {"TMPDIR": str(folder / "tmp")}
    with subprocess.Popen(
        command, env=environment, cwd=folder, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert f"http://127.0.0.1:{port}" in process.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
    assert process.returncode == 0
    assert not list((folder / "tmp").glob("ponoms-page-*"))


@pytest.fixture(scope="module")
def page(tmp_path_factory, twin_run):
    folder = tmp_path_factory.mktemp("page")
    for shortcut in ("none", "ms"):
        path = folder / f"runs/styled/{shortcut}/model.safetensors"
        model_file(path, "munit", shortcut=shortcut, spec={"two_way": True})
    model_file(folder / "runs/single/model.safetensors")
    limits = ["--max-megapixels", 0.5, "--max-upload-mb", 1]
    with serving(folder, twin_run, folder / "runs", *limits) as url:
        client = Client(
            url, verbose=False, download_files=folder / "downloads", analytics_enabled=False
        )
        yield SimpleNamespace(url=url, folder=folder, client=client)
        client.close()


def translate(client, path, pair="twins", **options):
    return client.predict(
        handle_file(path), pair, training_scale=False, api_name="/translate", **options
    )


def test_twenty_clients_each_get_their_own_result(page, twin_run, tmp_path):
    def visit(number):
        client = Client(
            page.url, verbose=False, download_files=tmp_path / str(number), analytics_enabled=False
        )
        try:
            return translate(client, save(tmp_path / f"{number}/same name.png", photo(number)))
        finally:
            client.close()

    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(visit, range(20)))
    for number, (source, without, with_, *_) in enumerate(results):
        np.testing.assert_array_equal(Image.open(source), photo(number))
        for twin, path in (("none", without), ("ms", with_)):
            expected = ponoms.load(twin_run / twin).translate(photo(number))
            assert grey_levels_apart(Image.open(path), expected) <= 1


def test_downloads_are_lossless_deep_and_free_of_metadata(page, twin_run, tmp_path):
    deep = Picture(photo().astype(np.uint16) * 257, photo(1)[..., 0].astype(np.uint16))
    write_picture(tmp_path / "deep.png", deep)
    result = read_picture(Path(translate(page.client, tmp_path / "deep.png")[6][1]))
    assert (
        grey_levels_apart(result.pixels, ponoms.load(twin_run / "ms").translate(deep.pixels)) <= 1
    )
    np.testing.assert_array_equal(result.alpha, deep.alpha)
    exif = Image.Exif()
    exif[0x013B] = "a private name"
    shown = translate(page.client, save(tmp_path / "tagged.jpg", photo(), exif=exif))
    for path in (*shown[:3], *shown[6]):
        assert Path(path).read_bytes().startswith(b"\x89PNG")
        assert b"a private name" not in Path(path).read_bytes()


def test_several_files_give_a_zip_and_failures_stay_text(page, tmp_path):
    files = [save(tmp_path / name, photo()) for name in ("a.png", "a.tif")]
    (tmp_path / "bad&.png").write_text("oops")
    uploads = [handle_file(path) for path in (*files, tmp_path / "bad&.png")]
    archive, report, *_ = page.client.predict(uploads, api_name="/translate_files")
    with zipfile.ZipFile(archive) as zipped:
        assert sorted(zipped.namelist()) == ["ms/a.png", "ms/a_.png", "none/a.png", "none/a_.png"]
    assert "2 translated, 1 failed" in report
    assert "not an image" in report
    assert "&." not in report


def test_stacks_and_short_clips_are_taken_within_the_limits(page, twin_run, tmp_path):
    frames = [Image.fromarray(photo(number)) for number in range(3)]
    for name in ("stack.tif", "clip.gif"):
        frames[0].save(tmp_path / name, save_all=True, append_images=frames[1:])
    tifffile.imwrite(tmp_path / "long.tif", np.zeros((30, 500, 500), "u1"), compression="zlib")
    uploads = [handle_file(tmp_path / name) for name in ("stack.tif", "clip.gif", "long.tif")]
    archive, report, *_ = page.client.predict(
        uploads, "twins", "forward", False, api_name="/translate_files"
    )
    assert "long.tif: it has 30 frames, and the limit at its size is 20" in report
    with zipfile.ZipFile(archive) as zipped:
        assert Image.open(zipped.open("none/clip.gif")).n_frames == 3
        expected = [*map(ponoms.load(twin_run / "ms").translate, frames)]
        assert grey_levels_apart(tifffile.imread(zipped.open("ms/stack.tif")), expected) <= 1


def test_styles_use_the_same_codes_as_the_api(page, tmp_path):
    source = save(tmp_path / "a.png", photo())
    for options in ({"count": 2, "seed": 3}, {"style_image": handle_file(source)}):
        rows = page.client.predict(
            handle_file(source), "styled", "reverse", api_name="/styles", **options
        )
        same = {"styles": 2, "seed": 3} if "count" in options else {"style_image": source}
        for twin, row in zip(("none", "ms"), rows, strict=True):
            model = ponoms.load(page.folder / "runs/styled" / twin)
            expected = np.reshape(model.translate(photo(), reverse=True, **same), (-1, 40, 40, 3))
            assert (
                grey_levels_apart([np.asarray(Image.open(x["image"])) for x in row], expected) <= 1
            )


def test_a_single_model_works(page, tmp_path):
    _, without, with_, slider, difference, *_ = translate(
        page.client, save(tmp_path / "a.png", photo()), "single"
    )
    assert (without, difference) == (None, None)
    assert Path(slider[1]).read_bytes() == Path(with_).read_bytes()


def test_a_palette_of_one_colour_paints_in_that_colour(tmp_path):
    model_file(tmp_path / "run/model.safetensors")
    (tmp_path / "run/palette.json").write_text('{"cell": "#ff0000"}')
    page = Page(Handlers(find_pairs([str(tmp_path / "run")], CPU), tmp_path, 1))
    assert page._adapt("run", None)[page.canvas]["brush"].default_color == "#ff0000"


@pytest.mark.parametrize("text", ['{"cell": "red",}', '["red"]', '{"cell": [255, 0, 0]}'])
def test_a_malformed_palette_of_any_pair_is_named_at_the_start(tmp_path, text):
    model_file(tmp_path / "run/model.safetensors")
    (tmp_path / "run/palette.json").write_text(text)
    with pytest.raises(ponoms.PonomsError, match=r"palette\.json must be JSON of labels"):
        Page(Handlers(find_pairs(["facades", str(tmp_path / "run")], CPU), tmp_path, 1))


def test_limits_give_clear_messages(page, tmp_path):
    with pytest.raises(AppError, match=r"limit of 0\.5 megapixels"):
        translate(page.client, save(tmp_path / "wide.png", np.zeros((800, 800), np.uint8)))
    heavy = httpx.post(f"{page.url}/gradio_api/upload", files={"files": ("a.png", bytes(2 << 20))})
    assert heavy.status_code == 413
    with pytest.raises(AppError, match="one way only"):
        translate(page.client, save(tmp_path / "a.png", photo()), direction="reverse")


def test_no_other_file_is_served_or_read(page):
    secret = save(page.folder / "secret.png", photo())
    for path in (secret, page.folder / "runs/single/model.safetensors"):
        assert httpx.get(f"{page.url}/gradio_api/file={path}").status_code == 403
    data = [{"path": str(secret), "meta": {"_type": "gradio.FileData"}}, "twins", "forward", False]
    call = f"{page.url}/gradio_api/call/translate"
    answer = httpx.get(
        f"{call}/{httpx.post(call, json={'data': data}).json()['event_id']}", timeout=60
    )
    assert "event: error" in answer.text
    assert httpx.get(f"{page.url}/config").json()["analytics_enabled"] is False


def test_auth(tmp_path):
    with (
        serving(tmp_path, "--auth", "ada:open:sesame") as url,
        httpx.Client(base_url=url) as visitor,
    ):
        assert visitor.get("/config").status_code == 401
        assert (
            visitor.post("/login", data={"username": "ada", "password": "open"}).status_code == 400
        )
        visitor.post("/login", data={"username": "ada", "password": "open:sesame"})
        assert visitor.get("/config").status_code == 200


def test_two_runs_make_a_pair_and_old_results_are_swept(tmp_path):
    runs = [model_file(tmp_path / name / "model.safetensors", shortcut=shortcut).parent
            for name, shortcut in (("new", "ms"), ("old", "none"))]  # fmt: skip
    pairs = find_pairs([str(run) for run in runs], CPU)
    assert list(pairs) == ["new and old", "facades"]
    assert [twin.shortcut for twin in pairs["new and old"].twins] == ["none", "ms"]
    old, recent = (fresh_folder(tmp_path) for _ in range(2))
    os.utime(old, (0, 0))
    fresh_folder(tmp_path)
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.skipif(BROWSER is None, reason="no Chromium was found on the PATH")
def test_in_a_real_browser(page, twin_run, tmp_path):
    expect.set_options(timeout=60_000)
    elsewhere = []

    def stay_here(route):
        if route.request.url.startswith(page.url):
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        tab = playwright.chromium.launch(executable_path=BROWSER, args=quiet).new_page()
        tab.route("**/*", stay_here)
        tab.goto(page.url)

        def downloaded(name):
            link = tab.locator(f"#downloads a[download='{name}']")
            expect(link).to_be_visible()
            (tmp_path / name).write_bytes(httpx.get(link.get_attribute("href")).content)
            return np.asarray(Image.open(tmp_path / name))

        def choose(pair):
            tab.get_by_label("Model pair").click()
            tab.get_by_role("option", name=pair).click()

        expect(tab.locator("#about")).to_contain_text("pix2pix")
        tab.locator("#upload input[type=file]").set_input_files(
            save(tmp_path / "mine.png", photo(0, 32, 32))
        )
        expected = ponoms.load(twin_run / "ms").translate(photo(0, 32, 32))
        assert grey_levels_apart(downloaded("mine_ms.png"), expected) <= 1
        for part in ("#input", "#without", "#with", "#slider", "#moments"):
            expect(tab.locator(f"{part} img").first).to_be_visible()
        expect(tab.locator("#timing")).to_contain_text(re.compile(r"With PONO-MS: \d+ ms"))

        choose("styled")
        expect(tab.locator(".styles img")).to_have_count(8)
        expect(tab.get_by_label("B → A")).to_be_visible()
        expect(tab.get_by_role("tab", name="Paint")).to_have_count(0)

        choose("facades")
        tab.locator("#examples img").nth(1).click()
        assert downloaded("palace_ms.png").shape == (256, 256, 3)
        tab.get_by_role("tab", name="Paint").click()
        canvas = tab.locator("#canvas canvas").first
        expect(canvas).to_be_visible()
        for _ in range(60):  # the editor is ready once it shows the wall
            view = Image.open(BytesIO(canvas.screenshot())).convert("RGB")
            if view.getpixel((view.width // 2, view.height // 2)) == (0, 48, 255):
                break
            tab.wait_for_timeout(500)
        box = canvas.bounding_box()
        tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 - 30)
        tab.mouse.down()
        tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 + 30, steps=5)
        tab.mouse.up()
        tab.get_by_role("button", name="Translate the painting").click()
        downloaded("painting_ms.png")
        (tmp_path / "painted.png").write_bytes(
            httpx.get(tab.locator("#input img").get_attribute("src")).content
        )
        colours = {colour for _, colour in Image.open(tmp_path / "painted.png").getcolors(1 << 16)}
        assert {(0, 48, 255), (0, 128, 255)} <= colours  # the wall, and the window that was painted

        tab.set_viewport_size({"width": 390, "height": 800})
        tab.wait_for_function("document.documentElement.scrollWidth <= 390")
    assert elsewhere == []
