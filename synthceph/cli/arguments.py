"""The command line's grammar."""

from argparse import ArgumentParser
from pathlib import Path

import synthceph

_TASKS = ("landmarks", "synthesis", "parts")


def parser() -> ArgumentParser:
    root = ArgumentParser("synthceph", description=synthceph.__doc__)
    root.add_argument("--version", action="version", version=synthceph.__version__)
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, output: str = "the folder to write in") -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("-o", "--output", type=Path, required=True, help=output)
        added.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        return added

    command("demo", "run both jobs on the built-in head")
    _synth(command("synth", "turn ZTE MRIs into synthetic CBCTs, segmentations and STL files"))
    _ceph(command("ceph", "place the landmarks on CBCTs or lateral radiographs, and measure them"))

    segment = command("segment", "segment a real CBCT or CT, and write its STL files")
    segment.add_argument("input", type=Path)
    _threshold(segment)

    register = command("register", "fit an MRI to a CBCT, from any start", "the .tfm file: fixed to moving points")
    register.add_argument("moving", type=Path)
    register.add_argument("fixed", type=Path)
    register.add_argument("--start", type=Path, metavar="TFM", help="a transform to try first")

    measure = command("measure", "measure landmarks from markups files", "the .csv file")
    measure.add_argument("markups", type=Path, nargs="+", help="one case's .mrk.json or .fcsv files")
    _patient(measure)

    compare = command("compare", "compare a syCBCT with a real CBCT", "the .csv file")
    compare.add_argument(
        "candidate", type=Path, help="a syCBCT, or a folder of patients, each with a sycbct and a cbct"
    )
    compare.add_argument("reference", type=Path, nargs="?", help="the CBCT, unless a folder of patients is given")
    compare.add_argument("--aligned", action="store_true", help="do not register the two first")

    _data(command("pack", "prepare data for training on another machine"))
    _train(command("train", "train or fine-tune a model", "the model folder"))

    evaluate = command("evaluate", "score the landmarks against labelled cases")
    evaluate.add_argument("cases", type=Path, help="a folder of images, each beside a .mrk.json of its name")
    evaluate.add_argument("--second", type=Path, metavar="FOLDER", help="second tracings of the cases, for the ICC")
    evaluate.add_argument("--model", type=Path, metavar="FOLDER")
    _pixel_size(evaluate)
    return root


def _synth(command: ArgumentParser) -> None:
    _inputs(command)
    where = command.add_mutually_exclusive_group()
    where.add_argument("--reference", type=Path, metavar="CBCT", help="register to this, and use its grid")
    where.add_argument("--standard-pose", action="store_true", help="stand the head upright")
    fit = command.add_mutually_exclusive_group()
    fit.add_argument("--start", type=Path, metavar="TFM", help="from reference to ZTE points: a start to refine")
    fit.add_argument("--transform", type=Path, metavar="TFM", help="likewise, but the finished fit")
    _threshold(command)
    command.add_argument("--model", metavar="FOLDER", help='a model folder, or "linear" for the classical mapping')
    command.add_argument("--force", action="store_true", help="accept a volume that does not look like a ZTE")


def _ceph(command: ArgumentParser) -> None:
    _inputs(command)
    _pixel_size(command)
    pose = command.add_mutually_exclusive_group()
    pose.add_argument("--keep-orientation", action="store_true", help="take the volume as it lies")
    pose.add_argument("--orientation", type=Path, metavar="FILE", help="a .tfm, or markups with the defining points")
    command.add_argument("--side", choices=("both", "left", "right"), default="both", help="the half to project")
    command.add_argument(
        "--projections", choices=("both", "cbct_lc", "mip_lc"), default="both", help="the films to read"
    )
    command.add_argument("--pixels-per-mm", type=float, default=5, metavar="N", help="of the films, up to 10")
    command.add_argument("--model", type=Path, metavar="FOLDER")
    _patient(command)


def _train(command: ArgumentParser) -> None:
    _data(command)
    command.add_argument("--from", dest="start", metavar="MODEL", help='a model folder to fine-tune, or "scratch"')
    command.add_argument("--preset", choices=("default", "paper", "paper-large"), default="default")
    ablations = ("combination", "encoder", "skip", "gaussian")
    command.add_argument("--without", choices=ablations, nargs="+", default=(), help="parts of the method to leave out")
    command.add_argument("--length", type=float, default=1, help="scales the number of steps")
    command.add_argument("--work", type=Path, metavar="FOLDER", help="for the pack and checkpoints (OUTPUT-work)")


def _inputs(command: ArgumentParser) -> None:
    command.add_argument("inputs", type=Path, nargs="*", metavar="INPUT", help="an image file or a DICOM folder")
    command.add_argument("--cases", type=Path, metavar="FOLDER", help="take every image and subfolder in this folder")
    command.add_argument("--dicom", action="store_true", help="write DICOM too")


def _data(command: ArgumentParser) -> None:
    command.add_argument("task", choices=_TASKS)
    command.add_argument("data", type=Path, help="a clinic's cases, the public data, or a pack")
    _pixel_size(command)


def _pixel_size(command: ArgumentParser) -> None:
    command.add_argument("--pixel-size", type=float, metavar="MM", help="of a radiograph")


def _threshold(command: ArgumentParser) -> None:
    command.add_argument("--threshold", type=float, default=300.0, metavar="HU", help="for bone (300)")


def _patient(command: ArgumentParser) -> None:
    command.add_argument("--age", type=float, metavar="YEARS", help="for the norms")
    command.add_argument("--sex", type=str.upper, choices=("F", "M"), default="", help="for the norms")
    command.add_argument("--norms", type=Path, metavar="CSV", help="a clinic's own norms")
