import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from torch import nn

import synthceph
from support import JAWS, ROOT, head, mean_miss, placed_at, pose
from synthceph.ceph.landmarks import LEARNED
from synthceph.ceph.pictures import picture
from synthceph.ceph.tracing import positions
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.markups import write_markups
from synthceph.learning.lessons import Lesson
from synthceph.learning.muon import Muon, orthogonalised
from synthceph.learning.pack import Pack
from synthceph.learning.training import Schedule, train
from synthceph.synthesis import training
from synthceph.synthesis.paper_network import PaperNet
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.simulator import Scanner

UNFAMILIAR = Scanner(bone_signal=0.62, marrow_hu=20, dense_hu=900, haze=0.1)
A_LINE = Lesson(lambda rng: [torch.randn(8, 1)], lambda network, inputs: (network(inputs) - 3 * inputs).square().mean())


def line():
    torch.manual_seed(0)
    return nn.Linear(1, 1)


def die(stage, fraction):
    raise KeyboardInterrupt


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    schedule, whole, resumed = Schedule(120, 0.05), line(), line()
    train(whole, A_LINE, schedule, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(line(), A_LINE, schedule, tmp_path / "killed", die)
    train(resumed, A_LINE, schedule, tmp_path / "killed")
    assert resumed.weight == whole.weight and whole.weight.item() > 2


def test_helpers_draw_the_same_batches_in_the_same_order():
    lesson = Lesson(lambda rng: [torch.randn(3) + rng.random()], A_LINE.loss)
    seeds, cpu = [(0, step) for step in range(7)], torch.device("cpu")
    alone, helped = (torch.cat([part for (part,) in lesson.batches(seeds, cpu, helpers)]) for helpers in (0, 2))
    assert torch.equal(alone, helped) and len(alone.unique()) == 21


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_muon_evens_out_a_lopsided_step(shape):
    torch.manual_seed(0)
    lopsided = torch.randn(shape) * torch.logspace(0, -1, shape[0])[:, None] * torch.logspace(0, -1, shape[1])
    strengths = torch.linalg.svdvals(orthogonalised(lopsided))
    assert strengths.min() > 0.6 and strengths.max() < 1.3


def test_muon_learns_kernels_and_biases_and_resumes_to_the_same_weights(tmp_path):
    def fresh():
        torch.manual_seed(0)
        return nn.Conv2d(16, 16, 3, padding=1)

    def miss(network, inputs):
        return (network(inputs) - inputs - 0.3).square().mean()

    copying, unseen = Lesson(lambda rng: [torch.randn(4, 16, 6, 6)], miss), torch.randn(4, 16, 6, 6)
    schedule, whole, resumed = Schedule(120, 0.03, optimizer=Muon), fresh(), fresh()
    train(whole, copying, schedule, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(fresh(), copying, schedule, tmp_path / "killed", die)
    train(resumed, copying, schedule, tmp_path / "killed")
    assert torch.equal(resumed.weight, whole.weight) and miss(whole, unseen) < 0.1 * miss(fresh(), unseen)


def test_the_papers_schedule_decays_in_steps_and_stops_early(tmp_path):
    schedule, stages = Schedule(10_000, 2.5e-4, decay=(0.8, 200), patience=5), []
    assert [schedule.rate(step) for step in (199, 200, 400)] == pytest.approx([2.5e-4, 2e-4, 1.6e-4])
    train(
        line(),
        A_LINE,
        schedule,
        tmp_path / "run",
        lambda stage, _: stages.append(stage),
        Lesson(lambda rng: [], lambda network: torch.tensor(1.0)),
    )
    assert stages[-1].startswith("Step 1200 ")


def test_the_papers_network_has_about_ten_million_parameters_and_its_ablations_differ():
    sizes = [
        sum(map(torch.numel, PaperNet(**options).parameters()))
        for options in ({}, {"last_skip": True}, {"encoder": False})
    ]
    assert 9e6 < sizes[0] < sizes[1] < 11.5e6 and sizes[2] < sizes[0]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Three misaligned pairs with an unfamiliar contrast, of which one shows two different people."""
    folder = tmp_path_factory.mktemp("pairs")
    for name, size in {"a": 1.0, "b": 0.94, "c": 1.05}.items():
        ct = head(JAWS * 1.1, 0.9, np.diag([size, size, size, 1]))
        (folder / name).mkdir()
        zte = placed_at(simulated_scan(ct, UNFAMILIAR), pose((12, -5, 8), (20, 10, -60)))
        sitk.WriteImage(zte, folder / name / "zte.nrrd")
        sitk.WriteImage(
            placed_at(ct, np.diag([1.15, 0.88, 1.1, 1])) if name == "c" else ct, folder / name / "cbct.nrrd"
        )
    return folder


def test_fine_tuning_on_two_ranks_improves_on_the_shipped_model(cli, pairs, tmp_path):
    assert cli("pack", "synthesis", pairs, "-o", tmp_path / "pack") == (0, "")
    assert "Pair 3 was left out" in Pack(tmp_path / "pack").about["data"][1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    arguments = ["train", "synthesis", tmp_path / "pack", "-o", tmp_path / "clinic", "--length", "0.008"]
    subprocess.run([*launch, "-m", "synthceph", *arguments], cwd=ROOT, check=True)
    card = json.loads((tmp_path / "clinic" / "card.json").read_text())
    assert card["figures"]["held_out"]["mae_hu"] < 0.9 * card["figures"]["held_out_before"]["mae_hu"]
    result = synthceph.synthesize(pairs / "b" / "zte.nrrd", model=tmp_path / "clinic")
    assert result.facts["model"].startswith("clinic") and not result.facts["trained_on_simulated_zte"]


def test_the_papers_synthesis_preset_trains_and_runs(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(training._PAPER_PATCHES, "paper", ((16, 64, 64), 3))  # Its 32 take most of a minute.
    small = head(np.array([[-12, -12, -95], [12, 12, -83]]), 0.9)
    hu, signal = sitk.GetArrayFromImage(small), sitk.GetArrayFromImage(simulated_scan(small)) / 700
    case = {
        "hu": hu,
        "spacing_mm": np.array(0.9),
        "weight": np.array(1.0),
        "centres": np.array([[7, 13, 13]], np.int16),
    }
    pack = Pack(tmp_path / "pack")
    pack.add("heads", "a", **case)
    pack.add("held_out", "a", **case, zte=signal, scored=hu > -500)
    pack.close("synthesis", public=True, data=[])
    arguments = ("--preset", "paper", "--without", "skip", "gaussian", "--length", 1e-4)
    assert cli("train", "synthesis", pack.folder, "-o", tmp_path / "paper", *arguments) == (0, "")
    card = json.loads((tmp_path / "paper" / "card.json").read_text())
    assert (
        card["architecture"]["last_skip"]
        and not card["preprocessing"]["gaussian"]
        and card["figures"]["held_out"]["mae_hu"] > 0
    )


@pytest.fixture(scope="module")
def labelled(tmp_path_factory, traced):
    """Radiographs and a volume from a clinic that puts porion 4 mm higher than the model does."""
    folder = tmp_path_factory.mktemp("labelled")
    points = positions(traced.landmarks)
    points["Po"] = points["Po"] + [0, 0, 4]
    on_film = {name: moved(at, Grid.of(traced.cbct_lc).lps_to_index) * [0.2, 0.2, 0] for name, at in points.items()}
    for name, margin in (("a", 0), ("b", 25), ("c", 50)):
        picture(traced.cbct_lc).crop((margin, 0, *traced.cbct_lc.GetSize()[:2])).save(folder / f"{name}.png")
        shifted = {key: at - [0.2 * margin, 0, 0] for key, at in on_film.items()}
        write_markups(folder / f"{name}.mrk.json", shifted, dict.fromkeys(points, ""))
    sitk.WriteImage(head(), folder / "d.nrrd")
    write_markups(folder / "d.mrk.json", points, dict.fromkeys(points, ""))
    return folder


def test_evaluation_gives_the_papers_tables(cli, labelled, tmp_path):
    assert cli("evaluate", labelled, "-o", tmp_path, "--pixel-size", 0.2, "--second", labelled) == (0, "")
    accuracy, t_tests, icc = (
        list(csv.DictReader((tmp_path / f"{name}.csv").read_text().splitlines()))
        for name in ("accuracy", "t_tests", "icc")
    )
    errors = {(row["image"], row["landmark"]): float(row["MRE (mm)"]) for row in accuracy}
    assert {image for image, _ in errors} == {"radiograph", "both", "cbct_lc", "mip_lc"}
    assert errors["both", "Po"] == pytest.approx(4, abs=0.1) and errors["both", "N"] < 0.01
    assert next(float(row["p"]) for row in t_tests if (row["landmark"], row["axis"]) == ("Po", "y")) < 0.05
    assert {row["icc"] for row in icc if row["axis"] == "x"} == {"1.0"}


def test_fine_tuning_learns_a_clinics_own_habit_and_forgets_nothing(cli, labelled, traced, tmp_path):
    assert cli("train", "landmarks", labelled, "-o", tmp_path / "clinic", "--pixel-size", 0.2, "--length", 0.03) == (
        0,
        "",
    )
    tuned = synthceph.trace(head(), model=tmp_path / "clinic")
    assert (tuned.landmarks["Po"].position - traced.landmarks["Po"].position)[2] > 1.5
    assert set(positions(tuned.points)) == set(LEARNED) and mean_miss(tuned, positions(traced.landmarks)) < 1

    pack = next((tmp_path / "clinic-work").glob("pack-*"))
    assert cli("train", "landmarks", pack, "-o", tmp_path / "paper", "--preset", "paper", "--length", 0.001) == (0, "")
    assert json.loads((tmp_path / "paper" / "card.json").read_text())["figures"]["held_out"]["mre_mm"] < 80
