"""Draws docs/styles.jpg: photos in the same random styles, without and with PONO-MS.

python scripts/styles_picture.py runs/munit models/photo2monet_styles
"""

import argparse
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import ponoms
from ponoms.basics.charts import grid
from ponoms.basics.files import write_atomically

ROOT = Path(__file__).parents[1]
PHOTOS = ("dam.jpg", "windmill.jpg", "moose.jpg")
SIDE, STYLES = 128, 4


def sheet(run: Path) -> np.ndarray:
    files = (ROOT / "models/photo2monet/examples" / name for name in PHOTOS)
    inputs = [np.asarray(ImageOps.fit(Image.open(x).convert("RGB"), (SIDE, SIDE))) for x in files]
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
    content = BytesIO()
    Image.fromarray(np.vstack([*map(sheet, parser.parse_args().runs)])).save(
        content, "JPEG", quality=90
    )
    write_atomically(ROOT / "docs/styles.jpg", content.getvalue())


if __name__ == "__main__":
    main()
