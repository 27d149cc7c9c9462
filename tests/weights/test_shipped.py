import json

import numpy as np
import pytest
from helpers import ROOT, SHARED, needs_shared
from PIL import Image

import ponoms
from ponoms.media.picture import resize


def test_the_shipped_folder_stays_small():
    assert sum(path.stat().st_size for path in (ROOT / "models").rglob("*")) < 25e6


@needs_shared
@pytest.mark.parametrize("name", ["facades/none", "facades/ms"])
def test_shipped_models_are_right_sharp_and_as_their_scores_say(name):
    model, outputs, photos = ponoms.load(name), [], []
    for path in (SHARED / "data/facades/val").iterdir():
        photo, labels = (
            resize(half, 128, 128) for half in np.hsplit(np.asarray(Image.open(path)), 2)
        )
        outputs.append(model.translate(labels) / 255)
        photos.append(photo / 255)
    l1 = np.abs(np.subtract(outputs, photos)).mean()
    sharpness = np.abs(np.diff(outputs, axis=2)).mean() / np.abs(np.diff(photos, axis=2)).mean()
    print(f"L1 {l1:.4f}, horizontal gradient {sharpness:.0%} of the photos'")
    assert l1 < 0.21
    assert sharpness >= 0.6
    stored = json.loads((ROOT / "models" / name / "scores.json").read_text())
    assert stored["scores"]["l1"] == pytest.approx(l1, abs=1e-4)
