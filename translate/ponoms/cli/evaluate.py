from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ponoms.basics.errors import PonomsError, as_flag, worded
from ponoms.basics.files import write_atomically
from ponoms.basics.text_table import text_table
from ponoms.cli.flags import require_suffix
from ponoms.settings.scoring import EvaluationSettings


def evaluate(
    model: str,
    data: Path | None = None,
    /,
    *,
    json: Path | None = None,
    per_image: Path | None = None,
    figure: Path | None = None,
    settings: Annotated[EvaluationSettings | None, Parameter(name="*")] = None,
) -> None:
    """Score a model on held-out images, beside doing nothing.

    Parameters
    ----------
    model
        A run folder, a model file, a shipped name, a Hub repository or a .pth generator. With
        --outputs it can be left out.
    data
        The data folder.
    json
        Also write the scores to this file.
    per_image
        Write each image's scores to this CSV file.
    figure
        Draw the worst and the typical images, with maps of their errors, to this PNG or PDF.
    """
    settings = settings or EvaluationSettings()
    require_suffix("--figure", figure, ".png", ".pdf")
    require_suffix("--per-image", per_image, ".csv")
    if data is None and settings.outputs is None:
        raise PonomsError("Name a MODEL and its DATA, or DATA and --outputs DIR.")

    from ponoms.evaluation.assessment import assess
    from ponoms.evaluation.figure import write_figure
    from ponoms.runs.models import choose_model

    result = assess(choose_model(model) if data else None, data or Path(model), settings)
    sample, *notes = (worded(note, as_flag) for note in result.notes())
    print(sample, text_table(result.table()), *notes, sep="\n")
    result.warn()
    if json is not None:
        write_atomically(json, dumps(result.values(), indent=2) + "\n")
    if per_image is not None:
        write_atomically(per_image, result.per_image_csv())
    if figure is not None:
        result.test_set.require_not_among_data(figure)
        write_figure(figure, result.examples(), captions=True)
        print(f"Wrote {figure}. {result.shown.caption}")
