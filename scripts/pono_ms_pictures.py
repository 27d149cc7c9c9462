"""Draws the curves and pictures of docs/pono-ms.md, from the runs of benchmarks/pono_ms.py.

python scripts/pono_ms_pictures.py runs/pono_ms
"""

import argparse
from io import BytesIO
from pathlib import Path

import numpy as np
from gallery import example, write_figure
from PIL import Image, ImageDraw, ImageFont

import ponoms
from ponoms.basics.charts import grid
from ponoms.evaluation.learning_curves import LearningCurves
from ponoms.runs.scores import StoredScores

TITLES = {
    "cyclegan-full": "CycleGAN, full size",
    "cyclegan": "CycleGAN, small",
    "pix2pix": "pix2pix, small",
    "munit": "MUNIT, quick",
}
TWINS = {"none": "Without PONO-MS", "ms": "With PONO-MS"}
PHOTOS = ("dam.jpg", "windmill.jpg", "moose.jpg")
SIDE, HEADING = 192, 30


def chart(run: Path) -> np.ndarray:
    arms = {
        title: [
            StoredScores.parsed(file, "AtoB").by_step
            for file in sorted(run.glob(f"seed-*/{twin}/scores.json"))
        ]
        for twin, title in TWINS.items()
    }
    lines = Image.open(BytesIO(LearningCurves(arms).chart()))
    sheet = Image.new("RGB", (lines.width, HEADING + lines.height), "white")
    sheet.paste(lines, (0, HEADING))
    ImageDraw.Draw(sheet).text((8, 6), TITLES[run.name], "black", ImageFont.load_default(18))
    return np.asarray(sheet)


def outputs(run: Path) -> list[tuple[str, list[np.ndarray]]]:
    """Of the first seed, at the scale of training."""
    columns = []
    for twin, title in TWINS.items():
        model = ponoms.load(run / "seed-0" / twin)
        images = (model.translate(example("photo2monet", file, model.scale)) for file in PHOTOS)
        shown = [np.asarray(image.resize((SIDE, SIDE))) for image in images]
        columns.append((f"{TITLES[run.name]}: {title.split()[0].lower()}", shown))
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    runs = parser.parse_args().runs
    write_figure(
        "pono-ms-curves.jpg", Image.fromarray(np.vstack([chart(runs / x) for x in TITLES]))
    )
    inputs = ("input", [np.asarray(example("photo2monet", file, SIDE)) for file in PHOTOS])
    columns = [inputs, *outputs(runs / "cyclegan-full"), *outputs(runs / "munit")]
    write_figure("pono-ms.jpg", Image.open(BytesIO(grid(columns))))


if __name__ == "__main__":
    main()
