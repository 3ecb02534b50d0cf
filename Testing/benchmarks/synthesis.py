"""syCBCT accuracy on simulated ZTE of held-out heads. Give model folders to compare, or take the shipped one."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import synthceph
from benchmarks import heading, row
from support import DATA, dice
from synthceph.imaging.geometry import Grid
from synthceph.imaging.greys import ENAMEL_HU
from synthceph.imaging.masks import enclosed
from synthceph.imaging.resampling import resampled
from synthceph.public_data import HELD_OUT_HEAD, mandible_mask
from synthceph.synthesis.comparison import bone_surface
from synthceph.synthesis.metrics import signed_distances
from synthceph.synthesis.parts import BONE_THRESHOLD_HU, MANDIBLE
from synthceph.synthesis.segmentation import Parts
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.simulator import Scanner
from synthceph.synthesis.teaching_heads import clean_head, sharpened_coarse_head

SCANNERS = {
    "Like the real slice": Scanner(),
    # Each of these has settings beyond the ranges that training draws from.
    "Noisier and hazier": Scanner(noise=0.07, haze=0.51, rim=0.75),
    "PETRA-like, darker bone": Scanner(bone_signal=0.18, haze=0.03, fat_gain=0.65, texture=0.085),
    "Blurrier, paler bone": Scanner(bone_signal=0.5, blur_mm=(1.15, 0.4, 0.4), fascia=0.38),
}
COLUMNS = ("MAE (HU)", "Bone Dice", "Surface RMS (mm)", "Surface median (mm)", "Air turned to bone (%)")


def scores(ct, zte, model):
    """Inside the head, which is its tissue and the air that this encloses. Air is what lies 1 mm clear of tissue."""
    grid, truth = Grid.of(ct), sitk.GetArrayFromImage(ct)
    found = resampled(synthceph.synthesize(zte, model=model, force=True).volume, grid, -1024)
    inside = ((truth > -500) | enclosed(truth > -500)) & (found > -1024)
    ours, theirs = (bone_surface(hu, inside, grid) for hu in (found, truth))
    distances = np.concatenate(
        [signed_distances(first.points[::5], second) for first, second in ((ours, theirs), (theirs, ours))]
    )
    return (
        abs(found - truth)[inside].mean(dtype=float),
        dice((found > BONE_THRESHOLD_HU) & inside, (truth > BONE_THRESHOLD_HU) & inside),
        float(np.sqrt(np.mean(distances**2))),
        float(np.median(abs(distances))),
        100 * np.mean(found[inside & (truth < -700)] > BONE_THRESHOLD_HU),
    )


def held_out_head(box=None):
    ct = clean_head(DATA.read_head(HELD_OUT_HEAD), 0.7)
    return ct if box is None else ct[box]


def greys():
    ct = held_out_head()
    heading("Scanner", "Method", *COLUMNS)
    for name, scanner in SCANNERS.items():
        zte = simulated_scan(ct, scanner)
        for method, model in (("Network", None), ("Linear", "linear")):
            row(name, method, *scores(ct, zte, model))


def mandibles():
    """Against the coarse heads' own masks, on their own grids."""
    direct, through_mri, dense = [], [], []
    for path in DATA.coarse_heads(held_out=True):
        ct, mask = sitk.ReadImage(path), sitk.ReadImage(mandible_mask(path))
        truth = sitk.GetArrayFromImage(mask) > 0
        dense.append(dice(truth & (sitk.GetArrayFromImage(ct) > BONE_THRESHOLD_HU), truth))
        # With fillings as dark as enamel, as mending their streaks at 4 mm would erase the rami too.
        sharp = sharpened_coarse_head(sitk.Clamp(ct, upperBound=ENAMEL_HU), 1.0)
        synthetic = synthceph.synthesize(simulated_scan(sharp, replace(Scanner(), noise=0.07)), force=True).volume
        for scores_of_kind, image in ((direct, ct), (through_mri, synthetic)):
            found = Parts.of_scan(image)[0].mask(MANDIBLE.label)
            share = ndimage.uniform_filter(
                sitk.GetArrayFromImage(found).astype(np.float32), np.round(Grid.of(mask).spacing[::-1] / 0.9)
            )
            scores_of_kind.append(dice(resampled(Grid.of(found).image(share), Grid.of(mask), 0) > 0.5, truth))
    heading("Mandible Dice, held-out coarse heads", "Heads", "Mean", "Median", "Lowest")
    kinds = {"From the CT": direct, "From its simulated ZTE": through_mri, "The mask's own voxels over 300 HU": dense}
    for name, values in kinds.items():
        row(name, len(values), np.mean(values), np.median(values), min(values))


def models(folders):
    """On a block around the jaws, as the paper's preset takes most of an hour on a whole head."""
    ct = held_out_head(np.s_[70:200, 0:120, 35:150])
    zte = simulated_scan(ct)
    heading("Model", *COLUMNS)
    for folder in (*folders, "linear"):
        row(Path(folder).name, *scores(ct, zte, folder))


if __name__ == "__main__":
    if sys.argv[1:]:
        models(sys.argv[1:])
    else:
        greys()
        mandibles()
