import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Group, Parameter
from pydantic import create_model

from ponoms.settings.training import SpeedSettings, TrainConfig, overlay, read_settings

TOPICS = {
    "Common": "out a b method degrade recipe minutes twin direction size init device",
    "Finding the data": "data val_a val_b joined names",
    "Reading the data": "repeats crop flips normalise max_shift bands_a bands_b range_a range_b "
    "stack slices axes level labels ignore_label",
    "Length, seeds and saves": "steps epochs seeds seed save_every keep_every score tensorboard",
    "Generator": "shortcut generator denoise_first encoder norm width blocks dropout",
    "Losses": "loss_weights critic critic_taps perceptual content dino_size dino_blocks",
    "Learning": "batch_size lr optimizer muon_discriminators discriminator_rate warm_up ema "
    "diff_augment head_rate copying_steps",
    "Device and speed": " ".join(["workers", *SpeedSettings.model_fields]),
    "Weights without a download": "dino_weights resnet18_weights vgg_weights alexnet_weights "
    "inception_weights inception_v3_weights resnet50_weights",
}
COMMON = Group("Common", sort_key=0)


def _flags(show_all: bool) -> Any:
    """Define the run's settings again, only in the order and the groups of the help."""
    fields: dict[str, Any] = {}
    for order, (title, names) in enumerate(TOPICS.items()):
        group = Group(title, sort_key=order, show=show_all) if order else COMMON
        for name in names.split():
            field = TrainConfig.model_fields[name]
            flag = Parameter(group=group, help=" ".join(str(field.description).split()))
            fields[name] = Annotated[field.annotation, flag], field
    return Annotated[
        create_model("Flags", **fields) | None, Parameter(name="*", show_default=False)
    ]


def _command(show_all: bool) -> Callable[..., None]:
    flags_type: Any = _flags(show_all)

    def train(
        data: Annotated[Path | None, Parameter(group=COMMON)] = None,
        /,
        *,
        flags: flags_type = None,
        config: Annotated[Path | None, Parameter(group=COMMON)] = None,
        dry_run: Annotated[bool, Parameter(group=COMMON, negative=(), show_default=False)] = False,
        help_all: Annotated[bool, Parameter(group=COMMON, negative=(), show_default=False)] = False,
    ) -> None:
        """Train on a folder of paired or unpaired images.

        To begin: ponoms train DATA --out runs/mine

        Parameters
        ----------
        data
            The data folder, or `sample` for a built-in set.
        config
            A TOML file with any of these settings; flags override it.
        dry_run
            Print the plan and the expected time, and train nothing.
        help_all
            Show every flag.
        """
        if help_all:
            with_all_flags().help_print([])
            return
        given = flags.model_dump(exclude_unset=True, exclude_none=True) if flags else {}
        given |= {"data": data} if data else {}
        checked = TrainConfig.checked(overlay(read_settings(config) if config else {}, given))

        began = time.monotonic()  # importing torch counts toward --minutes

        from ponoms.training import launch

        if dry_run:
            print(launch.dry_run(checked))
        else:
            launch.start(checked, began)

    return train


def with_all_flags() -> App:
    command, parameter = _command(show_all=True), Parameter(negative_iterable=(), negative_none=())
    app = App(
        "ponoms train", default_parameter=parameter, help_format="plaintext", version_flags=()
    )
    app.default(command)
    return app


train = _command(show_all=False)
