"""Every step beside its best peer, and every interface at three sizes. Name parts to run only those."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

import synthceph
from benchmarks import heading, peers, row, tiling, timed
from benchmarks.inputs import TURN, cube, scan, turned
from support import ROOT, placed_at, pose
from synthceph.alignment.head import Head
from synthceph.ceph.projection import project_halves
from synthceph.ceph.volume_tracing import working_film
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.masks import without_specks
from synthceph.imaging.meshes import Mesh
from synthceph.imaging.resampling import resampled
from synthceph.synthesis.metrics import signed_distances
from synthceph.synthesis.paper_network import PaperNet
from synthceph.synthesis.simulated_scan import simulated_scan

SIZES = (192, 512, 1104)
# A child's peak counts what its parent held as it was forked, so the command reports its own.
MEASURED = """
import atexit, runpy
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
runpy.run_module("synthceph", run_name="__main__")
"""


def command(folder, job, path, repeats=3):
    """Its seconds from start-up, and its peak memory in GB."""
    results = []
    for _ in range(repeats):
        started = time.perf_counter()
        arguments = [sys.executable, "-c", MEASURED, job, path, "-o", folder / "out", "-q"]
        printed = subprocess.run(arguments, cwd=ROOT, check=True, capture_output=True, text=True).stdout
        results.append((time.perf_counter() - started, int(printed.split()[-1]) / 1e6))
        shutil.rmtree(folder / "out")
    return sorted(results)[repeats // 2]


def saved(folder, kind, voxels):
    if not (path := folder / f"{kind}{voxels}.nrrd").exists():
        sitk.WriteImage(scan(kind, voxels), path)
    return path


def steps(folder):
    heading("Step", "SynthCeph (s)", "Peer (s)", "Times faster", "Besides")

    def compared(name, ours, theirs, besides=""):
        row(name, ours, theirs, theirs / ours, besides)

    paper = PaperNet().eval()
    per_patch = timed(lambda: tiling.monai(paper, torch.rand(24, 96, 96), (16, 64, 64), 0.5)) / 8
    seconds, gigabytes = command(folder, "synth", saved(folder, "zte", 512))
    compared("Whole `synthceph synth`", seconds, per_patch * 63 * 15 * 15, f"{gigabytes:.1f} GB")

    cbct = sitk.ReadImage(saved(folder, "cbct", 512))
    head, upright = Head.of(cbct), np.linalg.inv(TURN)
    film = working_film(head.outline(), upright)

    def both_films():
        halves = project_halves(head, film)
        shadow = halves["L"] + halves["R"]
        return shadow.ray_sum(), shadow.mip()

    peer = timed(lambda: peers.resample_and_project(cbct, upright))
    maxima = sitk.GetArrayFromImage(peers.resample_and_project(cbct, upright)[1])
    slab = Grid((1, 512, 512), cube(512).index_to_lps @ pose(shift=(255.5, 0, 0))).moved(TURN)
    theirs = resampled(slab.image(maxima), film, np.nan)[0].clip(-750, 2300)
    left, right = project_halves(head, film).values()
    likeness = np.corrcoef((left + right).densest.numpy()[np.isfinite(theirs)], theirs[np.isfinite(theirs)])[0, 1]
    compared("Both projections", timed(both_films), peer, f"MIPs correlate at {likeness:.3f}")
    compared("Reorientation, projections and landmarks", timed(lambda: synthceph.trace(cbct)), peer)
    seconds, gigabytes = command(folder, "ceph", saved(folder, "cbct", 512))
    compared("Whole `synthceph ceph`", seconds, peer, f"{gigabytes:.1f} GB")

    truth = pose((5, -4, 6), (4, -3, 5))
    fixed, moving = turned(cube(256)), placed_at(simulated_scan(turned(cube(200, 180), np.eye(4))), truth @ TURN)
    targets = cube(4, 120).centres()
    fits = {
        "ours": lambda: synthceph.register(moving, fixed).fixed_to_moving,
        "peer": lambda: peers.elastix(moving, fixed),
    }
    errors = [np.linalg.norm(moved(targets, fit() - truth), axis=-1).mean() for fit in fits.values()]
    compared("Registration", *map(timed, fits.values()), "errors of {:.2f} and {:.2f} mm".format(*errors))

    result = synthceph.synthesize(saved(folder, "zte", 512))
    fine, working = Grid.of(result.volume), Grid.of(result.uncertainty)
    hu, coarse = sitk.GetArrayFromImage(result.volume), resampled(result.volume, working, -1000)
    mask, exact = (
        np.isin(sitk.GetArrayViewFromImage(result.segmentation), (1, 2, 3)),
        Mesh.around(hu > 300, hu - 300.0, fine),
    )
    made = {
        "ours": lambda: Mesh.around(without_specks(coarse > 300, 80, 2700), coarse - 300, working).points,
        "peer": lambda: peers.slicer_surface(mask, fine),
    }
    deviations = [np.sqrt(np.mean(signed_distances(make()[::20], exact) ** 2)) for make in made.values()]
    compared(
        "Bone surface",
        timed(made["ours"]),
        timed(made["peer"], 1),
        "{:.2f} and {:.2f} mm RMS from the isosurface".format(*deviations),
    )


def interfaces(folder):
    from host import MODULES, Host

    host = Host(folder / "slicer", [ROOT / name for name in MODULES])
    import slicer

    heading(
        "Job", "Voxels", "Python (s)", "Console (s)", "Panel (s)", "Longest stall (s)", "Command (s)", "Command (GB)"
    )
    jobs = {"CephLandmarks": ("cbct", "ceph", "trace"), "SynthCBCT": ("zte", "synth", "synthesize")}
    extras = {}
    for (module, (kind, job, function)), voxels in itertools.product(jobs.items(), SIZES):
        path, repeats = saved(folder, kind, voxels), 1 if voxels == SIZES[-1] else 3
        started = time.perf_counter()
        panel = host.open(module)
        extras.setdefault(f"Opening {module}", time.perf_counter() - started)
        image, node = sitk.ReadImage(path), host.load_volume(path)
        python = timed(lambda: getattr(synthceph, function)(image), repeats)  # noqa: B023
        stalls = []
        clicked = timed(lambda: stalls.append(panel.click("applyButton")), repeats)  # noqa: B023
        assert "Done" in panel.statusLabel.text, panel.statusLabel.text
        started = time.perf_counter()
        result = getattr(host.panel(module).logic, function)(node)
        row(
            job,
            f"{voxels}³",
            python,
            time.perf_counter() - started,
            clicked,
            max(stalls),
            *command(folder, job, path, repeats),
        )
        if job == "ceph":
            heights = itertools.count()
            extras["A drag"] = timed(lambda: result.landmarks.SetNthControlPointPosition(4, 0, 60, next(heights)), 21)  # noqa: B023
        panel.click("applyButton", wait=False)
        host.wait(lambda: "Starting" not in panel.statusLabel.text)  # noqa: B023
        extras["Cancel"] = max(extras.get("Cancel", 0), timed(panel.cancelButton.click, 1))
        slicer.mrmlScene.Clear()
        host.open(module).click("demoButton")  # Warms the worker again.
        slicer.mrmlScene.Clear()
    host.quit()
    heading("In the panel", "Seconds")
    for name, seconds in extras.items():
        row(name, seconds)


def main(parts):
    print(f"{os.cpu_count()} cores, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as name:
        for part in parts or ("steps", "tiling", "interfaces"):
            {"steps": steps, "tiling": lambda _: tiling.main(), "interfaces": interfaces}[part](Path(name))


if __name__ == "__main__":
    main(sys.argv[1:])
