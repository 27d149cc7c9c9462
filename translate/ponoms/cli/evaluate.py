import logging
from json import dumps
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically
from ponoms.basics.text_table import text_table
from ponoms.cli.flags import Side, WeightFlags
from ponoms.evaluation.summary import (
    FLATTERED,
    label,
    number,
    picked_note,
    sample_note,
    sample_warnings,
)
from ponoms.settings.choices import Direction
from ponoms.settings.metrics import WeightFiles, flattered, metric_names


def evaluate(
    model: str,
    data: Path,
    /,
    *,
    metrics: str | None = None,
    json: Path | None = None,
    resize: Side = None,
    reverse: bool = False,
    direction: Direction | None = None,
    a: Path | None = None,
    b: Path | None = None,
    device: str = "auto",
    weights: WeightFlags = None,
) -> None:
    """Score a model on a data set's val or test split.

    Parameters
    ----------
    model
        A run folder, a model file, a shipped name, a Hub repository or a .pth generator.
    data
        The data folder.
    metrics
        Such as l1,psnr,ssim,lpips,fid (default: all that apply and can be had).
    json
        Also write the scores to this file.
    resize
        Score with the shorter side at this many pixels (default: each image's own size).
    reverse
        Score the other direction.
    direction
        Which side of DATA is the model's input (default: as in training).
    a
        The folder of side A in DATA, if its name is not a usual one or the run's.
    b
        The folder of side B in DATA.
    device
        auto, cpu, mps, cuda or cuda:N.
    """
    asked = metric_names(metrics)

    from ponoms.basics.devices import choose_device
    from ponoms.data.layouts import NamedSides
    from ponoms.evaluation.scoring import Scorer
    from ponoms.evaluation.test_sets import find_test_set
    from ponoms.inference.network import Network
    from ponoms.runs.models import choose_model

    saved = choose_model(model)
    network, spec = Network(saved.model, reverse, choose_device(device)), saved.model.spec
    makers = [saved.run] if saved.run else []
    if (a is None) != (b is None):
        raise PonomsError("--a and --b go together.")
    directed = spec.model_copy(update={"direction": direction or spec.direction})
    test_set = find_test_set(
        data, directed, reverse, resize, makers, NamedSides(a, b) if a and b else None
    )
    scorer = Scorer(test_set, asked, spec.styled, weights or WeightFiles(), network.device)
    scores = scorer.score(network)
    values = scores.values()

    marks = {name: flattered(name, spec.trained_against) for name in values}
    rows = [(label(name, marks[name]), number(value)) for name, value in values.items()]
    rows += [(name, f"unavailable. {why}") for name, why in scorer.metrics.unavailable.items()]
    print(sample_note(len(scores.rows), test_set.name, resize))
    print(text_table(rows))
    if any(marks.values()):
        print(FLATTERED)
    if spec.picked:
        print(picked_note(spec.step, spec.picked.score))
    for warning in sample_warnings(len(scores.rows), scores.names):
        logging.getLogger(__name__).warning("%s", warning)
    if json is not None:
        picked = {"picked": 1} if spec.picked else {}
        write_atomically(json, dumps(values | picked, indent=2) + "\n")
