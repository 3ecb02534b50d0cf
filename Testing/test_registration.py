import csv

import numpy as np
import pytest
import SimpleITK as sitk
from skimage import metrics as reference_metrics

import synthceph
from support import JAWS, head, jaws_zte, lopsided_head, opened_jaw, placed_at, pose, with_greys
from synthceph.alignment.mandible import fit_mandible
from synthceph.alignment.rigid import fine_scan
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.meshes import Mesh
from synthceph.imaging.reading import read_transform
from synthceph.synthesis.metrics import DATA_RANGE_HU, psnr, signed_distances, ssim_map
from synthceph.synthesis.simulated_scan import simulated_scan

TARGETS = Grid.covering(JAWS, 20.0).centres().reshape(-1, 3)
TILT = pose((4, -7, 9), (0.3, 0.2, 0.1))
CBCT = placed_at(head(JAWS, 0.7, TILT, lopsided_head()), np.linalg.inv(TILT))


def target_error(found, truth):
    return np.linalg.norm(moved(TARGETS, found - truth), axis=1).mean()


@pytest.mark.parametrize("degrees", [(30, -30, 30), (180, 0, 0), (90, 0, 90)])
def test_any_start_is_recovered_and_never_mirrored(degrees):
    truth = pose(degrees, (500, -300, 1200))
    fit = synthceph.register(placed_at(jaws_zte(), truth), CBCT)
    assert target_error(fit.fixed_to_moving, truth) < 0.3
    assert np.linalg.det(fit.fixed_to_moving) == pytest.approx(1)


def test_the_command_writes_a_repeatable_transform_from_fixed_to_moving(cli, tmp_path):
    truth = pose((5, 10, -15), (20, 0, 0))
    sitk.WriteImage(placed_at(jaws_zte(), truth), tmp_path / "mri.nrrd")
    sitk.WriteImage(CBCT, tmp_path / "cbct.nrrd")
    for name in ("a.tfm", "b.tfm"):
        assert cli("register", tmp_path / "mri.nrrd", tmp_path / "cbct.nrrd", "-o", tmp_path / name) == (0, "")
    assert target_error(read_transform(tmp_path / "a.tfm"), truth) < 0.3
    assert (tmp_path / "a.tfm").read_text() == (tmp_path / "b.tfm").read_text()


def test_another_face_is_a_poor_fit_and_is_not_used():
    with pytest.raises(SynthCephError, match="do not fit"):
        synthceph.synthesize(placed_at(jaws_zte(), np.diag([1.12, 0.9, 1.15, 1])), CBCT)


def test_a_finished_transform_is_used_as_it_is():
    given = pose((0, 0, 3), (2, 0, 0))
    result = synthceph.synthesize(jaws_zte(), head(JAWS, 1.5), transform=given, refine=False)
    np.testing.assert_allclose(result.output_to_zte, given, atol=1e-9)


def test_a_mandible_opened_by_5_degrees_is_recovered():
    ct = head()
    opened, mask, truth = opened_jaw(ct, np.array([0, 78, -30]), 5)
    jaw = fit_mandible(fine_scan(simulated_scan(opened)), fine_scan(ct), mask, np.eye(4))
    bone = Grid.of(mask).positions(sitk.GetArrayFromImage(mask) > 0)
    assert np.linalg.norm(moved(bone, jaw.fixed_to_moving - truth), axis=1).mean() < 0.5
    assert jaw.turn_degrees == pytest.approx(5, abs=0.5) and 4 < jaw.shift_mm < 9


def test_psnr_and_ssim_agree_with_scikit_image():
    first = sitk.GetArrayFromImage(CBCT)[40].astype(float)
    second = first + np.random.default_rng(0).normal(30, 80, first.shape)
    expected = reference_metrics.peak_signal_noise_ratio(first, second, data_range=DATA_RANGE_HU)
    assert psnr(np.mean((first - second) ** 2)) == pytest.approx(expected)
    _, expected = reference_metrics.structural_similarity(first, second, data_range=DATA_RANGE_HU, full=True)
    np.testing.assert_allclose(ssim_map(first, second), expected, atol=1e-9)


@pytest.mark.parametrize("gap", [-2.0, 0.3, 4.0])
def test_concentric_spheres_lie_their_known_distance_apart(gap):
    grid = Grid.covering(np.array([[-30] * 3, [30] * 3]), 0.9)
    depths = (500 * (radius - np.linalg.norm(grid.centres(), axis=-1)) for radius in (20 + gap, 20))
    outer, inner = (Mesh.around(depth > 0, depth, grid) for depth in depths)
    np.testing.assert_allclose(signed_distances(outer.points, inner), gap, atol=0.08)


def test_a_known_shift_in_grey_or_in_place_is_what_comparison_reports():
    ct = head(JAWS)
    brighter = synthceph.compare(with_greys(ct, lambda hu: hu + np.int16(100) * (hu >= 300)), ct, aligned=True).figures
    assert [brighter[f"MAE {name} (HU)"] for name in ("air", "soft tissue", "hard tissue")] == pytest.approx(
        [0, 0, 100], abs=0.1
    )
    assert brighter["PSNR hard tissue (dB)"] == pytest.approx(20 * np.log10(40), abs=0.01)
    assert brighter["grey matching"] == "candidate: HU as stored; reference: HU as stored"
    shifted = synthceph.compare(placed_at(ct, pose(shift=(1, 0, 0))), ct, aligned=True)
    assert 0.45 < shifted.figures["surface RMS overall (mm)"] < 0.8 and shifted.figures[
        "jaw shift (mm)"
    ] == pytest.approx(1, abs=0.15)


def test_the_command_registers_and_compares_a_cohort(cli, tmp_path):
    ct = head(JAWS)
    for name, candidate in {"good": placed_at(ct, pose((0, 0, 10), (30, 0, 0))), "bad": ct * 0}.items():
        (tmp_path / name).mkdir()
        sitk.WriteImage(candidate, tmp_path / name / "sycbct.nrrd")
        sitk.WriteImage(with_greys(ct, lambda hu: hu // 2 + 600), tmp_path / name / "cbct.nii.gz")
    status, message = cli("compare", tmp_path, "-o", tmp_path / "figures.csv")
    bad, good = csv.DictReader((tmp_path / "figures.csv").read_text().splitlines())
    assert status == 1 and "bad: " in message and "empty" in bad["error"]
    assert float(good["surface RMS overall (mm)"]) < 0.5 and "mapped to" in good["grey matching"]
