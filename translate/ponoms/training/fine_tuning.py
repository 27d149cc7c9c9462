"""Loading a trained model's weights into a new run: --init."""

import torch
from torch import Tensor, nn

from ponoms.data.domain import Domain
from ponoms.methods.adversarial import AdversarialMethod
from ponoms.methods.base import Method
from ponoms.networks.rebanding import band_mixer, load_with_other_bands
from ponoms.runs.models import SavedModel
from ponoms.runs.starting_model import run_with_discriminators
from ponoms.weights.model_file import ModelSpec
from ponoms.weights.tensor_file import under


@torch.no_grad()
def load_start(method: Method, spec: ModelSpec, start: SavedModel, fingerprint: str) -> None:
    """`fingerprint` is that of the new run's training images."""
    for way, generator in method.generators.items():
        reverse = way == "b_to_a"
        # A generator that adds to its input begins as the identity: a better way back than a
        # copy of the way there.
        if start.model.spec.two_way or not (reverse and spec.architecture.adds_input):
            back = reverse and start.model.spec.two_way
            old, new = start.model.domains(back)[1], spec.a if reverse else spec.b
            last = _output_mixer(start.model.spec, old, spec, new)
            load_with_other_bands(
                generator, generator.to_start_from(start.model.of_way(back)), last
            )
    run = run_with_discriminators(start, spec.method, spec.a, spec.b)
    if run is not None and (state := run.state()) is not None:
        for name, network in method.judging_networks().items():
            _load_if_it_fits(network, under(f"method.{name}.", state.tensors))
        # On the same images, change stays within the limit that it has settled at.
        if isinstance(method, AdversarialMethod) and state.progress.data_fingerprint == fingerprint:
            _load_if_it_fits(method.change_limits, under("method.change_limits.", state.tensors))


def _output_mixer(before: ModelSpec, old: Domain, after: ModelSpec, new: Domain) -> Tensor:
    """Give new × old channels. Images and errors carry over; classes start afresh."""
    mixer = torch.zeros(after.predicted_channels(new), before.predicted_channels(old))
    if "classes" not in (before.predicts, after.predicts):
        bands = band_mixer(old.channels, new.channels)
        mixer += torch.block_diag(bands, bands)[: mixer.shape[0], : mixer.shape[1]]
    return mixer


def _load_if_it_fits(network: nn.Module, tensors: dict[str, Tensor]) -> None:
    if {k: t.shape for k, t in network.state_dict().items()} == {
        k: t.shape for k, t in tensors.items()
    }:
        network.load_state_dict(tensors)
