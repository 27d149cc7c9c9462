from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ponoms.settings.training import TrainConfig, overlay, read_settings


def train(
    data: Path | None = None,
    /,
    *,
    config: Path | None = None,
    flags: Annotated[TrainConfig | None, Parameter(name="*", show_default=False)] = None,
) -> None:
    """Train on a folder of paired or unpaired images.

    Parameters
    ----------
    data
        The data folder, or `sample` for a built-in set.
    config
        A TOML file with any of these settings; flags override it.
    """
    given = (flags.given() if flags else {}) | ({"data": data} if data else {})
    checked = TrainConfig.checked(overlay(read_settings(config) if config else {}, given))

    from ponoms.training.launch import start

    start(checked)
