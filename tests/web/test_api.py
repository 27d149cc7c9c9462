import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest
import tifffile
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from helpers import grey_levels_apart, photo, read, save, write
from PIL import Image
from serving import LIMITS, loose_models, serving

import ponoms
from ponoms.media.raster import Raster


def connect(url, downloads, **options):
    patient = {"timeout": 300}  # a busy machine is slow, not wrong
    return Client(
        url,
        verbose=False,
        download_files=downloads,
        analytics_enabled=False,
        httpx_kwargs=patient,
        ssl_verify=False,  # there is no TLS here, and each request would load all certificates
        **options,
    )


@pytest.fixture(scope="module")
def page(tmp_path_factory, twin_run):
    folder = tmp_path_factory.mktemp("page")
    with serving(folder, twin_run, loose_models(folder / "runs"), *LIMITS) as page:
        page.client = connect(page.url, folder / "downloads")
        yield page
        page.client.close()


def translate(client, path, pair="twins", **options):
    return client.predict(
        handle_file(path), pair, training_scale=False, api_name="/translate", **options
    )


def test_twenty_clients_each_get_their_own_result(page, twin_run, tmp_path):
    def visit(number):
        client = connect(page.url, tmp_path / str(number))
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
    deep = Raster(photo().astype(np.uint16) * 257, photo(1)[..., 0].astype(np.uint16))
    write(tmp_path / "deep.png", deep.pixels, deep.alpha)
    result = read(Path(translate(page.client, tmp_path / "deep.png")[3][1]))
    assert (
        grey_levels_apart(result.pixels, ponoms.load(twin_run / "ms").translate(deep.pixels)) <= 1
    )
    np.testing.assert_array_equal(result.alpha, deep.alpha)
    exif = Image.Exif()
    exif[0x013B] = "a private name"
    shown = translate(page.client, save(tmp_path / "tagged.jpg", photo(), exif=exif))
    for path in (*shown[:3], *shown[3]):
        assert Path(path).read_bytes().startswith(b"\x89PNG")
        assert b"a private name" not in Path(path).read_bytes()


def test_several_files_give_a_zip_and_the_failures(page, tmp_path):
    files = [save(tmp_path / name, photo()) for name in ("a.png", "a.tif")]
    (tmp_path / "bad&.png").write_text("oops")
    uploads = [handle_file(path) for path in (*files, tmp_path / "bad&.png")]
    archive, failures = page.client.predict(uploads, api_name="/translate_files")
    with zipfile.ZipFile(archive) as zipped:
        assert sorted(zipped.namelist()) == [
            f"{twin}/a.{kind}.{kind}" for twin in ("ms", "none") for kind in ("png", "tif")
        ]
    assert [text.partition(": ")[2] for text in failures] == ["not an image file."]


def test_stacks_and_short_clips_are_taken_within_the_limits(page, twin_run, tmp_path):
    frames = [Image.fromarray(photo(number)) for number in range(3)]
    for name in ("stack.tif", "clip.gif"):
        frames[0].save(tmp_path / name, save_all=True, append_images=frames[1:])
    tifffile.imwrite(tmp_path / "long.tif", np.zeros((30, 500, 500), "u1"), compression="zlib")
    uploads = [handle_file(tmp_path / name) for name in ("stack.tif", "clip.gif", "long.tif")]
    archive, failures = page.client.predict(
        uploads, "twins", "forward", False, api_name="/translate_files"
    )
    assert failures == ["long.tif: it has 30 frames, and the limit at its size is 20."]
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
            assert grey_levels_apart([np.asarray(Image.open(x)) for x in row], expected) <= 1


def test_a_single_model_works(page, tmp_path):
    _, without, with_, files = translate(page.client, save(tmp_path / "a.png", photo()), "single")
    assert without is None
    np.testing.assert_array_equal([np.asarray(Image.open(x)) for x in files], [Image.open(with_)])


def test_the_routes_keep_their_arguments(page):
    routes = page.client.view_api(return_format="dict")["named_endpoints"]
    choices = [("pair", "twins"), ("direction", "forward"), ("training_scale", True)]
    codes = [("count", 4), ("seed", 0), ("style_image", None)]
    assert {
        name: (
            [(x["parameter_name"], x["parameter_default"]) for x in route["parameters"]],
            len(route["returns"]),
        )
        for name, route in routes.items()
    } == {
        "/translate": ([("image", None), *choices], 4),
        "/translate_files": ([("files", None), *choices], 2),
        "/styles": ([("image", None), *choices, *codes], 2),
    }


def test_limits_give_clear_messages(page, tmp_path):
    with pytest.raises(AppError, match=r"limit of 0\.5 megapixels"):
        translate(page.client, save(tmp_path / "wide.png", np.zeros((800, 800), np.uint8)))
    heavy = httpx.post(f"{page.url}/gradio_api/upload", files={"files": ("a.png", bytes(2 << 20))})
    assert heavy.status_code == 413
    with pytest.raises(AppError, match="one way only"):
        translate(page.client, save(tmp_path / "a.png", photo()), direction="reverse")


def test_no_other_file_is_served(page):
    secret = save(page.folder / "secret.png", photo())
    for path in (secret, page.folder / "runs/single/model.safetensors"):
        assert httpx.get(f"{page.url}/gradio_api/file={path}").status_code == 403
    assert httpx.get(f"{page.url}/config").json()["analytics_enabled"] is False


def called(page, route, data):
    """As a program without Gradio's client would."""
    call = f"{page.url}/gradio_api/call/{route}"
    event = httpx.post(call, json={"data": data}).json()["event_id"]
    return httpx.get(f"{call}/{event}", timeout=300).text


META = {"meta": {"_type": "gradio.FileData"}}  # Gradio checks only the paths that come with this


@pytest.mark.parametrize("meta", [{}, META])
def test_no_route_reads_a_file_that_was_not_uploaded(page, meta):
    secret = save(page.folder / "secret.png", photo())
    sent = httpx.post(
        f"{page.url}/gradio_api/upload", files={"files": ("a.png", secret.read_bytes())}
    )
    own, choices = {"path": sent.json()[0]} | META, ["styled", "forward", False]
    calls = [
        ("translate", lambda file: [file, *choices]),
        ("translate_files", lambda file: [[file], *choices]),
        ("styles", lambda file: [file, *choices, 1, 0, None]),
        ("styles", lambda file: [own, *choices, 1, 0, file]),
    ]
    routes = page.client.view_api(return_format="dict")["named_endpoints"]
    assert {f"/{route}" for route, _ in calls} == routes.keys()
    uploads = Path(own["path"]).parent
    for route, data in calls:
        assert "event: complete" in called(page, route, data(own))
        for path in (secret, "secret.png", uploads / os.path.relpath(secret, uploads)):
            assert "event: error" in called(page, route, data({"path": str(path)} | meta))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], None),
        (["--host", "0.0.0.0", "--no-auth"], None),
        (["--host", "0.0.0.0", "--auth", "ada:x"], ("ada", "x")),
    ],
)
def test_a_login_that_was_chosen_is_kept(cli, logins, flags, expected):
    assert cli("demo", *flags).status == 0
    assert logins == [expected]


def test_beyond_this_machine_a_password_is_made_up(cli, logins):
    printed = [cli("demo", "--host", "0.0.0.0").out for _ in range(2)]
    assert logins[0] != logins[1]
    for (user, password), text in zip(logins, printed, strict=True):
        assert len(password) >= 16
        assert f"{user} with the password {password} " in text


@pytest.fixture
def logins(monkeypatch):
    """Those that the command would serve with. Nothing listens."""
    seen = []
    monkeypatch.setattr("ponoms.web.offers.find_offers", lambda *_: {})
    monkeypatch.setattr("ponoms.web.server.serve", lambda *given: seen.append(given[3]))
    return seen


def test_nothing_is_told_or_done_before_a_login(tmp_path, twin_run):
    run = shutil.copytree(twin_run, tmp_path / "runs/secret-project")
    with (
        serving(tmp_path, run.parent, "--auth", "ada:open:sesame") as page,
        httpx.Client(base_url=page.url, timeout=300) as visitor,
    ):
        for route in ("/", "/config", "/gradio_api/info", "/gradio_api/openapi.json"):
            assert run.name not in visitor.get(route).text
        assert visitor.get("/config").status_code == 401
        assert visitor.post("/gradio_api/component_server/", json={}).status_code == 401
        assert (
            visitor.post("/login", data={"username": "ada", "password": "open"}).status_code == 400
        )
        client = connect(page.url, tmp_path, auth=("ada", "open:sesame"))
        source = handle_file(save(tmp_path / "a.png", photo(0, 32, 32)))
        expected = ponoms.load(twin_run / "ms").translate(photo(0, 32, 32))
        for pair in ([], [run.name]):
            with_ = client.predict(source, *pair, api_name="/translate")[2]
            assert grey_levels_apart(Image.open(with_), expected) <= 1
        client.close()
