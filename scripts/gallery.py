"""Makes the shipped models, and the README's picture of them.

    python scripts/gallery.py train facades    # datasets/facades → runs/facades-128 → -256
    python scripts/gallery.py ship facades     # → models/facades, in half precision, with scores
    python scripts/gallery.py score facades    # only the scores
    python scripts/gallery.py picture          # → docs/pictures, and the examples of denoise

Without a name, all pairs. After an interruption, the same command goes on.
"""

import argparse
import runpy
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from skimage import data

import ponoms
from ponoms.basics.charts import grid
from ponoms.basics.files import write_atomically
from ponoms.basics.text_table import text_table
from ponoms.cli.main import run
from ponoms.evaluation.comparison import Comparison
from ponoms.runs.models import GALLERY, data_name, find_models
from ponoms.runs.run import Run
from ponoms.settings.scoring import ComparisonSettings
from ponoms.weights.model_file import MODEL_FILE

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "models"
PAIRED_SCORES = "l1,psnr,ssim,pearson,kd_inception,kd_resnet50"
UNPAIRED_SCORES = "structure,change,kd_inception,kd_resnet50,kd_dino"
STYLED_SCORES = "structure,kd_inception,kd_resnet50,diversity_dino"
PICTURED = {"photo2monet": ("dam.jpg", "moose.jpg"), "facades": ("palace.png", "balconies.png")}


def command(*arguments: object) -> None:
    if status := run([*map(str, arguments)]):
        raise SystemExit(status)


def data_of(name: str) -> Path:
    return Path("datasets", data_name(name))


def stages(name: str) -> dict[Path, Path]:
    """Each run's folder and its config. A run starts from the one before."""
    configs = sorted((MODELS / name).glob("train-*.toml"))
    return {Path("runs", config.stem.replace("train", name)): config for config in configs}


def train(name: str) -> None:
    start: list[object] = []
    for out, config in stages(name).items():
        if Run.is_in(out):
            command("resume", out)
        else:
            command("train", data_of(name), "--config", config, "--out", out, *start)
        start = ["--init", out]


def ship(name: str) -> None:
    (twins,) = find_models([*stages(name)][-1])
    for saved in twins.at_equal_steps():
        saved.model.save(MODELS / name / saved.shortcut / MODEL_FILE, half=True)
    score(name)


def score(name: str) -> None:
    """Of the half-precision files."""
    spec = ponoms.load(MODELS / name / "ms").model.spec
    metrics = PAIRED_SCORES if spec.paired else STYLED_SCORES if spec.styled else UNPAIRED_SCORES
    metrics, degrade = ("psnr,ssim", "noise=25") if spec.a.takes_any_image else (metrics, None)
    for reverse in [False, True][: 1 + spec.two_way]:
        settings = ComparisonSettings(
            data=data_of(name), reverse=reverse, metrics=metrics, degrade=degrade
        )
        comparison = Comparison.of([str(MODELS / name)], settings)
        for saved, (scores,) in zip(comparison.models, comparison.scores, strict=True):
            comparison.scorer.stored(
                scores, saved.model.spec.step, comparison.baselines.input
            ).write(saved.path.parent, reverse)
        (table,) = comparison.tables
        print(text_table([table.head(), *table.cells()]), comparison.sample(), sep="\n")


def example(name: str, file: str, side: int) -> Image.Image:
    return ImageOps.fit(Image.open(MODELS / name / "examples" / file).convert("RGB"), (side, side))


def write_figure(name: str, figure: Image.Image) -> None:
    content = BytesIO()
    figure.save(content, "JPEG", quality=90)
    write_atomically(ROOT / "docs/pictures" / name, content.getvalue())


def denoise_examples() -> None:
    """Make the page's examples, and the README's picture, from images that no model has seen."""
    random, folder = np.random.default_rng(0), MODELS / "denoise/examples"
    folder.mkdir(exist_ok=True)
    drawn = runpy.run_path(str(ROOT / "scripts/scenes.py"))["sample"](
        np.random.default_rng([1, 5003])
    )
    cat = data.chelsea()[30:286, 110:366]
    clean = {"stain": 255 - data.immunohistochemistry()[:256, 128:384, 2], "spots": 250 * drawn}
    noisy = {name: 12 * random.poisson(np.clip(x, 0, 255) / 24) for name, x in clean.items()}
    noisy["cat"] = cat + random.normal(0, 25, cat.shape)
    columns, translate = [], ponoms.load("denoise").translate
    for name, values in noisy.items():
        pixels = np.rint(values).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{name}.png")
        gain = 255 / max(np.percentile(pixels, 99.8), 1)
        for title, image in (("noisy", pixels), ("denoise", translate(pixels))):
            shown = Image.fromarray((image * gain).clip(0, 255).astype(np.uint8)).convert("RGB")
            columns.append((title, [np.asarray(shown)]))
    write_figure("denoise.jpg", Image.open(BytesIO(grid(columns[:2] + columns[4:]))))


def picture() -> None:
    columns = []
    for name, files in PICTURED.items():
        inputs = [example(name, file, 256) for file in files]
        twins = {"without PONO-MS": f"{name}/none", "with PONO-MS": f"{name}/ms"}
        columns.append((f"{name}: input", [*map(np.asarray, inputs)]))
        for title, twin in twins.items():
            translate = ponoms.load(MODELS / twin).translate
            columns.append((title, [np.asarray(translate(image)) for image in inputs]))
    write_figure("gallery.jpg", Image.open(BytesIO(grid(columns))))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("step", choices=["train", "ship", "score", "picture"])
    parser.add_argument("name", nargs="?", choices=GALLERY)
    options = parser.parse_args()
    if options.step == "picture":
        picture()
        denoise_examples()
        return
    for name in [options.name] if options.name else GALLERY:
        {"train": train, "ship": ship, "score": score}[options.step](name)


if __name__ == "__main__":
    main()
