"""Landmark accuracy on held-out data. Give a model folder, or take the shipped one; and parts, or take all."""

import argparse

import numpy as np
import SimpleITK as sitk

import synthceph
from benchmarks import heading, row
from support import DATA, pose, with_greys
from synthceph.ceph.evaluation import accuracy, misses, on_film, summary
from synthceph.ceph.landmarks import CORE, FURTHER, LEARNED
from synthceph.ceph.radiographs import read_radiographs
from synthceph.ceph.tracing import positions
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.resampling import resampled
from synthceph.public_data import HELD_OUT_HEAD, REAL_CBCT, head_labels, mandible_mask
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.teaching_heads import clean_head

LABELLED = tuple(name for name in CORE if name != "Id")
WITHOUT_NASION = ("kbp-148", "kbp-210", "kbp-305")
CUTS = (
    (2, True, ("Me", "Pog", "B", "Go R")),
    (1, True, ("Is", "Pog")),
    (2, False, ("N", "Or R", "ANS")),
    (1, False, ("Go R", "Po R")),
)
DEPTHS = {"Over 6 mm inside": -6, "1 to 6 mm inside": -1, "Within 1 mm of the edge": 1, "Outside": np.inf}
COLUMNS = tuple(summary(np.ones(2)))


def traced_films(films, model):
    """Each film's true and found points, and the found points' uncertainties."""
    pairs, doubts = [], []
    for film in films:
        tracing = synthceph.trace(film.path, pixel_size=film.pixel_mm, model=model)
        truth = dict(zip(LEARNED, film.points_mm[:, ::-1] - film.pixel_mm / 2, strict=True))
        pairs.append((truth, {name: at[:2] for name, at in positions(tracing.points).items()}))
        doubts += [tracing.points[name].uncertainty_mm or np.nan for name in LABELLED]
    return pairs, np.array(doubts)


def radiographs(model, split="valid"):
    films = [film for film in read_radiographs(DATA.cephalograms) if film.split == split]
    pairs, doubts = traced_films(films, model)
    groups = {"All": [True] * len(films), "Published scale": [film.published_scale for film in films]}
    groups |= {device: [film.device == device for film in films] for device in sorted({film.device for film in films})}
    heading("Radiographs, 14 points", *COLUMNS)
    for name, chosen in groups.items():
        row(
            name,
            *summary(misses([pair for pair, wanted in zip(pairs, chosen, strict=True) if wanted], LABELLED)).values(),
        )
    row("All, the further 15", *summary(misses(pairs, FURTHER)).values())
    heading("Landmark", *COLUMNS)
    for line in accuracy(pairs):
        row(*line.values())
    miss, placed = misses(pairs, LABELLED), np.isfinite(doubts)
    heading("Stated uncertainty (mm)", "True mean error (mm)", "Within twice the stated (%)")
    for third in np.array_split(np.flatnonzero(placed)[np.argsort(doubts[placed])], 3):
        row(doubts[third].mean(), miss[third].mean(), 100 * np.mean(miss[third] <= 2 * doubts[third]))


def volume_pair(name, tracing, held_out=True):
    labels = {key: at for key, at in head_labels(held_out=held_out)[name].items() if at is not None}
    labels |= {key[:-2]: at for key, at in labels.items() if " " in key and f"{key[:-2]} L" not in labels}
    return on_film(tracing, labels), on_film(tracing, positions(tracing.points))


def volumes(model):
    heading("Volume", "Films read", *COLUMNS)
    for name in (HELD_OUT_HEAD, REAL_CBCT):
        for projections in ("cbct_lc", "mip_lc", "both"):
            tracing = synthceph.trace(DATA.head(name), projections=projections, model=model)
            row(name, projections, *summary(misses([volume_pair(name, tracing)], CORE)).values())


def moves(first, second, turn=None):
    """The mean over the 15, as far as both place them, and how many only one does."""
    before, after = positions(first.landmarks), positions(second.landmarks)
    turn = np.eye(4) if turn is None else turn
    return np.mean([np.linalg.norm(after[name] - moved(before[name], turn)) for name in before.keys() & after]), len(
        before.keys() ^ after
    )


def invariance(model):
    heading("Volume", "Change", "Mean move (mm)", "Worst mean (mm)", "Points gained or lost")
    rng = np.random.default_rng(0)
    for name in (HELD_OUT_HEAD, REAL_CBCT):
        image = DATA.read_head(name)
        grid, clean, turned = Grid.of(image), synthceph.trace(image, model=model), []
        for turn in (pose(rng.uniform(-30, 30, 3)) for _ in range(6)):
            world = Grid.covering(
                moved(grid.corners(), turn), 0.8 * grid.spacing.min() if name == HELD_OUT_HEAD else 0.4
            )
            greys = resampled(image, world.moved(np.linalg.inv(turn)), float(sitk.GetArrayViewFromImage(image).min()))
            turned.append(moves(clean, synthceph.trace(world.image(greys), model=model), turn))
        changes = {
            "Turned and resampled": turned,
            "Axes reordered": [
                moves(clean, synthceph.trace(sitk.DICOMOrient(image, code), model=model)) for code in ("SRA", "AIL")
            ],
            "Greys rescaled": [
                moves(clean, synthceph.trace(with_greys(image, lambda greys: 0.37 * greys + 900), model=model))
            ],
        }
        for change, results in changes.items():
            distances, changed = np.transpose(results)
            row(name, change, distances.mean(), distances.max(), int(changed.sum()))


def cuts(image, points, rng):
    """The scan without its chin, face, vault or back, each cut a few mm to either side of a landmark."""
    upright = sitk.DICOMOrient(image, "LPS")
    grid = Grid.of(upright)
    for axis, keep_high, names in CUTS:
        for name in (name for name in names if name in points):
            for offset_mm in rng.uniform(-6, 6, 2):
                at = round(moved(points[name], grid.lps_to_index)[axis] + offset_mm / grid.spacing[axis])
                if 0 < at < grid.size[axis]:
                    kept = [slice(None)] * 3
                    kept[axis] = slice(at, None) if keep_high else slice(at)
                    yield upright[tuple(kept)]


def borders(model):
    """The whole scan's tracing is the truth."""
    outcomes, refused, rng = {where: [] for where in DEPTHS}, [], np.random.default_rng(0)
    for name in (HELD_OUT_HEAD, REAL_CBCT):
        image = DATA.read_head(name)
        whole = traced_in_space(image, model)
        for cut in cuts(image, whole, rng):
            try:
                found = traced_in_space(cut, model)
            except SynthCephError:
                found = {}
            refused.append(not found)
            for label, at in whole.items() if found else ():
                where = next(where for where, margin in DEPTHS.items() if Grid.of(cut).holds(at, margin))
                outcomes[where].append(np.linalg.norm(found[label] - at) if label in found else np.nan)
    heading(f"{len(refused)} cut scans, {sum(refused)} refused", "Points", "Placed", "Mean move (mm)", "Worst (mm)")
    for where, distances in outcomes.items():
        placed = [distance for distance in distances if np.isfinite(distance)]
        row(where, len(distances), len(placed), *((np.mean(placed), max(placed)) if placed else ("", "")))


def traced_in_space(image, model):
    return positions(synthceph.trace(image, model=model).spatial)


def reorientation(model):
    """A pose is right if the labelled mandible lies evenly about the midline, with its chin where the template's is."""
    outcomes, rng = [], np.random.default_rng(0)
    for path in (path for path in DATA.coarse_heads(held_out=True) if not path.name.startswith(WITHOUT_NASION)):
        turn, image, mask = pose(rng.uniform(-30, 30, 3)), sitk.ReadImage(path), sitk.ReadImage(mandible_mask(path))
        try:
            tracing = synthceph.trace(Grid.of(image).moved(turn).place(image), model=model)
        except SynthCephError:
            outcomes.append((path.name[:7], "refused"))
            continue
        jaw = moved(Grid.of(mask).positions(sitk.GetArrayFromImage(mask) > 0), tracing.lps_to_head @ turn)
        rami = jaw[jaw[:, 1] > jaw[:, 1].max() - 20]
        condyles = [
            half[half[:, 2] > half[:, 2].max() - 8].mean(0) for half in (rami[rami[:, 0] > 0], rami[rami[:, 0] < 0])
        ]
        across, chin = np.subtract(*condyles), jaw[jaw[:, 2] < jaw[:, 2].min() + 8].mean(0)
        skew, height = np.degrees(np.arccos(across[0] / np.linalg.norm(across))), np.mean(condyles, 0)[2]
        right = skew < 6 and abs(chin[0]) < 8 and abs(height + 35) < 12 and -25 < chin[1] < 45
        outcomes.append((path.name[:7], f"{'right' if right else 'wrong'}, {tracing.origin.orientation}"))
    heading("Held-out coarse heads, turned", "Count", "Which")
    for outcome in sorted({outcome for _, outcome in outcomes}):
        names = [name for name, own in outcomes if own == outcome]
        row(outcome, len(names), " ".join(names))


def from_mri(model):
    ct = clean_head(DATA.read_head(HELD_OUT_HEAD), 0.7)
    distance, changed = moves(
        *(synthceph.trace(image, model=model) for image in (ct, synthceph.synthesize(simulated_scan(ct)).volume))
    )
    print(
        f"\nPoints on the syCBCT lie {distance:.2f} mm from those on its source CT. {changed} are placed on only one."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (radiographs, volumes, invariance, borders, reorientation, from_mri)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.model)
