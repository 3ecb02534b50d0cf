from types import SimpleNamespace

import numpy as np
import pytest

from synthceph.ceph.molars import on_first_molar

PREMOLAR, MOLAR, GAP = 4.8, 8.2, 2.0
"""Lengths along the arch, at the teeth's necks."""


def arch(teeth, side, flare_degrees=17):
    """A row of upright teeth, each a length and a density, and the point at any distance behind the third's front."""
    origin, flare = np.array([side * 24.0, 22, -75]), np.radians(flare_degrees)
    back = np.array([side * np.sin(flare), np.cos(flare), 0])
    fronts = np.cumsum([0] + [length + GAP for length, _ in teeth])

    def hu(points):
        along, across = (points - origin) @ back + fronts[2], (points - origin) @ np.cross(back, [0, 0, 1])
        return 100 + (abs(across) < 5) * sum(
            density * (abs(along - front - length / 2) < length / 2)
            for front, (length, density) in zip(fronts, teeth, strict=False)
        )

    return SimpleNamespace(hu=hu), lambda behind_mm: origin + behind_mm * back


@pytest.mark.parametrize("seed", range(20))
def test_a_point_on_the_premolar_or_the_molar_goes_to_the_molars_front_cusp(seed):
    rng = np.random.default_rng(seed)
    size = rng.uniform(0.92, 1.1)
    teeth = [(size * length, rng.uniform(1100, 2100)) for length in (PREMOLAR, PREMOLAR, MOLAR, MOLAR)]
    probe, at = arch(teeth, rng.choice([-1, 1]), rng.uniform(10, 24))
    assert np.linalg.norm(on_first_molar(probe, at(rng.uniform(-4, 5))) - at(2)) < 2


@pytest.mark.parametrize(
    ("teeth", "behind_mm"),
    [
        ([(PREMOLAR, 1400), (PREMOLAR, 1400), (MOLAR, 0), (MOLAR, 1400)], -3),
        ([(PREMOLAR, 1400), (PREMOLAR, 1400), (MOLAR, 1400), (MOLAR, 1400)], 7.5),
        ([(0, 0), (0, 0), (40, 1400)], 3),
    ],
    ids=["missing", "at its back", "blurred together"],
)
def test_a_point_never_goes_to_the_second_molar_or_moves_on_a_guess(teeth, behind_mm):
    probe, at = arch(teeth, 1)
    np.testing.assert_array_equal(on_first_molar(probe, at(behind_mm)), at(behind_mm))
