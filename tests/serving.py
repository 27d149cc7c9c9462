"""`ponoms demo` in a process of its own."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from helpers import ROOT, model_file, single_threaded

LIMITS = ["--max-megapixels", 0.5, "--max-upload-mb", 1]


@contextmanager
def serving(folder, *arguments, port=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = port or probe.getsockname()[1]
    (folder / "tmp").mkdir(exist_ok=True)
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, ROOT / "app.py", *map(str, arguments), "--port", str(port)]
    environment = single_threaded() | {"TMPDIR": str(folder / "tmp")}
    with subprocess.Popen(
        command, env=environment, cwd=folder, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert url in process.stdout.readline()
            yield SimpleNamespace(url=url, port=port, folder=folder, process=process)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert not list((folder / "tmp").glob("ponoms-page-*"))


def loose_models(folder):
    """A two-way MUNIT pair and a single model."""
    for shortcut in ("none", "ms"):
        spec = {"two_way": True, "names": ("day", "<i>night</i>")}
        model_file(
            folder / f"styled/{shortcut}/model.safetensors", "munit", shortcut=shortcut, spec=spec
        )
    model_file(folder / "single/model.safetensors")
    return folder
