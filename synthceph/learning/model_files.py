"""A model is a folder: `weights.safetensors` and a `card.json` that describes them. Nothing is unpickled."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from synthceph.errors import SynthCephError
from synthceph.learning.layers import channels_last, fold_norms

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parents[1] / "models"
Builders = Mapping[str, Callable[..., nn.Module]]
_ready: dict[str, tuple[Path, "Card", nn.Module]] = {}


@dataclass(frozen=True)
class Card:
    task: str
    name: str
    network: str  # Which of the task's network classes.
    architecture: dict[str, Any]  # Its arguments.
    preprocessing: dict[str, Any]
    training: dict[str, Any]
    figures: dict[str, Any] = field(default_factory=dict)
    sha256: str = ""

    @property
    def identity(self) -> str:
        return f"{self.name} ({self.sha256[:8]})"

    def write(self, folder: Path) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION} | asdict(self), indent=2, ensure_ascii=False)
        (folder / "card.json").write_text(text + "\n", encoding="utf-8")


def save_model(folder: Path, network: nn.Module, card: Card) -> None:
    """Kernels are stored in half precision, which halves the file. The norms' statistics need their full range."""
    tensors = {name: value.half() if value.ndim > 1 else value for name, value in network.state_dict().items()}
    weights = safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.safetensors").write_bytes(weights)
    replace(card, sha256=hashlib.sha256(weights).hexdigest()).write(folder)


def load_model(folder: Path, task: str, networks: Builders) -> tuple[Any, Card]:
    card = read_card(folder, task)
    with _whole(folder):
        weights = (folder / "weights.safetensors").read_bytes()
        if hashlib.sha256(weights).hexdigest() != card.sha256:
            raise SynthCephError(f"The model in {folder} is damaged: its weights do not match their checksum.")
        network = networks[card.network](**card.architecture)
        network.load_state_dict(safetensors.torch.load(weights))
    return network.eval(), card


def ready_model(folder: Path | str | None, task: str, networks: Builders) -> tuple[Any, Card]:
    """The model in `folder`, or else the shipped one, tuned for inference. It stays loaded for the next run."""
    folder = Path(folder or SHIPPED / task)
    card = read_card(folder, task)
    if task not in _ready or _ready[task][:2] != (folder, card):
        _ready[task] = folder, card, channels_last(fold_norms(load_model(folder, task, networks)[0]))
    return _ready[task][2], card


def read_card(folder: Path, task: str) -> Card:
    with _whole(folder):
        fields = json.loads((folder / "card.json").read_bytes())
        if fields.pop("format_version") > FORMAT_VERSION:
            raise SynthCephError(f"The model in {folder} needs a newer SynthCeph.")
        card = Card(**fields)
        if card.task != task:
            raise SynthCephError(f"The model in {folder} is for {card.task}, not for {task}.")
    return card


@contextmanager
def _whole(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        raise SynthCephError(f"{folder} is not a whole model folder: {error}") from error
