"""The dock widget. Work runs on a thread, and only signals come back to the window."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image, Labels, Layer
from napari.qt.threading import create_worker
from qtpy import QtWidgets as qt
from qtpy.QtCore import Qt, Signal

import ponoms
from ponoms.viewer import jobs

NO_TARGET = "none: the layer is noisy"


class PonomsWidget(qt.QWidget):
    advanced = Signal(float, int)

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer, self.is_cancelled, self.is_busy = napari_viewer, False, False
        self.layer, self.target, self.axes = qt.QComboBox(), qt.QComboBox(), qt.QLineEdit()
        self.model = qt.QComboBox(editable=True, toolTip="A shipped name, a run or a model file")
        self.model.addItems(jobs.model_names())
        self.minutes = qt.QDoubleSpinBox(minimum=0.1, maximum=1e4, value=2, decimals=1)
        self.translate_button = qt.QPushButton("Translate", clicked=self.translate)
        self.train_button = qt.QPushButton("Train…", clicked=self.plan)
        self.cancel_button = qt.QPushButton("Cancel", clicked=self.cancel, enabled=False)
        self.bar, self.status = qt.QProgressBar(maximum=1000), qt.QLabel(wordWrap=True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)  # it quotes the names of layers
        self._lay_out()
        self.advanced.connect(lambda done, total: self.bar.setValue(int(1000 * done / total)))
        self.layer.currentIndexChanged.connect(self._guess_axes)
        events = self.viewer.layers.events
        for event in (events.inserted, events.removed):
            event.connect(self._list_layers)
        self._list_layers()

    def translate(self) -> None:
        layer, model, axes = self.layer.currentData(), self.model.currentText(), self.axes.text()
        self._run(
            "Translating…", self._add, jobs.translated, layer, model, axes.upper(), self._tell
        )

    def plan(self) -> None:
        if not (out := self.ask_for_folder()):
            return
        layer, target = self.layer.currentData(), self.target.currentData()
        axes, minutes = self.axes.text().upper(), self.minutes.value()

        def planned() -> tuple[dict[str, Any], str]:
            config = jobs.training_config(layer, target, axes, minutes, Path(out))
            return config, str(ponoms.plan(config))

        self._run("Planning…", self._train, planned)

    def cancel(self) -> None:
        self.is_cancelled = True
        self.status.setText("Cancelling…")

    def ask_for_folder(self) -> str:
        return str(qt.QFileDialog.getSaveFileName(self, "Name the new run's folder", "my_run")[0])

    def agrees_to(self, plan: str) -> bool:
        dialog = qt.QDialog(self, windowTitle="Train like this?")
        text = qt.QPlainTextEdit(plan, readOnly=True, styleSheet="font-family: monospace")
        text.setLineWrapMode(qt.QPlainTextEdit.LineWrapMode.NoWrap)
        choice = qt.QDialogButtonBox.StandardButton
        buttons = qt.QDialogButtonBox(
            choice.Ok | choice.Cancel, accepted=dialog.accept, rejected=dialog.reject
        )
        layout = qt.QVBoxLayout(dialog)
        layout.addWidget(text)
        layout.addWidget(buttons)
        dialog.resize(1100, 520)
        return bool(dialog.exec())

    def _train(self, planned: tuple[dict[str, Any], str]) -> None:
        config, plan = planned
        if not self.is_cancelled and self.agrees_to(plan):
            self._run("Training…", self._offer, lambda: ponoms.train(config, progress=self._tell))

    def _offer(self, run: Path) -> None:
        self.model.addItem(str(run))
        self.model.setCurrentText(str(run))
        self.status.setText(f"Trained {run.name}. It is now the chosen model.")

    def _add(self, results: list[jobs.LayerData]) -> None:
        for data, attributes, _ in results:
            self.viewer.add_image(data, **attributes)

    def _run(
        self, status: str, then: Callable[[Any], None], work: Callable[..., Any], *arguments: Any
    ) -> None:
        def returned(result: Any) -> None:
            self._set_busy(False, "")
            then(result)

        def failed(error: Exception) -> None:
            self._set_busy(False, str(error))
            if not isinstance(error, ponoms.PonomsError):
                raise error

        self.is_cancelled = False
        self._set_busy(True, status)
        create_worker(work, *arguments, _connect={"returned": returned, "errored": failed})

    def _tell(self, done: float, total: int) -> bool:
        self.advanced.emit(done, total)
        return not self.is_cancelled

    def _set_busy(self, is_busy: bool, status: str) -> None:
        self.is_busy = is_busy
        self.status.setText(status)
        self.bar.reset()
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        for button in (self.translate_button, self.train_button):
            button.setEnabled(not self.is_busy and self.layer.count() > 0)
        self.cancel_button.setEnabled(self.is_busy)

    def _list_layers(self, event: object = None) -> None:
        layers = [x for x in self.viewer.layers if isinstance(x, Image | Labels)]
        axes, chosen = self.axes.text(), self.layer.currentData()
        _fill(self.layer, [x for x in layers if isinstance(x, Image)])
        _fill(self.target, [None, *layers])
        if chosen is not None and self.layer.currentData() is chosen:
            self.axes.setText(axes)
        self._enable_buttons()

    def _guess_axes(self) -> None:
        if (layer := self.layer.currentData()) is not None:
            self.axes.setText(jobs.usual_axes(layer))

    def _lay_out(self) -> None:
        form = qt.QFormLayout(self)
        for label, field in (("Layer", self.layer), ("Axes", self.axes), ("Model", self.model)):
            form.addRow(label, field)
        form.addRow(self.translate_button)
        form.addRow("Target", self.target)
        form.addRow("Minutes", self.minutes)
        for row in (self.train_button, self.bar, self.cancel_button, self.status):
            form.addRow(row)


def _fill(box: qt.QComboBox, layers: list[Layer | None]) -> None:
    """Keep the choice, if its layer is still there."""
    chosen = box.currentData()
    box.clear()
    for layer in layers:
        box.addItem(NO_TARGET if layer is None else layer.name, layer)
    box.setCurrentIndex(next((n for n, x in enumerate(layers) if x is chosen), 0))
