from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ponoms.runs.claims import STUDY_FILE
from ponoms.settings.training import SpeedSettings


def resume(
    run: Path,
    /,
    *,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    data: Path | None = None,
    device: str | None = None,
    save_every: int | None = None,
    keep_every: int | None = None,
    flags: Annotated[SpeedSettings | None, Parameter(name="*", show_default=False)] = None,
) -> None:
    """Go on with an interrupted run or study, or extend a finished run.

    Parameters
    ----------
    run
        The run folder.
    steps
        The new whole length in steps.
    epochs
        The new whole length in passes over the data.
    minutes
        The new whole length in minutes.
    data
        The data folder, if it has moved.
    device
        auto, cpu, mps, cuda or cuda:N, if the run's own is not to be used.
    save_every
        Steps between saves and previews.
    keep_every
        Keep the model of every Nth step.
    """
    changes = {
        "steps": steps,
        "epochs": epochs,
        "minutes": minutes,
        "data": data,
        "device": device,
        "save_every": save_every,
        "keep_every": keep_every,
    }
    given = {name: value for name, value in changes.items() if value is not None}
    given |= flags.model_dump(exclude_unset=True) if flags else {}
    if (run / STUDY_FILE).exists():
        from ponoms.study.studies import resume_study

        resume_study(run, given)
    else:
        from ponoms.training import launch

        launch.resume(run, given)
