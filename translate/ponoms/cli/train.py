from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter
from pydantic import create_model

from ponoms.settings.training import SpeedSettings, TrainConfig, overlay, read_settings

TOPICS = {
    "Common": "out recipe twin minutes method direction size init",
    "Finding the data": "data a b val_a val_b joined names",
    "Reading the data": "crop flips normalise max_shift bands_a bands_b range_a range_b "
    "stack slices axes level labels ignore_label",
    "Length, seeds and saves": "steps epochs seeds seed save_every keep_every score tensorboard",
    "Generator": "shortcut generator encoder norm width blocks dropout",
    "Losses": "loss_weights critic critic_taps perceptual content dino_size dino_blocks",
    "Learning": "batch_size lr optimizer muon_discriminators discriminator_rate warm_up ema "
    "diff_augment head_rate copying_steps",
    "Device and speed": " ".join(["device", "workers", *SpeedSettings.model_fields]),
    "Weights without a download": "dino_weights resnet18_weights vgg_weights alexnet_weights "
    "inception_weights inception_v3_weights resnet50_weights",
}
GROUPS = {title: Group(title, sort_key=order) for order, title in enumerate(TOPICS)}


def _flag(name: str, group: Group) -> Any:
    field = TrainConfig.model_fields[name]
    return Annotated[field.annotation, Parameter(group=group)], field


# The run's settings again, only in the order and the groups of the help.
Flags: Any = create_model(
    "Flags",
    **{name: _flag(name, GROUPS[title]) for title in TOPICS for name in TOPICS[title].split()},
)


def train(
    data: Annotated[Path | None, Parameter(group=GROUPS["Common"])] = None,
    /,
    *,
    flags: Annotated[Flags | None, Parameter(name="*", show_default=False)] = None,
    config: Annotated[Path | None, Parameter(group=GROUPS["Common"])] = None,
) -> None:
    """Train on a folder of paired or unpaired images.

    To begin: ponoms train DATA --out runs/mine --recipe quick --twin

    Parameters
    ----------
    data
        The data folder, or `sample` for a built-in set.
    config
        A TOML file with any of these settings; flags override it.
    """
    given = flags.model_dump(exclude_unset=True, exclude_none=True) if flags else {}
    given |= {"data": data} if data else {}
    checked = TrainConfig.checked(overlay(read_settings(config) if config else {}, given))

    from ponoms.training.launch import start

    start(checked)
