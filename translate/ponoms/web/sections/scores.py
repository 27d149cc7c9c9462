"""A pair's stored scores in one direction, beside those of doing nothing."""

from markupsafe import Markup

from ponoms.evaluation.summary import FLATTERED, number, sample_note
from ponoms.settings.metrics import DEFINITION, METRICS, flattered
from ponoms.web.markup import render
from ponoms.web.pairs import Pair
from ponoms.web.wording import SCORE_NAMES


def scores(pair: Pair, reverse: bool) -> Markup:
    stored = [found for twin in pair.twins if (found := twin.saved and twin.saved.scores(reverse))]
    alike = len({(s.data, s.resize, s.definition) for s in stored}) == 1
    names = [name for name in METRICS if all(name in s.scores for s in stored)]
    if len(stored) < len(pair.twins) or not alike:
        names = []
    elif any(METRICS[name].kind == "kernel" for name in names):  # which, unlike these, is unbiased
        names = [name for name in names if METRICS[name].kind != "frechet"]
    marks = {name: flattered(name, pair.spec.trained_against) for name in names}
    has_baseline = any(f"{name}_input" in stored[0].scores for name in names)
    rows = [
        {
            "name": SCORE_NAMES.get(name, METRICS[name].title) + " *" * marks[name],
            "metric": METRICS[name],
            "figures": [number(s.scores[name]) for s in stored]
            + [number(s.scores.get(f"{name}_input")) for s in stored[:has_baseline]],
        }
        for name in names
    ]
    notes = []
    if names:
        notes = [sample_note(stored[0].images, stored[0].data, stored[0].resize)]
        notes += ["They follow an older definition."] * (stored[0].definition != DEFINITION)
        notes += ["One seed gives no verdict on PONO-MS."] * (len(stored) > 1)
        notes += [FLATTERED] * any(marks.values())
    return Markup(render("scores", pair=pair, rows=rows, notes=notes, has_baseline=has_baseline))
