"""Everything that a killed training run needs to go on, in one safetensors file."""

import math
from dataclasses import astuple, dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn


@dataclass
class Clock:
    step: int = 0
    seconds: float = 0
    best_loss: float = math.inf
    checks_since_best: int = 0

    def check(self, validation_loss: float) -> None:
        self.checks_since_best = 0 if validation_loss < self.best_loss else self.checks_since_best + 1
        self.best_loss = min(self.best_loss, validation_loss)


def save(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, clock: Clock) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
    tensors["clock"] = torch.tensor(astuple(clock), dtype=torch.float64)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    save_file({name: value.contiguous() for name, value in tensors.items()}, partial)
    partial.replace(path)


def restore(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> Clock:
    # Cloned, as the file is mapped, and Windows cannot replace a mapped file.
    tensors = {name: value.clone() for name, value in load_file(path).items()}
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    state = optimizer.state_dict()
    for key, value in tensors.items():
        if key.startswith("optimizer/"):
            _, index, name = key.split("/")
            state["state"].setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(state)
    step, seconds, best_loss, checks_since_best = tensors["clock"].tolist()
    return Clock(int(step), seconds, best_loss, int(checks_since_best))
