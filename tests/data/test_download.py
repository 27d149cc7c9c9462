import io
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest


@pytest.fixture
def fetch(tmp_path, cli):
    """Serves one archive on this machine, and asks for it."""
    served = tmp_path / "served"
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()

    def call(name, place=None, content=b""):
        if place:
            (served / place).parent.mkdir(parents=True, exist_ok=True)
            (served / place).write_bytes(content)
        mirror = f"http://127.0.0.1:{server.server_port}"
        return cli("dataset", name, "--out", tmp_path / "sets", "--mirror", mirror)

    yield call
    server.shutdown()
    server.server_close()


def tar_of(name, kind=tarfile.REGTYPE):
    content, member = io.BytesIO(), tarfile.TarInfo(name)
    member.type, member.linkname = kind, "../outside"
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        tar.addfile(member, io.BytesIO())
    return "facades", "pix2pix/datasets/facades.tar.gz", content.getvalue()


def zip_of(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as zipped:
        zipped.writestr(name, "pixels")
    return "horse2zebra", "cyclegan/datasets/horse2zebra.zip", content.getvalue()


def test_both_kinds_unpack_and_are_never_overwritten(fetch, tmp_path):
    assert fetch(*tar_of("facades/train/1.jpg")).status == 0
    assert fetch(*zip_of("horse2zebra/trainA/1.jpg")).status == 0
    assert (tmp_path / "sets/facades/train/1.jpg").exists()
    assert (tmp_path / "sets/horse2zebra/trainA/1.jpg").read_text() == "pixels"
    assert "exists already" in fetch("facades").err


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (tar_of("../../outside"), "unsafe"),
        (tar_of("facades/link", tarfile.SYMTYPE), "unsafe"),
        (zip_of("../../outside"), "unsafe"),
        ((*zip_of("a")[:2], b"<html>"), "not unpacked"),
        (("maps",), "404"),
        (("nonsense",), "horse2zebra"),
    ],
)
def test_a_failure_leaves_nothing_behind(fetch, tmp_path, archive, cause):
    result = fetch(*archive)
    assert result.status == 1
    assert cause in result.err
    assert list(tmp_path.glob("sets/*")) == list(tmp_path.rglob("outside")) == []
