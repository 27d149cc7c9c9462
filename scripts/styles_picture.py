"""Draws docs/pictures/styles.jpg: photos in the same random styles, without and with PONO-MS.

python scripts/styles_picture.py runs/munit models/photo2monet_styles
"""

import argparse
from io import BytesIO
from pathlib import Path

import numpy as np
from gallery import example, write_figure
from PIL import Image

import ponoms
from ponoms.basics.charts import grid

PHOTOS = ("dam.jpg", "windmill.jpg", "moose.jpg")
SIDE, STYLES = 128, 4


def sheet(run: Path) -> np.ndarray:
    inputs = [np.asarray(example("photo2monet", file, SIDE)) for file in PHOTOS]
    columns = [("input", inputs)]
    for twin, title in (("none", "without"), ("ms", "PONO-MS")):
        translator = ponoms.load(run / twin)
        rows = [translator.translate(image, styles=STYLES) for image in inputs]
        method = translator.model.spec.method.upper()
        columns += [(f"{method} {title} {n + 1}", [x[n] for x in rows]) for n in range(STYLES)]
    return np.asarray(Image.open(BytesIO(grid(columns))))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("runs", nargs="+", type=Path)
    sheets = [sheet(run) for run in parser.parse_args().runs]
    write_figure("styles.jpg", Image.fromarray(np.vstack(sheets)))


if __name__ == "__main__":
    main()
