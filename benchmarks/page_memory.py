"""Prints the page's memory at its start, at most, and when it is idle again. It needs Linux.

    python benchmarks/page_memory.py

Three visitors at a time give every shipped pair photos of many sizes, at full size.
"""

import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from gradio_client import Client, handle_file
from PIL import Image
from skimage import data

import ponoms
from ponoms.web.site import IDLE_SECONDS

SIDES = (300, 520, 900, 1500)
VISITORS = 3


def megabytes(process: int, field: str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1e3


def main() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "ponoms", "demo", "--port", str(port)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            server.stdout.readline()
            start = megabytes(server.pid, "VmRSS")
            client = Client(f"http://127.0.0.1:{port}", verbose=False, download_files=False)

            def visit(job: tuple[int, str]) -> None:
                side, pair = job
                path = Path(folder, f"{pair}-{side}.jpg")
                Image.fromarray(data.chelsea()).resize((side + 3 * len(pair), side)).save(path)
                route = "/translate" if side % 3 else "/translate_files"
                given = handle_file(path) if side % 3 else [handle_file(path)]
                client.predict(given, pair, "forward", False, api_name=route)

            with ThreadPoolExecutor(VISITORS) as pool:
                list(pool.map(visit, product(SIDES, ponoms.shipped())))
            time.sleep(IDLE_SECONDS + 5)
            most, idle = (megabytes(server.pid, field) for field in ("VmHWM", "VmRSS"))
            print(
                f"Start {start:.0f} MB; at most {most:.0f}; idle {idle:.0f} ({idle - start:+.0f})"
            )
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
