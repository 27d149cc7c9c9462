"""Small trials of the default path. Each yields findings, and raises where it cannot go on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import skimage.data
import torch

from ponoms.basics.devices import choose_device, describe, unusable_card
from ponoms.basics.errors import as_flag
from ponoms.data.batches import Batches
from ponoms.data.builtin import SAMPLE
from ponoms.inference.translator import Translator
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.networks import dino
from ponoms.networks.pretrained import WeightsUnavailable, hub_weights
from ponoms.planning.completion import model_spec
from ponoms.planning.plan import make_plan
from ponoms.settings.training import TrainConfig
from ponoms.training import launch
from ponoms.training.acceleration import SPEEDUPS, accelerated, choose_acceleration
from ponoms.training.learner import Learner
from ponoms.training.step import Acceleration, Step
from ponoms.training.stopwatch import seconds_per_call
from ponoms.training.world import joined_world

# CycleGAN, since it has a use for every acceleration.
TINY = {"data": SAMPLE, "method": "cyclegan", "size": 64, "width": 16, "blocks": 2, "steps": 2}
MOST_GREY_LEVELS_APART = 2


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    failed: bool = False


class Trials:
    def __init__(self, device: str, scratch: Path) -> None:
        self.config = TrainConfig.checked(TINY | {"device": device})
        self.folder = scratch / "run"

    def device(self) -> Iterator[Finding]:
        yield Finding("Device", describe(choose_device(self.config.device)))
        if self.config.device == "auto" and (problem := unusable_card()):
            yield Finding("GPU", f"{problem}, or use --device cpu", failed=True)

    def downloads(self) -> Iterator[Finding]:
        try:
            hub_weights(dino.REPOSITORY, None, dino.FILE_SETTING)
            yield Finding("DINOv2", "found")
        except WeightsUnavailable as error:
            self.config = self.config.changed(recipe="paper")
            yield Finding("DINOv2", f"{error.worded(as_flag)} The trials below use --recipe paper")

    def accelerations(self) -> Iterator[Finding]:
        with joined_world(self.config.device) as world:
            config = self.config.changed(compile=world.device.type == "cuda")
            config, data, _ = make_plan(config, world.device)
            frozen = FrozenNetworks.for_recipe(config, world.device)
            learner = Learner(config, model_spec(config, data), frozen, world)
            source, count = Batches(data, config.size, config.flips, 0, False), config.batch_size
            batches = [source.take(first, count) for first in (0, count)]
            wanted, plain_step = (
                choose_acceleration(config, world.device),
                Step(learner, Acceleration()),
            )
            with learner.undone():
                plain = seconds_per_call(lambda: plain_step(*batches[0]), world.device)
            with accelerated([learner], wanted, batches, check=True) as fast:
                ours = seconds_per_call(lambda: fast.steps[0](*batches[0]), world.device)
        for speedup in SPEEDUPS:
            state = "agrees with the plain step" if vars(wanted)[speedup.name] else "not used here"
            yield Finding(speedup.title, fast.faults.get(speedup, state), speedup in fast.faults)
        times = f"{ours * 1e3:.1f} ms against the plain {plain * 1e3:.1f} ms"
        yield Finding("A small step", f"{times}: {plain / ours:.1f}×")

    def twin_run(self) -> Iterator[Finding]:
        launch.start(self.config.changed(out=self.folder, twin=True))
        yield Finding("A twin run", f"2 steps of --recipe {self.config.recipe}")
        launch.resume(self.folder, {"steps": 4})
        model = Translator.open(self.folder / "ms", self.config.device)
        step = model.model.spec.step
        yield Finding("Resuming", f"reached step {step} of 4", failed=step != 4)
        image = skimage.data.astronaut()[::4, ::4]
        with torch.no_grad():
            source, target = model.model.domains()
            plain = model.model.generator()(torch.from_numpy(source.encode(image))[None])
        expected = target.decode(plain[0].numpy()).astype(int)
        apart = np.abs(expected - np.asarray(model.translate(image, own_size=True))).max()
        text = f"{apart} grey levels from the plain network on the CPU"
        yield Finding("Translating", text, failed=apart > MOST_GREY_LEVELS_APART)
