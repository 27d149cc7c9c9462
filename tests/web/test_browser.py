"""Whatever the page shows belongs to the current choice, or is pending or cleared."""

import base64
import os
import re
import shutil
import zipfile

import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import ROOT, grey_levels_apart, photo, read, save
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from serving import LIMITS, loose_models, serving
from visiting import Visitor

import ponoms
from ponoms.runs.claims import claimed
from ponoms.runs.scores import StoredScores

PROGRAMS = {
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox"],
}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
WALL, DOOR = [0, 48, 255], [0, 208, 255]
PATIENCE = int(os.environ.get("PONOMS_TEST_PATIENCE", 120_000))  # a busy machine is slow, not wrong
needs_chromium = pytest.mark.skipif(
    "config.getoption('browser') != 'chromium'", reason="only Chromium can be told to do this"
)


@pytest.fixture(scope="module")
def browser(request):
    kind = request.config.getoption("browser")
    if not (program := next(filter(None, map(shutil.which, PROGRAMS[kind])), None)):
        pytest.skip(f"no {kind} was found on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        if kind == "firefox":  # a stock build, which speaks WebDriver BiDi
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def site(tmp_path_factory, twin_run):
    folder = tmp_path_factory.mktemp("page")
    runs = loose_models(folder / "runs")
    for twin, value in (("none", 0.1111), ("ms", 0.2222)):
        StoredScores({"structure": value}, 0, "days", 9, 40, "AtoB").write(runs / "styled" / twin)
    saved = shutil.ignore_patterns("*.safetensors", "*.jsonl", "*.png")
    shutil.copytree(twin_run, runs / "unsaved", ignore=saved)
    with serving(folder, twin_run, runs, *LIMITS) as site:
        yield site


@pytest.fixture
def visit(browser):
    contexts, faults = [], []

    def start(url, width=1280, height=800):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}))
        tab = contexts[-1].new_page()
        tab.set_default_timeout(PATIENCE)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.route(lambda x: not x.startswith(url), lambda x: faults.append(x) or x.abort())
        return Visitor(tab, url)

    yield start
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def visitor(visit, site):
    visitor = visit(site.url)
    visitor.open()
    return visitor


def test_an_own_run_opens_on_a_held_out_image_and_takes_any_file(visitor, twin_run, tmp_path):
    np.testing.assert_array_equal(visitor.shown("input"), photo(100))
    (tmp_path / "empty.png").touch()
    visitor.give("image", tmp_path / "empty.png")
    expect(visitor.results.get_by_role("alert")).to_have_text("empty.png: the file is empty.")
    expect(visitor.results.locator("img, a")).to_have_count(0)
    visitor.choose("facades")
    expect(visitor.results).to_contain_text(re.compile("the file is empty.*Pixel error", re.S))
    expect(visitor.tab.get_by_role("tab", name="Paint")).to_be_visible()

    visitor.choose("twins")
    floats = photo(0, 32, 32).astype(np.float32) / 255
    tifffile.imwrite(tmp_path / "<b>&.tif", floats, photometric="rgb")
    visitor.give("image", tmp_path / "<b>&.tif")
    result = tifffile.imread(visitor.download("b_twins_input-to-output_ms.tif"))
    assert abs(result - ponoms.load(twin_run / "ms").translate(floats)).max() < 0.004
    np.testing.assert_array_equal(visitor.shown("input"), photo(0, 32, 32))
    expect(visitor.results.locator("#input")).to_contain_text("<b>&")
    expect(visitor.results).not_to_contain_text("Pixel error")
    expect(visitor.tab.get_by_role("tab", name="Paint")).to_be_hidden()
    visitor.click("button", "Difference and moment maps")
    expect(visitor.results.locator("#difference img, #moments img")).to_have_count(2)


@needs_chromium
def test_a_pasted_cut_out_is_shown_as_it_is_downloaded(visitor, tmp_path):
    alpha = np.tri(32, dtype=np.uint8) * 255
    png = save(tmp_path / "cut.png", np.dstack([photo(0, 32, 32), alpha])).read_bytes()
    visitor.tab.context.grant_permissions(["clipboard-write", "clipboard-read"])
    visitor.tab.evaluate(
        """async (url) => navigator.clipboard.write(
            [new ClipboardItem({"image/png": await (await fetch(url)).blob()})])""",
        f"data:image/png;base64,{base64.b64encode(png).decode()}",
    )
    visitor.tab.keyboard.press("Control+V")
    download = Image.open(visitor.download("image_twins_input-to-output_ms.png"))
    np.testing.assert_array_equal(visitor.shown("with"), download)
    np.testing.assert_array_equal(visitor.shown("input")[..., 3], alpha)


@needs_chromium
def test_a_slow_answer_is_pending_and_never_shown_for_a_newer_choice(visitor):
    held = []
    visitor.tab.route("**/component_server/", lambda route: held.append(route))
    visitor.choose("facades")
    expect(visitor.results.get_by_text("Working…")).to_be_visible()
    expect(visitor.results.locator(".content")).to_have_attribute("inert", "")
    visitor.choose("photo2monet")
    for route in [route for route in held if '"facades"' in route.request.post_data]:
        with visitor.tab.expect_response(lambda x, asked=route.request: x.request == asked):
            route.continue_()
    expect(visitor.results.get_by_text("Working…")).to_be_visible()
    expect(visitor.results).not_to_contain_text("facades")
    visitor.tab.unroute_all(behavior="ignoreErrors")
    expect(visitor.results.locator("#with a")).to_have_attribute(
        "download", re.compile("photo2monet")
    )


def test_a_lost_login_or_server_clears_the_results(visit, tmp_path):
    with serving(tmp_path, "--auth", "ada:sesame") as site:
        visitor = visit(site.url)
        visitor.tab.goto(site.url)
        expect(visitor.tab.get_by_text("ponoms translates pictures")).to_be_visible()
        visitor.tab.locator("input[type=text]").fill("ada")
        visitor.tab.locator("input[type=password]").fill("sesame")
        visitor.tab.get_by_role("button").first.click()
        expect(visitor.results.locator("#with img")).to_be_visible()
        cookies = visitor.tab.context.cookies()
        visitor.tab.context.clear_cookies()
        visitor.choose("facades")
        expect(visitor.results.get_by_role("alert")).to_contain_text("no longer logged in")
        expect(visitor.results.locator("img, a")).to_have_count(0)
        visitor.tab.context.add_cookies(cookies)
        expect(visitor.results).to_contain_text("Pixel error")  # it tries again by itself
    visitor.choose("photo2monet")
    expect(visitor.results.locator(".content")).to_have_text("The server cannot be reached.")


def test_the_page_recovers_from_a_restart(visit, tmp_path):
    with serving(tmp_path) as site:
        visitor = visit(site.url)
        visitor.open()
        for folder in tmp_path.glob("tmp/ponoms-page-*/request-*"):
            shutil.rmtree(folder)
        visitor.results.locator("#with a").click()
        expect(visitor.results.get_by_text("had expired")).to_be_visible()
        assert Image.open(visitor.fetch("#with a", "href")).format == "PNG"
    visitor.give("image", save(tmp_path / "late.png", photo()))
    expect(visitor.results.get_by_role("alert")).to_contain_text("cannot be reached")
    with serving(tmp_path, port=site.port):
        expect(visitor.results.locator("#input")).to_contain_text("late")
        expect(visitor.tab.get_by_text("cannot be reached")).to_have_count(0)


def test_styles_and_scores_follow_the_direction_and_the_controls(visitor, site, tmp_path):
    visitor.choose("styled")
    visitor.give("image", save(tmp_path / "a.png", photo(0, 50, 50)))
    expect(visitor.results.locator(".styles img")).to_have_count(8)
    expect(visitor.results).to_contain_text(re.compile(r"Structure kept.*0.1111\s*0.2222", re.S))
    visitor.click("button", "<i>night</i> → day")
    expect(visitor.results).to_contain_text("No scores are stored")
    visitor.tab.get_by_role("spinbutton", name="Styles").fill("3")
    expect(visitor.results.locator(".styles img")).to_have_count(6)

    deep = photo(1, 50, 60).astype(np.uint16) * 250
    tifffile.imwrite(tmp_path / "deep.tif", deep, photometric="rgb")
    visitor.click("tab", "Files")
    visitor.give("files", tmp_path / "deep.tif")
    (tmp_path / "style.tif").write_bytes(
        visitor.download("deep_styled_i-night-i--to-day_ms_style3.tif").read()
    )
    style = read(tmp_path / "style.tif").pixels
    model = ponoms.load(site.folder / "runs/styled/ms")
    expected = model.translate(deep, reverse=True, styles=3)[2]
    assert style.dtype == np.uint16
    assert grey_levels_apart(style, expected) <= 257

    def zipped(name):
        with zipfile.ZipFile(visitor.download("styled_i-night-i--to-day.zip")) as archive:
            return tifffile.imread(archive.open(f"ms/{name}.tif"))

    visitor.tab.get_by_label("Seed").fill("7")
    expected = model.translate(deep, reverse=True, styles=3, seed=7)[2]
    assert grey_levels_apart(zipped("deep_style3"), expected) <= 257
    visitor.give("style-image", tmp_path / "a.png")
    expect(visitor.results.locator(".styles a img")).to_have_count(2)
    expect(visitor.results.get_by_alt_text("The style example").first).to_be_visible()
    expect(visitor.tab.get_by_label("Seed")).to_be_disabled()
    expected = model.translate(deep, reverse=True, style_image=tmp_path / "a.png")
    assert grey_levels_apart(zipped("deep"), expected) <= 257
    (tmp_path / "broken.png").touch()
    visitor.give("style-image", tmp_path / "broken.png")
    alert = visitor.results.get_by_role("alert")
    expect(alert).to_have_text("The style example broken.png: the file is empty.")
    expect(visitor.results).not_to_contain_text("deep.tif")


def test_a_half_typed_value_waits_and_a_bad_one_gets_a_hint(visitor, tmp_path):
    visitor.choose("styled")
    visitor.give("image", save(tmp_path / "a.png", photo()))
    for label, text, hints in (("Styles", "", 0), ("Styles", "9", 1), ("Seed", "1.5", 2)):
        visitor.tab.get_by_role("spinbutton", name=label).fill(text)
        expect(visitor.tab.locator(".hint:visible")).to_have_count(hints)
        visitor.settled()
        expect(visitor.results.locator(".styles img")).to_have_count(8)
    visitor.tab.get_by_role("spinbutton", name="Styles").fill("2")
    expect(visitor.results.locator(".styles img")).to_have_count(4)
    expect(visitor.tab.locator(".hint:visible")).to_have_text(re.compile("whole number from 0"))


def test_a_painting_is_kept_and_is_never_less_than_the_wall(visitor):
    def colours():
        pixels = visitor.shown("input")
        return [pixels[len(pixels) * row // 10, len(pixels) // 2].tolist() for row in (1, 5)]

    visitor.choose("facades")
    visitor.click("tab", "Paint")
    first = Image.open(min((ROOT / "models/facades/examples").iterdir())).convert("RGB")
    np.testing.assert_array_equal(visitor.shown("input"), first)
    visitor.click("button", "Clear")
    visitor.tab.get_by_text("door", exact=True).click()
    visitor.drag((0.3, 0.3), (0.7, 0.7))
    assert colours() == [WALL, DOOR]
    visitor.choose("twins")
    expect(visitor.results.locator("#input")).to_contain_text("100")
    visitor.choose("facades")
    visitor.click("tab", "Paint")
    expect(visitor.tab.locator(".board path")).to_have_count(1)
    visitor.tab.get_by_label("Work at the size of training").uncheck()
    first_name = visitor.download_name("#with")
    assert colours() == [WALL, DOOR]
    visitor.tab.get_by_text("Eraser").click()
    visitor.drag((0.1, 0.5), (0.9, 0.5))
    assert colours() == [WALL, WALL]
    assert re.fullmatch(r"painting-\w+_facades_labels-to-photo_ms.png", first_name)
    assert visitor.download_name("#with") != first_name
    visitor.tab.get_by_text("door", exact=True).click()
    expect(visitor.tab.get_by_label("Box")).to_be_checked()
    visitor.tab.keyboard.press("Control+Z")
    assert colours() == [WALL, DOOR]
    for button, paths in (("Clear", 0), ("Undo", 1), ("Redo", 0), ("Undo", 1)):
        visitor.click("button", button)
        expect(visitor.tab.locator(".board path")).to_have_count(paths)
        expect(visitor.tab.get_by_text("A nearly empty map")).to_be_visible(visible=not paths)
    visitor.tab.reload()
    expect(visitor.tab.locator(".board path")).to_have_count(1)
    labels = Image.open(visitor.fetch("#input a", "href"))
    assert np.unique(np.reshape(labels, (-1, 3)), axis=0).tolist() == [WALL, DOOR]
    visitor.click("button", "Example")
    np.testing.assert_array_equal(visitor.shown("input"), first)


def test_files_get_a_true_report_and_are_redone_for_a_new_setting(visitor, twin_run, tmp_path):
    names = ["a.png", "a.tif", "other/a.png"]
    files = [save(tmp_path / name, photo(number)) for number, name in enumerate(names)]
    (tmp_path / "heavy.png").write_bytes(bytes(2 << 20))
    visitor.click("tab", "Files")
    visitor.give("files", tmp_path / "heavy.png", *files)
    report = visitor.results.locator("#report")
    expect(report).to_contain_text("3 translated, 1 failed")
    expect(report).to_contain_text("heavy.png: it is larger than the limit of 1 MB.")
    expect(report).to_contain_text("a.png is a.png (2).png in the zip.")
    visitor.tab.get_by_label("Work at the size of training").uncheck()
    with zipfile.ZipFile(visitor.download("twins_input-to-output.zip")) as zipped:
        for number, name in enumerate(["a.png.png", "a.tif.tif", "a.png (2).png"]):
            expected = ponoms.load(twin_run / "ms").translate(photo(number))
            assert grey_levels_apart(Image.open(zipped.open(f"ms/{name}")), expected) <= 1

    address = report.get_by_role("link").get_attribute("href")
    visitor.click("button", "Difference and moment maps")
    expect(visitor.results.locator("#moments")).to_be_visible()
    expect(visitor.results.get_by_role("button", name="Difference and")).to_be_focused()
    for tab in ("Image", "Files"):
        visitor.click("tab", tab)
        visitor.settled()
    expect(report.get_by_role("link")).to_have_attribute("href", address)

    visitor.give("files", save(tmp_path / "wide.png", np.zeros((800, 800), np.uint8)))
    expect(report).to_contain_text("3 translated, 2 failed")
    expect(report).to_contain_text("wide.png: 800×800 pixels is over the limit of 0.5 megapixels.")
    visitor.click("button", "Remove a.tif")
    expect(report).to_contain_text("2 translated, 2 failed")
    names = visitor.tab.locator("#files .name")
    expect(names).to_have_text(["heavy.png (failed)", "a.png", "a.png", "wide.png (failed)"])
    names.nth(2).click()
    np.testing.assert_array_equal(visitor.shown("input"), photo(2))


def test_a_drop_works_anywhere_and_shows_its_result(visitor, tmp_path):
    pillow_heif.from_pillow(Image.fromarray(photo())).save(tmp_path / "phone.heic")
    visitor.click("tab", "Training")
    assert visitor.drop("header", tmp_path / "phone.heic")
    expect(visitor.results.locator("#input").get_by_text("phone")).to_be_visible()
    assert visitor.drop("#results", *(save(tmp_path / f"{n}.png", photo(n)) for n in range(2)))
    expect(visitor.results.locator("#report")).to_contain_text("2 translated, 0 failed")
    expect(visitor.tab.locator("#files li").first).to_be_visible()


@needs_chromium
def test_a_dropped_folder_gives_its_files(visitor, tmp_path):
    for name in ("a.png", "inner/b.png", ".hidden.png"):
        save(tmp_path / "folder" / name, photo())
    session = visitor.tab.context.new_cdp_session(visitor.tab)
    data = {"items": [], "files": [str(tmp_path / "folder")], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 700, "y": 300, "data": data})
    expect(visitor.results.locator("#report")).to_contain_text("2 translated, 0 failed")
    expect(visitor.tab.locator("#files .name")).to_have_text(["folder/a.png", "folder/inner/b.png"])


def test_long_work_shows_its_progress_holds_up_nobody_and_can_be_cancelled(visit, site, tmp_path):
    first, second = visit(site.url), visit(site.url)
    first.open()
    first.choose("photo2monet")
    first.tab.get_by_role("slider", name="Strength").fill("0")
    np.testing.assert_array_equal(first.shown("with"), first.shown("input"))
    first.tab.get_by_label("Work at the size of training").uncheck()
    files = [save(tmp_path / f"{n}.jpg", photo(n % 2, 700, 700)) for n in range(60)]
    first.click("tab", "Files")
    first.give("files", *files)
    expect(first.results.locator(".doing")).to_have_text(re.compile(r"File ([2-9]|\d\d) of 60"))
    second.open()
    expect(second.results.locator("#with img")).to_be_visible()
    first.click("button", "Cancel")
    expect(first.results.get_by_role("button", name="Go on")).to_be_visible()
    first.give("files", files[0])
    expect(first.tab.locator("#files li").last).to_have_text("0.jpgRemove")
    first.click("button", "Remove 59.jpg")
    first.settled()
    with zipfile.ZipFile(first.fetch(".prompt a", "href")) as finished:
        assert 2 <= len(finished.namelist()) < 100
    first.give("files", *[files[0]] * 141)
    expect(first.tab.locator("#files")).to_contain_text("201 files, and the page takes 200")
    expect(first.tab.locator("#files li")).to_have_count(60)
    expect(first.results.get_by_role("button", name="Go on")).to_be_visible()


def tall_stack(path, first=0):
    """Its voxels are twice as high as wide."""
    frames = np.stack([photo(first + number, 60, 40) for number in range(12)])
    stated = {"axes": "ZYXS", "unit": "um"}
    tifffile.imwrite(path, frames, imagej=True, resolution=(2, 1), metadata=stated)
    return path


def test_every_pane_shows_the_same_pixels_in_the_voxels_shape(visitor, tmp_path):
    visitor.give("image", tall_stack(tmp_path / "stack.tif"))
    expect(visitor.results.get_by_text("a still of this slice")).to_be_visible()
    visitor.click("button", "Difference and moment maps")
    visitor.settled()
    visitor.click("button", "Zoom in")
    for key in ["ArrowUp"] + ["ArrowLeft"] * 9:  # far beyond the edge
        visitor.tab.keyboard.press(key)

    def assert_shows_the_same(pane):
        view, image = (visitor.results.locator(f"{pane} {x}").last for x in (".view", "img"))
        outer, inner = view.bounding_box(), image.bounding_box()
        assert outer["height"] / outer["width"] == pytest.approx(3, abs=0.03)
        assert inner["width"] / outer["width"] == pytest.approx(2, abs=0.01)
        corner = [(inner[x] - outer[x]) / inner[n] for x, n in (("x", "width"), ("y", "height"))]
        assert corner == pytest.approx([0, -0.125], abs=0.01)
        expect(image).to_have_css("image-rendering", "pixelated")

    for pane in ("#input", "#without", "#with", "#slider", "#difference"):
        assert_shows_the_same(pane)
    visitor.results.locator("#moments .enlarges").click()
    assert visitor.tab.locator("dialog img").bounding_box()["width"] > 1100
    visitor.tab.keyboard.press("Escape")
    visitor.click("button", "Line profile")
    line = visitor.results.locator("#with path")
    expect(line).to_have_attribute("d", "M0.05 0.375 0.45 0.375")
    visitor.drag((0.5, 0.25), (0.5, 0.75), "#input .view")
    expect(line).to_have_attribute("d", re.compile(r"M0.2[45]\d* 0.2[45]\d* 0.2[45]\d* 0.(5|49)"))
    expect(visitor.results.locator("#profile img")).to_be_visible()
    visitor.settled()
    visitor.results.locator("#with .full-screen").click()
    visitor.tab.wait_for_function("document.fullscreenElement")
    assert_shows_the_same("#with")


def test_slices_lose_no_key_and_the_whole_file_is_the_chosen_one(visitor, tmp_path):
    for first, name in ((0, "a"), (50, "b")):
        visitor.give("image", tall_stack(tmp_path / f"{name}.tif", first))
        expect(visitor.results.locator("#input")).to_contain_text(name + "\n", use_inner_text=True)
        visitor.results.get_by_role("slider", name="Slice").focus()
        for _ in range(4):
            visitor.tab.keyboard.press("ArrowRight")
        np.testing.assert_array_equal(visitor.shown("input"), photo(first + 10, 60, 40))
        visitor.click("button", "Translate the whole file")
        with zipfile.ZipFile(visitor.download(f"{name}_twins_input-to-output.zip")) as zipped:
            assert zipped.namelist() == [f"none/{name}.tif", f"ms/{name}.tif"]


def test_a_duplicated_tab_is_another_visitor(visitor):
    with visitor.tab.context.expect_page() as opened:  # which copies the tab's storage
        visitor.tab.evaluate("window.open(location.href)")
    Visitor(opened.value, visitor.url).settled()
    visitor.tab.locator("#examples button").nth(1).click()
    expect(visitor.results.locator("#input")).to_contain_text("101")


@needs_chromium
def test_a_pinch_paints_nothing_and_all_text_has_contrast(visitor):
    visitor.choose("facades")
    visitor.click("tab", "Paint")
    box = visitor.tab.locator(".board").bounding_box()
    session = visitor.tab.context.new_cdp_session(visitor.tab)
    for kind, apart in (("touchStart", 20), ("touchMove", 60), ("touchEnd", None)):
        middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        points = [
            {"x": middle[0] + n * apart, "y": middle[1] + n * apart} for n in (-1, 1) if apart
        ]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    visitor.settled()
    expect(visitor.tab.locator(".board path")).to_have_count(0)
    for _ in ("light", "dark"):
        visitor.tab.wait_for_function("!document.getAnimations().some((x) => x.transitionProperty)")
        assert visitor.faint_text() == []
        visitor.tab.evaluate("document.body.classList.toggle('dark')")


def test_a_run_is_followed_while_it_trains(visitor, site, twin_run, cli):
    run = site.folder / "runs/unsaved"
    visitor.choose("unsaved")
    expect(visitor.results).to_contain_text("has not saved a model yet")
    visitor.click("tab", "Training")
    with claimed(run / "ms"):
        expect(visitor.tab.locator("#training")).to_contain_text(
            re.compile("Stopped at.*Running at", re.S)
        )
    assert cli("resume", run, "--steps", 10).status == 0
    expect(visitor.tab.locator("#training")).to_contain_text("Held-out images at step 10")
    expect(visitor.tab.locator("#curves")).to_be_visible()
    visitor.click("tab", "Results")
    expect(visitor.results).to_contain_text("step 10.")
    assert cli("resume", run, "--steps", 12).status == 0
    expect(visitor.results).to_contain_text("step 12.")
    expected = ponoms.load(run / "ms").translate(photo(100))
    assert grey_levels_apart(visitor.shown("with"), expected) <= 1
    with (run / "ms/log.jsonl").open("a") as log:
        log.write('{"step": 13, "diverged": 1}\n')
    visitor.click("tab", "Training")
    expect(visitor.tab.locator("#training")).to_contain_text(
        re.compile("Finished at.*Diverged at", re.S)
    )


def test_all_is_above_the_fold_and_the_slider_fills_the_screen_aligned(visitor):
    visitor.choose("facades")
    visitor.click("tab", "Paint")
    expect(visitor.results.locator("#input")).to_contain_text("painting")
    visitor.tab.wait_for_function("[...document.images].every(image => image.complete)")
    for part in (
        "#with img",
        "#slider .frame",
        "#scores",
        ".more",
        ".board",
        "[name=clear]",
        "#scale",
    ):
        expect(visitor.tab.locator(part)).to_be_in_viewport(ratio=1)
    visitor.results.locator("#slider .full-screen").click()
    visitor.tab.wait_for_function("document.fullscreenElement")
    screen = visitor.tab.evaluate("({x: 0, y: 0, width: innerWidth, height: innerHeight})")
    side, left = screen["height"], (screen["width"] - screen["height"]) / 2
    for half in visitor.results.locator("#slider img").all():
        assert half.bounding_box() == screen | {"x": left, "width": side}
    visitor.tab.mouse.click(left + side // 4, 400)
    expect(half.locator("..")).to_have_css("clip-path", re.compile(r"inset\(0px 0px 0px 2[45]"))


def test_on_a_phone_the_result_is_large_and_comes_into_view(visit, site):
    visitor = visit(site.url, 390, 700)
    visitor.open()
    visitor.tab.locator("#examples button").nth(1).click()
    expect(visitor.results.locator("#input")).to_contain_text("101")
    expect(visitor.results.locator("#without img")).to_be_in_viewport(ratio=1)
    assert visitor.results.locator("#with img").bounding_box()["width"] > 330
    assert visitor.tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_at_every_width_links_are_clear_and_large_enough_to_touch(visitor):
    """A link is clear if a tap on its middle reaches it."""
    faults = """() => [...document.querySelectorAll(
        ":is(#inputs, #views) :is(a[download], button, select, summary)")]
        .filter((x) => x.checkVisibility() && !x.closest(".visually-hidden"))
        .filter((x) => {
            x.scrollIntoView({block: "center"});
            const {left, top, right, width, height} = x.getBoundingClientRect();
            const hit = document.elementFromPoint(left + width / 2, top + height / 2);
            return !x.contains(hit) || right > innerWidth || Math.min(width, height) < 39.5;
        }).map((x) => x.outerHTML.slice(0, 200))"""
    for width in (360, 700, 820, 960):
        visitor.tab.set_viewport_size({"width": width, "height": 600})
        assert visitor.tab.evaluate(faults) == []
        assert visitor.tab.evaluate("document.documentElement.scrollWidth") <= width
