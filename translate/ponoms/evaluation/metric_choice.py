"""Which metrics apply to a test set and can be had, and the networks behind them."""

from dataclasses import dataclass

import torch
from torch import nn

from ponoms.basics.errors import Phrase, PonomsError, Text
from ponoms.evaluation.features import NETWORKS
from ponoms.evaluation.protocol import PROTOCOL_METRICS
from ponoms.evaluation.scores import FEWEST_FOR_SETS, SET_KINDS
from ponoms.evaluation.test_sets import TestSet
from ponoms.networks.pretrained import WeightsUnavailable
from ponoms.settings.metrics import METRICS, WeightFiles


@dataclass(frozen=True)
class ChosenMetrics:
    names: list[str]
    networks: dict[str, nn.Module]
    unavailable: dict[str, PonomsError]  # with the cause


def choose_metrics(
    test_set: TestSet,
    asked: list[str] | None,
    styled: bool,
    files: WeightFiles,
    device: torch.device,
) -> ChosenMetrics:
    """One that was asked for by name and cannot be given is an error."""
    chosen = ChosenMetrics([], {}, {})
    missing: dict[str, PonomsError] = {}
    # Their outputs need not look real.
    by_pixels = test_set.spec.method in ("regression", "denoise")
    usual = [name for name, x in METRICS.items() if x.is_usual and not (by_pixels and x.network)]
    for name in asked or (PROTOCOL_METRICS if test_set.protocol else usual):
        if obstacle := _obstacle(name, test_set, styled, by_name=asked is not None):
            if asked:
                raise PonomsError(Phrase("{metrics} {}.", obstacle, metrics=name))
            continue
        network = METRICS[name].network
        if network and network not in chosen.networks and network not in missing:
            try:
                chosen.networks[network] = NETWORKS[network](files).to(device).eval()
            except WeightsUnavailable as error:
                if asked:
                    raise PonomsError(
                        Phrase("{} is unavailable. {}", name, error.cause), error.remedy
                    ) from error
                missing[network] = error
        if network in missing:
            chosen.unavailable[name] = missing[network]
        else:
            chosen.names.append(name)
    return chosen


def _obstacle(name: str, test_set: TestSet, styled: bool, by_name: bool) -> Text | None:
    kind, split = METRICS[name].kind, test_set.split
    if kind == "target" and not test_set.paired:
        if split.names_match(affixes=True):
            return Phrase(
                "needs pairs; if files of the same name do show the same scene, add {paired}",
                paired=True,
            )
        return "needs pairs: joined images, or files with matching names"
    if test_set.protocol and (METRICS[name].network or kind != "target"):
        return Phrase("is no part of {protocol}")
    if METRICS[name].needs_labels and not test_set.has_labels:
        return "needs targets that are label maps"
    if kind == "input" and test_set.paired and not by_name:
        return "is for unpaired data"
    if kind == "diversity" and not styled:
        return "needs a model with styles: munit or drit"
    if kind in SET_KINDS and min(len(split.a), len(split.b)) < FEWEST_FOR_SETS:
        return f"needs at least {FEWEST_FOR_SETS} images on each side"
    return None
