from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ponoms.study.config import StudyConfig


def study(
    data: Path,
    /,
    *,
    out: Path,
    flags: Annotated[StudyConfig | None, Parameter(name="*")] = None,
) -> None:
    """Compare norms, and PONO, in image classifiers.

    Parameters
    ----------
    data
        A folder with train/ and test/ or val/, each with a folder per class; or cifar10, cifar100
        or svhn.
    out
        The study's folder. The same command goes on with an interrupted study.
    """
    config = (flags or StudyConfig()).model_copy(update={"data": data})
    config.variants()  # refuses bad names before torch is imported

    from ponoms.study.studies import run_study

    run_study(config, out)
