"""Trains and scores the short comparisons. Name parts to run only those. Their files stay in `training/`."""

import shutil
import sys

import numpy as np

from benchmarks import heading, landmarks, row, synthesis
from support import DATA, ROOT
from synthceph.ceph.evaluation import misses, summary
from synthceph.ceph.radiographs import read_radiographs
from synthceph.learning.model_files import read_card
from synthceph.learning.pack import HELD_OUT, Pack
from synthceph.progress import silent
from synthceph.training_runs import train_model, write_pack

WORK = ROOT / "training"
LEFT_OUT_DEVICE = "Smart3D"


def public_pack(task):
    if not (pack := Pack(WORK / task / "pack")).is_whole:
        write_pack(task, DATA.root, pack, silent)
    return pack


def copy_of(pack, name, *left_out):
    if not (copy := Pack(WORK / name)).is_whole:
        shutil.copytree(pack.folder, copy.folder, ignore=shutil.ignore_patterns(*left_out))
    return copy


def trained(task, pack, name, **options):
    if not (WORK / name).exists():
        train_model(task, pack.folder, WORK / name, **options)
    print(f"{name}: {read_card(WORK / name, task).training['minutes']} minutes of training")
    return WORK / name


def scored(title, model, films):
    heading(title, *landmarks.COLUMNS)
    row(model.name, *summary(misses(landmarks.traced_films(films, model)[0], landmarks.LABELLED)).values())


def left_out_films():
    return [film for film in read_radiographs(DATA.cephalograms) if film.device == LEFT_OUT_DEVICE]


def short_run(name, *without):
    pack = copy_of(
        public_pack("landmarks"), "pack-without-device", *(f"{film.path.stem}.*" for film in left_out_films())
    )
    return trained("landmarks", pack, name, without=frozenset(without), length=0.2)


def device():
    scored(f"All films of {LEFT_OUT_DEVICE}", short_run("without-device", "combination"), left_out_films())


def paper_landmarks():
    model = trained("landmarks", public_pack("landmarks"), "paper-landmarks", preset="paper")
    scored("Valid radiographs", model, [film for film in read_radiographs(DATA.cephalograms) if film.split == "valid"])


def combination():
    landmarks.volumes(short_run("without-device", "combination"))
    landmarks.volumes(short_run("with-combination"))


def paper_synthesis():
    """The two lengths take about the same time on a CPU."""
    whole = public_pack("synthesis")
    pack = copy_of(whole, "pack-with-a-small-check", HELD_OUT)
    if not pack.cases(HELD_OUT):
        block = {
            name: value[np.s_[60:100, 20:60, 60:100] if value.ndim == 3 else ...].numpy()
            for name, value in whole.cases(HELD_OUT)[0].items()
        }
        pack.add(HELD_OUT, "block", **block)
    paper = trained("synthesis", pack, "paper-synthesis", preset="paper", length=0.005)
    synthesis.models([paper, trained("synthesis", pack, "short-synthesis", length=0.075)])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (device, paper_landmarks, combination, paper_synthesis)}
    for name in sys.argv[1:] or parts:
        parts[name]()
