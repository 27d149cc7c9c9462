"""Run by torchrun from test_acceleration.py: several runs in one pair of processes."""

import sys
from pathlib import Path

import torch

import ponoms
from ponoms.basics.progress import show_messages
from ponoms.training import launch
from ponoms.training.live_run import LiveRun

data, folder = map(Path, sys.argv[1:])
torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
tiny = {"data": data, "recipe": "paper", "size": 32, "width": 4, "blocks": 1, "device": "cpu"}
save = LiveRun.save


def save_and_tell(twin, *arguments):
    save(twin, *arguments)
    torch.save(twin.learner.method.state_dict(), folder / f"weights-{rank}.pt")


ponoms.train(tiny | {"out": folder / "one-step", "steps": 1, "batch_size": 2, "lr": 1e-9})

# Up to half of the longer run, both lengths have the same rate. The pool is full after two steps.
cycle = tiny | {"method": "cyclegan", "batch_size": 25, "size": 16}
ponoms.train(cycle | {"out": folder / "whole", "steps": 4})
ponoms.train(cycle | {"out": folder / "resumed", "steps": 2})
launch.resume(folder / "resumed", {"steps": 4})

show_messages()
LiveRun.save = save_and_tell
ponoms.train(tiny | {"out": folder / "several", "steps": 5})
torch.distributed.destroy_process_group()
