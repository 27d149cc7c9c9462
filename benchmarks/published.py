"""The shipped denoiser and short runs, on the sets and protocols of published tables.

    python benchmarks/published.py SETS W2S runs/published [PART ...]

SETS holds train400, set12, bsd68, t91, set5 and fmd. W2S is the copy that regression.py makes,
with val/ for calibration. Each part runs on one thread, and goes on
after an interruption. `speed` also times the package `bm3d` if it is installed; its licence is
non-commercial.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import torch
from PIL import Image
from scipy import ndimage
from torch import nn

import ponoms
from ponoms.basics.allocator import reuse_freed_memory
from ponoms.runs.run import Run

PSNR = {"metrics": ["psnr"], "protocol": True}
GAUSSIAN = PSNR | {"degrade": "noise=25"}
# From a small process, since a child's peak memory starts at its parent's.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
FITTED = {"metrics": ["psnr", "psnr_fitted"], "split": "test"}


def trained(out: Path, data: Path, **settings: Any) -> Path:
    if not Run.is_in(out):
        ponoms.train({"data": data, "out": out, "recipe": "quick"} | settings)
    elif not Run.open(out).is_finished():
        subprocess.run([sys.executable, "-m", "ponoms", "resume", out], check=True)
    return out


def show(title: str, run: Path, data: Path, **options: Any) -> None:
    scores, last = ponoms.evaluate(run, data, **options), Run.open(run).log()[-1]
    found = ", ".join(f"{name} {scores[name]:.2f}" for name in options["metrics"])
    print(f"{title}: {found} ({last['step']:.0f} steps, {last['seconds']:.0f} s)", flush=True)


def shipped(sets: Path, w2s: Path, out: Path) -> None:
    tests = {"fmd": (sets / "fmd", PSNR), "w2s": (w2s, FITTED)}
    tests |= {name: (sets / name, GAUSSIAN) for name in ("set12", "bsd68")}
    for name, (data, options) in tests.items():
        for row in ponoms.compare("denoise", data=data, **options):
            print(
                "{name}, {score}: without {first_mean:.2f}, with PONO-MS {second_mean:.2f} "
                "({low:+.3f} to {high:+.3f}); input {input:.2f}".format(name=name, **row),
                flush=True,
            )


def faithfulness(sets: Path, w2s: Path, out: Path) -> None:
    for name, options in (("fmd", {}), ("set12", {"degrade": "noise=25"})):
        scores = ponoms.evaluate("denoise", sets / name, ["psnr"], **options)
        print("{}: intervals hold {coverage:.1%}".format(name, **scores))
    denoise = ponoms.load("denoise").translate
    for name, folder in (("set12", "set12"), ("bsd68", "bsd68"), ("fmd", "fmd/noisy")):
        images = [np.asarray(Image.open(path)) for path in sorted((sets / folder).iterdir())]
        pairs = [(x.astype(float), denoise(x).astype(float)) for x in images]
        changes = np.array([psnr(x, y + 1e-3) for x, y in pairs])
        means = [y.mean() / x.mean() for x, y in pairs]
        print(
            f"{name} as it is: median {np.median(changes):.1f} dB, least {changes.min():.1f}, "
            f"{(changes > 42).sum()} of {len(changes)} over 42; "
            f"means {min(means):.3f} to {max(means):.3f}"
        )


def fmd_repeats(sets: Path, w2s: Path, out: Path, minutes: float) -> None:
    run = trained(out / f"fmd-{minutes}", sets / "fmd/noisy", method="denoise", minutes=minutes)
    show(f"FMD from its noisy folder, {minutes} minutes", run, sets / "fmd", **PSNR)


def fmd_single(sets: Path, w2s: Path, out: Path) -> None:
    (folder := out / "first-frames").mkdir(parents=True, exist_ok=True)
    for file in (sets / "fmd/noisy").glob("*_1.png"):
        shutil.copy(file, folder)
    run = trained(out / "fmd-single", folder, method="denoise")
    show("FMD from the first frame of each field", run, sets / "fmd", **PSNR)


def w2s_pairs(sets: Path, w2s: Path, out: Path) -> None:
    show("W2S pairs, 30 s", trained(out / "w2s", w2s, minutes=0.5), w2s, **FITTED)


def gaussian(sets: Path, w2s: Path, out: Path) -> None:
    run = trained(out / "gaussian", sets / "train400", degrade="noise=25")
    for name in ("set12", "bsd68"):
        show(f"{name}, noise=25 on Train400", run, sets / name, **GAUSSIAN)


def enlarging(sets: Path, w2s: Path, out: Path) -> None:
    run = trained(out / "enlarging", sets / "t91", degrade="shrink=2", flips="all")
    show("Set5, shrink=2 on T91", run, sets / "set5", **PSNR)


def made_noises(clean: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    white = random.standard_normal(clean.shape)
    photons = 4 * random.poisson(clean / 4) - clean
    blurred = ndimage.gaussian_filter(photons, 0.7)
    return {
        "white": 25 * white,
        "blurred photons": blurred * photons.std() / blurred.std(),
        "stripes": 8 * white + 12 * random.standard_normal((len(clean), 1)),
        "speckle": clean * (random.gamma(4, 1 / 4, clean.shape) - 1),
        "none": 0 * clean,
    }


def adapting(sets: Path, w2s: Path, out: Path) -> None:
    """What adapting to single images gains or costs, on photos that the shipped model never saw."""
    photos = [np.asarray(Image.open(x).convert("L"), float) for x in sorted(sets.glob("t91/*"))]
    photos, random = [x for x in photos if min(x.shape) >= 192][:12], np.random.default_rng(0)
    noises = [made_noises(photo, random) for photo in photos]
    for kind in noises[0]:
        folder = out / "made" / kind
        for number, (photo, noise) in enumerate(zip(photos, noises, strict=True)):
            for side, pixels in (("noisy", photo + noise[kind]), ("clean", photo)):
                (folder / side).mkdir(parents=True, exist_ok=True)
                tifffile.imwrite(folder / side / f"{number}.tif", pixels.astype(np.float32))
        run = trained(out / f"adapted-{kind}", folder / "noisy", method="denoise")
        before, after = (
            np.mean([psnr(x, denoise(x + n[kind])) for x, n in zip(photos, noises, strict=True)])
            for denoise in (ponoms.load(model).translate for model in ("denoise", run))
        )
        print(f"{kind}: shipped {before:.2f}, adapted {after - before:+.2f}", flush=True)


def psnr(first: np.ndarray, second: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.square(first - second).mean()))


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


@torch.no_grad()
def speed(sets: Path, w2s: Path, out: Path) -> None:
    """Seconds for a megapixel. Ours is all of `translate`, and DnCNN's its layers alone."""
    clean = np.asarray(Image.open(sorted(sets.glob("set12/*"))[-1]).resize((1000, 1000)))
    noisy = (clean + np.random.default_rng(0).normal(0, 25, clean.shape)).astype(np.float32)
    inner = [x for _ in range(15) for x in (nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(True))]
    first, last = nn.Conv2d(1, 64, 3, padding=1), nn.Conv2d(64, 1, 3, padding=1)
    dncnn = nn.Sequential(first, nn.ReLU(True), *inner, last).to(memory_format=torch.channels_last)
    quarter = torch.from_numpy(noisy[None, None, :500, :500])  # a whole one is slower
    theirs = 4 * seconds(partial(dncnn, quarter), 3)
    print(f"DnCNN: {theirs:.2f} s")
    for twin, threads in (("none", 1), ("ms", 1), ("ms", 2)):
        torch.set_num_threads(threads)
        ours = seconds(partial(ponoms.load(f"denoise/{twin}").translate, noisy), 7)
        print(f"denoise/{twin}, {threads} threads: {ours:.3f} s, {theirs / ours:.1f} times DnCNN")
    torch.set_num_threads(1)
    for side in (1000, 8000):
        out.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(large := out / "large.tif", np.tile(clean, (side // 1000,) * 2))
        command = ["-m", "ponoms", "translate", "denoise", large, "--out", out / "large"]
        measured = [sys.executable, "-c", MEASURED, sys.executable, *command, "--overwrite"]
        peak = int(subprocess.check_output(measured)) / 1e6
        print(f"The command on {side}×{side}: {peak:.2f} GB at most", flush=True)
    try:
        import bm3d
    except ImportError:
        return
    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    print(f"BM3D: {4 * seconds(partial(bm3d.bm3d, noisy[:500, :500], 25, profile), 1):.1f} s")


PARTS: dict[str, Callable[[Path, Path, Path], None]] = {
    "speed": speed,
    "shipped": shipped,
    "faithfulness": faithfulness,
    "fmd-2": partial(fmd_repeats, minutes=2),
    "fmd-10": partial(fmd_repeats, minutes=10),
    "fmd-single": fmd_single,
    "w2s": w2s_pairs,
    "gaussian": gaussian,
    "enlarging": enlarging,
    "adapting": adapting,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("sets", "w2s", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("parts", nargs="*", default=[*PARTS], help=", ".join(PARTS))
    options = parser.parse_args()
    reuse_freed_memory()
    torch.set_num_threads(1)
    for part in options.parts:
        PARTS[part](options.sets, options.w2s, options.out)


if __name__ == "__main__":
    main()
