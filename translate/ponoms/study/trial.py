"""Training one variant with one seed, saved after each epoch."""

import math
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.basics.devices import reseed
from ponoms.basics.progress import progress_bar
from ponoms.study.backbones import make_backbone
from ponoms.study.byol import Byol
from ponoms.study.config import StudyConfig, Variant
from ponoms.study.feeding import Feeder
from ponoms.weights.tensor_file import read_tensor_file, write_tensor_file

FORMAT, FORMAT_VERSION = "ponoms-study", 1
WARM_UP = 0.05

Epoch = dict[str, float]


def rate_factor(progress: float) -> float:
    """A short warm-up, then the BCN paper's tenths at epochs 75 and 85 of 90."""
    return min(progress / WARM_UP, 1) * 0.1 ** ((progress > 75 / 90) + (progress > 85 / 90))


def diverged(history: list[Epoch]) -> bool:
    return bool(history) and not all(map(math.isfinite, history[-1].values()))


class Trial:
    def __init__(self, config: StudyConfig, variant: Variant, seed: int, feeder: Feeder) -> None:
        self.config, self.variant, self.seed, self.feeder = config, variant, seed, feeder
        data = feeder.data
        reseed(torch.device("cpu"), seed)
        self.backbone, features = make_backbone(
            config.arch, variant, data.domain.channels, data.size
        )
        self.head: nn.Module = nn.Linear(features, data.classes)
        self.byol = Byol(self.backbone, features, variant.norm) if config.byol_epochs else None
        if self.byol is not None:  # frozen features come at any scale
            self.head = nn.Sequential(nn.BatchNorm1d(features, affine=False), self.head)
        self.networks = nn.ModuleDict({"body": self.byol or self.backbone, "head": self.head})
        self.networks.to(feeder.device)
        trained = [p for p in self.networks.parameters() if p.requires_grad]
        self.optimiser = self._optimiser(trained)
        self.history: list[Epoch] = []

    def run(self, path: Path) -> list[Epoch]:
        """Go on from the last finished epoch, if there is one."""
        if path.exists():
            tensors, facts, _ = read_tensor_file(path, FORMAT, FORMAT_VERSION)
            self._restore(tensors, facts)
        epochs = self.config.byol_epochs + self.config.epochs
        steps = self.feeder.steps(self.variant.batch_size)
        title = f"{self.variant}, seed {self.seed}"
        with progress_bar(epochs * steps, title, "step", initial=len(self.history) * steps) as bar:
            while len(self.history) < epochs and not diverged(self.history):
                began = time.perf_counter()
                record = self._train_epoch(len(self.history), bar)
                bar.set_postfix({name: f"{value:.3f}" for name, value in record.items()})
                self.history.append(record | {"seconds": time.perf_counter() - began})
                write_tensor_file(
                    path, FORMAT, FORMAT_VERSION, self._state(), {"history": self.history}
                )
        return self.history

    def _train_epoch(self, epoch: int, bar: Any) -> Epoch:
        config, steps = self.config, self.feeder.steps(self.variant.batch_size)
        pretraining = epoch < config.byol_epochs
        done, length = (
            (epoch, config.byol_epochs)
            if pretraining
            else (epoch - config.byol_epochs, config.epochs)
        )
        learns_features = pretraining or self.byol is None
        self.networks.train()
        self.backbone.train(learns_features)
        reseed(self.feeder.device, self.seed, epoch)
        sums = torch.zeros(2, device=self.feeder.device)
        batches = self.feeder.training(self.seed, epoch, self.variant.batch_size, pretraining)
        for step, (views, labels) in enumerate(batches, 1):
            progress = (done + step / steps) / length
            self.optimiser.param_groups[0]["lr"] = self.optimiser.defaults["lr"] * rate_factor(
                progress
            )
            if pretraining and self.byol is not None:
                self.byol.update_target(progress)
                loss = self.byol(*views)
            else:
                with torch.set_grad_enabled(learns_features):
                    features = self.backbone(views[0])
                scores = self.head(features)
                loss = functional.cross_entropy(scores, labels)
                sums[1] += (scores.argmax(1) == labels).float().mean()
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            sums[0] += loss.detach()
            bar.update()
        mean_loss, accuracy = (sums / steps).tolist()
        if pretraining:
            return {"byol_loss": mean_loss}
        return {"train_loss": mean_loss, "train_accuracy": accuracy, "accuracy": self._test()}

    @torch.no_grad()
    def _test(self) -> float:
        self.networks.eval()
        right = 0
        for (images,), labels in self.feeder.testing():
            right += int((self.head(self.backbone(images)).argmax(1) == labels).sum())
        return right / len(self.feeder.data.test)

    def _optimiser(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        if self.config.arch == "vit" or self.byol is not None:
            return torch.optim.AdamW(parameters, self.config.lr or 1e-3)
        return torch.optim.SGD(parameters, self.config.lr or 0.1, momentum=0.9, weight_decay=1e-4)

    def _state(self) -> dict[str, Tensor]:
        moments = self.optimiser.state_dict()["state"].items()
        flat = {f"optimiser.{i}.{key}": t for i, state in moments for key, t in state.items()}
        return self.networks.state_dict() | flat

    def _restore(self, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
        saved = self.optimiser.state_dict()
        for name in [name for name in tensors if name.startswith("optimiser.")]:
            _, index, key = name.split(".")
            saved["state"].setdefault(int(index), {})[key] = tensors.pop(name)
        self.optimiser.load_state_dict(saved)
        self.networks.load_state_dict(tensors)
        self.history = facts["history"]
