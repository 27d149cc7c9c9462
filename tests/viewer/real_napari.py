"""The plugin in napari itself. `make test-napari` runs these."""

import time

import napari
import numpy as np
import pytest
from qtpy.QtWidgets import QApplication
from skimage import data

import ponoms

CLEAN = np.stack([data.cell()[250:442, 300:492]] * 3) / 8
NOISY = np.random.default_rng(0).poisson(CLEAN).astype(np.float32)


@pytest.fixture
def viewer():
    viewer = napari.Viewer(show=False)
    yield viewer
    viewer.close()


@pytest.fixture
def widget(viewer):
    return viewer.window.add_plugin_dock_widget("pono-ms")[1]


def wait(widget, until=lambda: False):
    for _ in range(30_000):
        QApplication.processEvents()
        if not widget.is_busy or until():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_a_stack_is_denoised_into_layers_with_its_scale(viewer, widget):
    assert not widget.translate_button.isEnabled()
    given = viewer.add_image(NOISY, name="cells", scale=(2, 0.1, 0.1), units="um")
    assert (widget.model.currentText(), widget.axes.text()) == ("denoise", "ZYX")
    widget.translate_button.click()
    assert widget.cancel_button.isEnabled()
    wait(widget)
    _, result, widths = viewer.layers
    assert (result.data == ponoms.load("denoise").translate(NOISY, axes="ZYX")).all()
    for made in (result, widths):
        assert (made.scale == given.scale).all() and made.units == given.units
    assert widget.layer.currentData() is given


def test_cancel_adds_nothing_and_an_error_is_shown(viewer, widget):
    viewer.add_image(np.tile(NOISY, (100, 1, 1)))
    widget.translate_button.click()
    wait(widget, until=lambda: widget.bar.value() > 0)
    widget.cancel_button.click()
    wait(widget)
    assert (len(viewer.layers), widget.status.text()) == (1, "Cancelled.")
    widget.axes.setText("YX")
    widget.translate_button.click()
    wait(widget)
    assert "does not fit the shape" in widget.status.text()


@pytest.mark.parametrize("method", ["denoise", "regression"])
def test_training_shows_its_plan_first_and_offers_its_model(viewer, widget, tmp_path, method):
    viewer.add_image(NOISY), viewer.add_image(CLEAN.astype(np.float32))
    widget.target.setCurrentIndex(0 if method == "denoise" else 2)
    widget.minutes.setValue(0.1)
    plans, widget.ask_for_folder = [], lambda: str(tmp_path / "run")
    widget.agrees_to = lambda plan: plans.append(plan) or True
    widget.train_button.click()
    wait(widget)
    assert method in plans[0]
    assert widget.model.currentText() == str(tmp_path / "run"), widget.status.text()
    widget.translate_button.click()
    wait(widget)
    assert np.square(viewer.layers[2].data - CLEAN).mean() < np.square(NOISY - CLEAN).mean() / 4
