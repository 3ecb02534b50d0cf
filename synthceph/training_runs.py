"""From a folder of data to a model folder. With a prepared pack, this needs only torch, numpy and safetensors."""

import time
from importlib import import_module
from pathlib import Path

from synthceph.errors import SynthCephError
from synthceph.folders import digest, fingerprint, staged
from synthceph.learning.model_files import SHIPPED, save_model
from synthceph.learning.pack import Pack
from synthceph.learning.recipe import Recipe
from synthceph.learning.training import rank
from synthceph.progress import Progress, silent

_TASKS = {
    "landmarks": ("ceph.packing", "ceph.training"),
    "synthesis": ("synthesis.packing", "synthesis.training"),
    "parts": ("synthesis.parts_packing", "synthesis.parts_training"),
}


def write_pack(task: str, data: Path, pack: Pack, progress: Progress, pixel_size: float | None = None) -> None:
    """`data` is the public data folder, or a clinic's own cases."""
    from synthceph.public_data import PublicData

    packing = import_module(f"synthceph.{_TASKS[task][0]}")
    with staged(pack.folder) as folder:
        if PublicData(data).exists():
            packing.pack_public(PublicData(data), Pack(folder), progress)
        elif task == "parts":
            raise SynthCephError("The parts model is trained on the public data alone.")
        else:
            packing.pack_clinic(data, Pack(folder), progress, *([pixel_size] if task == "landmarks" else []))


def train_model(
    task: str,
    data: Path,
    output: Path,
    *,
    work: Path | None = None,
    start: Path | str | None = None,
    preset: str = "default",
    without: frozenset[str] = frozenset(),
    length: float = 1.0,
    pixel_size: float | None = None,
    progress: Progress = silent,
) -> None:
    """A clinic's cases fine-tune the shipped model, unless `start` is another model or "scratch".

    The pack and the checkpoints stay in `work`, under names that change with the data and the settings. The same call
    therefore resumes, and any other starts afresh.
    """
    if not data.is_dir():
        raise SynthCephError(f"{data} is not a folder.")
    work = work or output.with_name(f"{output.name}-work")
    pack = Pack(data)
    if not pack.is_whole:
        pack = Pack(work / f"pack-{digest(task, fingerprint(data), pixel_size)}")
        if rank() == 0 and not pack.is_whole:
            write_pack(task, data, pack, progress, pixel_size)
        while not pack.is_whole:
            time.sleep(0.5)
    if pack.about["task"] != task:
        raise SynthCephError(f"The pack in {data} is for {pack.about['task']}, not for {task}.")

    if start is None and preset == "default" and not pack.about["public"]:
        start = SHIPPED / task
    model = None if start in (None, "scratch") else Path(str(start))
    if model and preset != "default":
        raise SynthCephError("The paper's presets are trained from scratch.")
    settings = digest(fingerprint(pack.folder), fingerprint(model), preset, sorted(without), length)
    recipe = Recipe(pack, work / f"checkpoints-{settings}", output.name, model, length, preset, without)
    network, card = getattr(import_module(f"synthceph.{_TASKS[task][1]}"), f"train_{task}")(recipe, progress)
    if rank() == 0:
        with staged(output) as folder:
            save_model(folder, network, card)
