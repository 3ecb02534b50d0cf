"""The landmark paper's tables, for any folder of labelled cases."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy import stats

from synthceph.ceph.analysis import midline
from synthceph.ceph.labelled_cases import labelled_cases, read_landmarks, tracings_in
from synthceph.ceph.landmarks import CORE, LEARNED
from synthceph.ceph.pipeline import trace
from synthceph.ceph.tracing import Tracing, positions
from synthceph.ceph.volume_tracing import Projections
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.reading import is_flat, read_image
from synthceph.progress import Progress
from synthceph.tables import Row

Pair = tuple[dict[str, np.ndarray], dict[str, np.ndarray]]
"""One case's true points and those compared with them, in millimetres right and down on the film."""

_RADII_MM = (2, 2.5, 3, 4)


def evaluate(folder: Path, second: Path | None, progress: Progress, **options: Any) -> dict[str, list[Row]]:
    """The ICC is of the labels against the `second` folder's tracings, or else against the model's."""
    cases, repeats = labelled_cases(folder), tracings_in(second) if second else {}
    pairs: dict[str, list[Pair]] = defaultdict(list)
    repeated: list[Pair] = []
    for number, case in enumerate(cases):
        progress(f"Tracing case {number + 1} of {len(cases)}", number / len(cases))
        image = read_image(case.image)
        for projections in get_args(Projections)[: 1 if is_flat(image) else None]:
            try:
                tracing = trace(image, projections=projections, **options)
                pair = on_film(tracing, case.points), on_film(tracing, positions(tracing.points))
            except SynthCephError as error:
                raise SynthCephError(f"{case.name}: {error}") from error
            pairs["radiograph" if is_flat(image) else projections].append(pair)
            if projections == "both" and (not second or case.name in repeats):
                repeated.append((pair[0], on_film(tracing, read_landmarks(repeats[case.name]))) if second else pair)
    return {
        "accuracy": [{"image": kind, **row} for kind, own in pairs.items() for row in accuracy(own)],
        "t_tests": [{"image": kind, **row} for kind, own in pairs.items() for row in t_tests(own)],
        "icc": [
            {"landmark": name, "axis": axis, "n": len(both), "icc": icc(both)}
            for name, axis, both in _coordinates(repeated)
        ],
    }


def on_film(tracing: Tracing, points: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    if tracing.mm_per_unit is None:
        raise SynthCephError("The radiograph has no known scale. Give --pixel-size.")
    film = Grid.of(tracing.cbct_lc)
    return {
        name: (moved(at, film.lps_to_index) * film.spacing)[:2] * tracing.mm_per_unit
        for name, at in midline(points).items()
    }


def misses(pairs: Sequence[Pair], names: Sequence[str]) -> np.ndarray:
    """For each labelled point. It is infinite where the point was not placed."""
    return np.array(
        [
            np.linalg.norm(found.get(name, np.inf) - truth[name])
            for truth, found in pairs
            for name in names
            if name in truth
        ]
    )


def summary(miss: np.ndarray) -> dict[str, float | None]:
    """MRE and SD are of the placed points. In the detection rates, an unplaced point is a miss."""
    placed = miss[np.isfinite(miss)]
    return {
        "n": len(miss),
        "unplaced": len(miss) - len(placed),
        "MRE (mm)": float(placed.mean()) if len(placed) else None,
        "SD (mm)": float(placed.std(ddof=1)) if len(placed) > 1 else None,
        **{f"SDR {radius} mm (%)": float(100 * np.mean(miss <= radius)) for radius in _RADII_MM},
    }


def accuracy(pairs: Sequence[Pair]) -> list[Row]:
    groups = {name: (name,) for name in LEARNED} | {"the 15": CORE}
    return [
        {"landmark": title, **summary(miss)} for title, names in groups.items() if len(miss := misses(pairs, names))
    ]


def t_tests(pairs: Sequence[Pair]) -> list[Row]:
    return [
        {
            "landmark": name,
            "axis": axis,
            "n": len(both),
            "true mean (mm)": both[:, 0].mean(),
            "predicted mean (mm)": both[:, 1].mean(),
            "p": stats.ttest_rel(*both.T).pvalue,
        }
        for name, axis, both in _coordinates(pairs)
    ]


def icc(ratings: np.ndarray) -> float | None:
    """ICC(2,1): two-way random effects, absolute agreement, single ratings. One row for each case."""
    cases, raters = ratings.shape
    by_case, by_rater = ratings.mean(1, keepdims=True), ratings.mean(0, keepdims=True)
    between_cases, between_raters = raters * by_case.var(ddof=1), cases * by_rater.var(ddof=1)
    residual = ((ratings - by_case - by_rater + ratings.mean()) ** 2).sum() / ((cases - 1) * (raters - 1))
    spread = between_cases + (raters - 1) * residual + raters * (between_raters - residual) / cases
    return float((between_cases - residual) / spread) if spread > 0 else None


def _coordinates(pairs: Sequence[Pair]) -> list[tuple[str, str, np.ndarray]]:
    """For each landmark and axis that two cases or more share, the two tracings' values."""
    shared = {
        name: np.array([(first[name], second[name]) for first, second in pairs if name in first and name in second])
        for name in LEARNED
    }
    return [
        (name, axis, both[..., index])
        for name, both in shared.items()
        if len(both) > 1
        for index, axis in enumerate("xy")
    ]
