"""One model in training: its method, optimisers and weight average."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch
from torch import Tensor

from ponoms.basics.devices import reseed
from ponoms.basics.errors import PonomsError
from ponoms.data.batches import Batch
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.table import METHODS
from ponoms.networks.averaging import move_towards
from ponoms.settings.training import TrainConfig
from ponoms.training.copying import learn_to_copy
from ponoms.training.optimisers import make_optimisers, rate_factor, set_rates
from ponoms.training.world import World
from ponoms.weights.model_file import Model, ModelSpec
from ponoms.weights.tensor_file import host_copies


def warm_up_factor(step: int, wait: int) -> float:
    """Give 0 for `wait` steps, and then rise to 1 over as many again."""
    return min(max((step + 1 - wait) / (wait + 1), 0.0), 1.0)


class Learner:
    """All state is tensors that exist from the start and change in place, so that a CUDA graph
    stays valid across a restore. The step number decides the rest: rate, random numbers, data."""

    def __init__(
        self,
        config: TrainConfig,
        spec: ModelSpec,
        frozen: FrozenNetworks,
        world: World,
        *,
        fused: bool = True,
    ) -> None:
        assert config.method is not None
        self.config, self.spec, self.world = config, spec, world
        self.method = METHODS[config.method](spec, config, frozen)
        self.method.initialise(config.seed)
        self.method.to(world.device)
        self.groups = self.method.groups()
        self.optimisers = {
            name: make_optimisers(config.optimizer, group, self.method.weight_decay, fused)
            for name, group in self.groups.items()
        }
        live = self.method.generators
        self.averaged = copy.deepcopy(live).requires_grad_(False) if config.ema else live
        self._average_rate = torch.ones((), device=world.device)
        fixed = {weight for weight in live.parameters() if not weight.requires_grad}
        self._averaged_pairs = [
            (average, current)
            for average, current in zip(
                (*self.averaged.parameters(), *self.averaged.buffers()),
                (*live.parameters(), *live.buffers()),
                strict=True,
            )
            if config.ema and current.is_floating_point() and current not in fixed
        ]

    @property
    def samples_per_step(self) -> int:
        return self.config.batch_size * self.method.batches_per_step

    def set_memory_format(self, channels_last: bool) -> None:
        """Lay out weights and their optimiser state alike, as fused optimisers need."""
        layout = torch.channels_last if channels_last else torch.contiguous_format
        optimisers = [each for group in self.optimisers.values() for each in group.values()]
        moments = [
            t for each in optimisers for state in each.state.values() for t in state.values()
        ]
        for tensor in (*self.method.parameters(), *self.averaged.parameters(), *moments):
            if tensor.ndim == 4:
                tensor.data = tensor.data.contiguous(memory_format=layout)

    def start_from(self, batches: Iterator[Batch]) -> None:
        if self.config.init:
            self.method.go_on_from(batches)
        else:
            self.method.start_from(batches)
        if self.config.copying_steps and not self.config.init:
            device, generators = self.world.device, self.method.generators
            reseed(device, self.config.seed, 0, 0)
            sides = ((batch[0].to(device), batch[1].to(device)) for batch in batches)
            learn_to_copy([*generators.values()], sides, self.spec, self.config)
            with torch.no_grad():  # a GPU's sums differ a little from one process to the next
                self.world.average([*generators.parameters()])
        self.averaged.load_state_dict(self.method.generators.state_dict())

    def begin_step(self, step: int, steps: int) -> None:
        """Set all that varies between steps, from outside any graph."""
        for name, group in self.groups.items():
            rate = self.config.lr * rate_factor(step, steps)
            if name == "generators":
                rate *= warm_up_factor(step, min(self.config.warm_up or 0, steps // 10))
            set_rates(self.optimisers[name], group, rate)
        self.method.begin_step(step, steps)
        # The average forgets quickly at first, or a short run would end near its random start.
        self._average_rate.fill_(1 - min(self.config.ema, step / (step + 10)))
        reseed(self.world.device, self.config.seed, step, self.world.rank)

    def update_average(self) -> None:
        if self._averaged_pairs:
            averages, currents = zip(*self._averaged_pairs, strict=True)
            move_towards(averages, currents, self._average_rate)

    def state_dict(self) -> dict[str, Tensor]:
        """Give the live tensors, not copies."""
        state = {f"method.{key}": value for key, value in self.method.state_dict().items()}
        if self.config.ema:
            state |= {f"averaged.{key}": value for key, value in self.averaged.state_dict().items()}
        names: dict[Tensor, str] = {
            parameter: name for name, parameter in self.method.named_parameters()
        }
        for optimisers in self.optimisers.values():
            for kind, optimiser in optimisers.items():
                for parameter, moments in optimiser.state.items():
                    state |= {f"{kind}.{names[parameter]}.{key}": t for key, t in moments.items()}
        return state

    @torch.no_grad()
    def load_state_dict(self, saved: dict[str, Tensor]) -> None:
        state = self.state_dict()
        if {k: t.shape for k, t in state.items()} != {k: t.shape for k, t in saved.items()}:
            raise PonomsError("The saved state does not fit config.toml; undo any edit to it.")
        for key, tensor in state.items():
            tensor.copy_(saved[key])

    def state_of_all_ranks(self) -> dict[str, Tensor]:
        """Gather the state. Buffers, such as the pool, are each rank's own."""
        state = self.state_dict()
        if self.world.size > 1:
            own = {f"method.{key}": t.cpu() for key, t in self.method.named_buffers()}
            for rank, buffers in enumerate(self.world.gather(own)[1:], 1):
                state |= {f"rank{rank}.{key}": tensor for key, tensor in buffers.items()}
        return state

    def snapshot(self) -> dict[str, Tensor]:
        return host_copies(self.state_dict())

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        self.load_state_dict(snapshot)
        self.method.frozen.forget()

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Undo the steps that are taken in here."""
        before = self.snapshot()
        try:
            yield
        except BaseException:
            with suppress(RuntimeError):  # a device that has failed would hide the cause
                self.restore(before)
            raise
        self.restore(before)

    def model(self, step: int) -> Model:
        return Model(self.spec.model_copy(update={"step": step}), self.averaged.state_dict())
