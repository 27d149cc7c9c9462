"""A denoiser on noisy images that have no references."""

import logging
from collections.abc import Iterator

import numpy as np

from ponoms.basics.errors import Phrase, PonomsError, Text
from ponoms.basics.progress import progress_bar
from ponoms.evaluation import summary
from ponoms.evaluation.examples import Example, Examples
from ponoms.evaluation.outputs import Outputs
from ponoms.evaluation.removal import TITLES, Removal
from ponoms.evaluation.tables import PrintedTable, as_csv
from ponoms.evaluation.test_sets import TestSet

log = logging.getLogger(__name__)

SHOWN = 3
STRUCTURE = "Structure is the part that follows the output's own edges and spots."


class NoiseCheck:
    """It answers as an `Assessment` does."""

    def __init__(self, test_set: TestSet, outputs: Outputs) -> None:
        self.test_set, self.outputs, self.removals = test_set, outputs, dict[int, Removal]()
        with progress_bar(len(test_set.split.a), "Checking", "image", leave=False) as bar:
            for row in range(len(test_set.split.a)):
                if case := test_set.case(row, outputs.source, outputs.target):
                    output, mask = next(outputs.of(case)).image, case.full_mask.astype(bool)
                    self.removals[row] = Removal.of(case.input, output, mask, outputs.target)
                bar.update()
        if not self.removals:
            raise PonomsError(f"No image of {test_set.name} can be checked.")
        self.overall = Removal.mean_of([*self.removals.values()])
        self._shares = np.array([x.structure_removed for x in self.removals.values()])
        self.shown = Examples(test_set, [*self.removals], {"Output": outputs})

    def values(self) -> dict[str, float]:
        return self.overall._asdict()

    def table(self) -> list[list[str]]:
        each = np.array([*self.removals.values()])
        columns = zip(TITLES.values(), self.overall, each.min(0), each.max(0), strict=True)
        rows = [[title, *map(summary.number, values)] for title, *values in columns]
        return [["check", "mean", "least", "most"], *rows]

    def notes(self) -> Iterator[Text]:
        yield summary.sample_note(len(self.removals), self.test_set.name, self.test_set.resize)
        yield Phrase(
            "There are no references, so the error is not known. If these images are clean, "
            "{degrade} scores the model on them.",
            degrade="noise=25",
        )
        yield STRUCTURE

    def warn(self) -> None:
        for doubt in self.overall.doubts():
            log.warning("%s", doubt)

    def per_image_csv(self) -> str:
        rows = ([self.test_set.split.a[row].label, *x] for row, x in self.removals.items())
        return as_csv(["image", *Removal._fields], rows)

    def examples(self) -> list[Example]:
        """Show the images from which most structure was removed."""
        return [*map(self._example, np.argsort(-self._shares)[:SHOWN])]

    def typical(self, count: int) -> list[Example]:
        return [*map(self._example, self.shown.typical(self._shares, count))]

    def printed_table(self, name: str) -> PrintedTable:
        head, *rows = ([cell[:1].upper() + cell[1:] for cell in row] for row in self.table())
        count = f"{len(self.removals)} images without references"
        return PrintedTable(head, rows, f"{name}: what was removed from {count}. {STRUCTURE}")

    def _example(self, index: int) -> Example:
        share = self._shares[index]
        return self.shown.example(index, f": {share:.0%} of what was removed is structure")
