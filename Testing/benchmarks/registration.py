"""Registration from random starts, beside elastix and SimpleITK. Give the number of starts, or take 100."""

import itertools
import sys

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import synthceph
from benchmarks import heading, peers, row
from benchmarks.inputs import cube, upright_head
from support import DATA, opened_jaw, placed_at, pose
from synthceph.alignment.mandible import fit_mandible
from synthceph.alignment.rigid import best_fit, fine_scan
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, affine, moved
from synthceph.imaging.reading import read_transform
from synthceph.imaging.resampling import resampled
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.simulator import Scanner

HEADS = ("visible_male", "pcir", "visible_female", "edentulous")
FIELDS = (cube(192), Grid.covering(np.array([[-55, -75, -70], [55, 35, 10]]), 0.6))  # A whole face, and the jaws.


def random_start(rng, number):
    """Up to 30° about each axis and 500 mm away. Every fifth also has its axes swapped or upside down."""
    swap = Rotation.create_group("O")[rng.integers(1, 24)].as_matrix() if number % 5 == 4 else np.eye(3)
    return pose(rng.uniform(-30, 30, 3), rng.uniform(-500, 500, 3)) @ affine(swap, np.zeros(3))


def pair(name, field, rng):
    """A noisy CBCT and a simulated ZTE, each on its own tilted grid."""
    grids = [grid.moved(pose(rng.uniform(-10, 10, 3))) for grid in (field, cube(180, 180))]
    cbct, ct = (resampled(upright_head(name), grid, -1000) for grid in grids)
    return grids[0].image(cbct + rng.normal(0, 40, cbct.shape).astype(np.float32)), simulated_scan(
        grids[1].image(ct), Scanner.random(rng)
    )


def simulated(count, methods, heads=HEADS):
    rng, errors = np.random.default_rng(0), {name: [] for name in methods}
    cases = list(itertools.product(heads, FIELDS))
    for index, numbers in enumerate(np.array_split(range(count), len(cases))):
        fixed, moving = pair(*cases[index], rng)
        targets = Grid.of(fixed).part(np.s_[20:-20:25, 20:-20:25, 20:-20:25]).centres()
        for start in (random_start(rng, number) for number in numbers):
            for name, method in methods.items():
                try:
                    miss = np.linalg.norm(
                        moved(targets, method(placed_at(moving, start), fixed) - start), axis=-1
                    ).mean()
                except (SynthCephError, RuntimeError):
                    miss = np.nan
                errors[name].append(miss)
    heading("Method", "Within 0.3 mm", "Flagged", "Wrong, not flagged", "Median error of those within (mm)")
    for name, misses in errors.items():
        good = np.array(misses) <= 0.3
        row(
            name,
            good.sum(),
            np.isnan(misses).sum(),
            (np.array(misses) > 0.3).sum(),
            float(np.median(np.array(misses)[good])) if good.any() else "",
        )
    return errors


def real():
    mri, ct = sitk.ReadImage(DATA.root / "mri" / "visible_male_t1.nii.gz"), DATA.read_head("visible_male")
    rng, targets = np.random.default_rng(0), Grid.of(ct).part(np.s_[130:220:30, 70:220:30, 80:200:30]).centres()
    starts = [random_start(rng, number) for number in range(15)]
    answers = np.array(
        [
            moved(targets, np.linalg.inv(start) @ synthceph.register(placed_at(mri, start), ct).fixed_to_moving)
            for start in starts
        ]
    )
    given = moved(targets, read_transform(DATA.root / "mri" / "visible_male_ct_to_t1.tfm"))
    spread = max(np.linalg.norm(first - second, axis=-1).mean() for first, second in itertools.combinations(answers, 2))
    print(f"\nReal T1 and CT, {len(starts)} starts: answers differ by {spread:.2f} mm at most,", end=" ")
    print(f"and lie {np.linalg.norm(answers - given, axis=-1).mean():.2f} mm from the published fit.")


def jaw_and_strangers():
    grid = cube(190, 171)
    cts = {name: grid.image(resampled(upright_head(name), grid, -1000)) for name in HEADS}
    opened, mask, truth = opened_jaw(cts[HEADS[0]], np.array([0, 28, 25]), 5)
    zte, ct = simulated_scan(opened), cts[HEADS[0]]
    jaw = fit_mandible(fine_scan(zte), fine_scan(ct), mask, synthceph.register(zte, ct).fixed_to_moving)
    miss = np.linalg.norm(
        moved(Grid.of(mask).positions(sitk.GetArrayFromImage(mask) > 0), jaw.fixed_to_moving - truth), axis=1
    ).mean()
    print(f"A mandible opened by 5° is found {jaw.turn_degrees:.2f}° open, with an error of {miss:.2f} mm.")
    fits = [
        best_fit(fine_scan(simulated_scan(cts[first])), fine_scan(cts[second]))
        for first, second in itertools.combinations(HEADS, 2)
    ]
    print(f"Two different people are flagged in {sum(not fit.is_good for fit in fits)} of {len(fits)} pairs.")


def ours(moving, fixed):
    return synthceph.register(moving, fixed).fixed_to_moving


if __name__ == "__main__":
    simulated(
        int(sys.argv[1]) if sys.argv[1:] else 100,
        {"SynthCeph": ours, "elastix": peers.elastix, "SimpleITK": peers.simpleitk},
    )
    real()
    jaw_and_strangers()
