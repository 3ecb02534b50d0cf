import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import synthceph
from support import (
    JAWS,
    LUMP,
    dice,
    head,
    is_watertight,
    jaws_zte,
    lopsided_head,
    placed_at,
    pose,
    stl_corners,
    with_greys,
)
from synthceph.alignment.template import template_points
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.provenance import synthetic_mark
from synthceph.imaging.resampling import resampled
from synthceph.learning.model_files import SHIPPED
from synthceph.synthesis.false_bone import clear_doubtful_islands
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.simulator import Scanner
from synthceph.synthesis.zte import Zte

PROBE = Grid.covering(np.array([[-70, -25, -118], [75, 85, -30]]), 1.0)
TRUTH = resampled(lopsided_head(), PROBE, -1000)


def bone_dice(volume, turn=None):
    return dice(resampled(volume, PROBE if turn is None else PROBE.moved(turn), -1000) > 300, TRUTH > 300)


def at(image, point):
    return image[image.TransformPhysicalPointToIndex(np.asarray(point, float).tolist())]


def test_the_sycbct_overlays_the_zte_at_0_3_mm_and_beats_the_linear_mapping(synthesized):
    np.testing.assert_allclose(synthesized.volume.GetSpacing(), 0.3)
    linear = synthceph.synthesize(jaws_zte(), model="linear")
    assert bone_dice(synthesized.volume) > max(0.8, bone_dice(linear.volume) + 0.05)
    assert synthetic_mark(linear.volume) == "linear mapping" and linear.uncertainty is None


def test_the_uncertainty_is_high_where_the_error_is(synthesized):
    error, doubt = (
        abs(resampled(synthesized.volume, PROBE, -1000) - TRUTH),
        resampled(synthesized.uncertainty, PROBE, 0),
    )
    assert error[doubt > 150].mean() > 5 * error[(doubt < 50) & (TRUTH > 0)].mean()


def test_the_segments_are_named_and_the_mandible_is_apart_though_the_teeth_touch(synthesized):
    points, labels = template_points(), synthesized.segmentation
    inside = {
        1: [0, 8, -54],
        2: points["Pog"] + [0, 3, 0],
        3: points["Pop L"] + [0, 0, 2],
        4: [0, 40, -85],
        0: [0, -28, -110],
    }
    assert [at(labels, point) for point in inside.values()] == list(inside)
    mandible = synthesized.surfaces["mandible"].points
    assert mandible[(mandible[:, 1] < 25), 2].max() < -74


def test_every_file_says_that_it_is_synthetic_and_keeps_left_and_right(cli, inputs, tmp_path):
    assert cli("synth", inputs / "zte.nrrd", "-o", tmp_path) == (0, "")
    folder = tmp_path / "zte"
    model = json.loads((folder / "result.json").read_text())["model"]
    for name in ("sycbct.nrrd", "segmentation.seg.nrrd", "uncertainty.nrrd"):
        assert synthetic_mark(sitk.ReadImage(folder / name)) == model
    volume, labels = (sitk.ReadImage(folder / name) for name in ("sycbct.nrrd", "segmentation.seg.nrrd"))
    assert at(volume, LUMP) > 600 > 100 > at(volume, LUMP * [-1, 1, 1]) and at(labels, LUMP) in (1, 2)
    assert "SCT^91609006^Mandible" in labels.GetMetaData("Segment1_Tags")
    for name in ("bone", "skull", "mandible", "teeth", "skin"):
        assert (folder / f"{name}.stl").read_bytes().startswith(b"SPACE=LPS SYNTHETIC")
        assert is_watertight(stl_corners(folder / f"{name}.stl"))
    low = (corners := stl_corners(folder / "bone.stl"))[corners[..., 2] < -75]
    assert low[:, 0].max() > 68 and low[:, 0].min() > -62


def test_no_surface_has_specks(synthesized):
    from scipy.sparse import coo_matrix, csgraph

    for mesh in synthesized.surfaces.values():
        edges = coo_matrix(
            (np.ones(mesh.triangles.size), (mesh.triangles.ravel(), np.roll(mesh.triangles, 1, 1).ravel()))
        )
        assert np.bincount(csgraph.connected_components(edges, directed=False)[1]).min() > 60


def test_nothing_is_invented_outside_the_mris_coverage():
    reference = head(spacing=0.9, source=lopsided_head())
    result = synthceph.synthesize(jaws_zte(), reference)
    np.testing.assert_allclose(Grid.of(result.volume).index_to_lps, Grid.of(reference).index_to_lps)
    above = Grid.of(reference).centres()[..., 2] > -24
    assert (sitk.GetArrayFromImage(result.volume)[above] == -1024).all()
    assert not sitk.GetArrayFromImage(result.segmentation)[above].any() and bone_dice(result.volume) > 0.75


def test_a_tilted_zte_can_be_stood_in_the_standard_pose():
    result = synthceph.synthesize(placed_at(jaws_zte(), pose((25, 10, -20), (50, 0, 300))), standard_pose=True)
    assert bone_dice(result.volume) > 0.65
    np.testing.assert_allclose(moved(np.zeros(3), result.output_to_head), 0, atol=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: sitk.DICOMOrient(image, "SAR"),
        lambda image: with_greys(image, lambda signal: signal.astype(np.float32) / 9000),
        lambda image: with_greys(image, lambda signal: signal - 1024),
        lambda image: with_greys(image, lambda signal: (signal / 6).clip(0, 255).astype(np.uint8)),
        lambda image: with_greys(image, lambda signal: signal * np.linspace(0.7, 1.4, signal.shape[1])[:, None]),
    ],
    ids=["axes", "floats", "offset", "8-bit", "shading"],
)
def test_a_zte_as_clinics_save_it_is_corrected_to_the_same_signal(change):
    clean, changed = (Zte.of(image, 0.9) for image in (jaws_zte(), change(jaws_zte())))
    assert not changed.objection()
    assert abs(changed.on(PROBE)[0] - clean.on(PROBE)[0])[TRUTH > 0].mean() < 0.025


def test_amplified_noise_far_from_the_head_is_not_taken_for_tissue():
    ct = head(np.array([[-200, -120, -120], [200, 280, 20]]), 1.5)
    scan = Zte.of(simulated_scan(ct, Scanner(noise=0.08)), 1.5)
    body = resampled(ct, scan.coarse.grid, -1000) > -500
    assert not scan.objection() and scan.head[body].all() and not scan.head[~ndimage.maximum_filter(body, 13)].any()


def test_a_ct_or_a_t1_is_refused_with_the_reason_and_can_be_forced(cli, tmp_path):
    ct = head(JAWS, 1.5)
    tissues = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=ct.GetSize()[::-1]), 3)
    t1 = with_greys(
        ct, lambda hu: np.where(abs(hu) < 300, np.digitize(tissues, [-0.02, 0, 0.03]) * 150 + 250, 20).astype(np.int16)
    )
    with pytest.raises(SynthCephError, match="T1 or a T2"):
        synthceph.synthesize(t1)
    sitk.WriteImage(ct, tmp_path / "ct.nrrd")
    status, message = cli("synth", tmp_path / "ct.nrrd", "-o", tmp_path / "out")
    assert status == 1 and "as in a CT" in message and not list((tmp_path / "out").iterdir())
    assert cli("synth", tmp_path / "ct.nrrd", "-o", tmp_path / "out", "--force") == (0, "")
    assert "CT" in json.loads((tmp_path / "out" / "ct" / "result.json").read_text())["forced_past"]


def test_a_real_cbct_is_segmented_by_its_own_grey_scale():
    cbct = with_greys(sitk.DICOMOrient(head(JAWS, 0.6), "ASL"), lambda hu: ((hu + 1000) / 15).astype(np.uint8))
    result = synthceph.segment(cbct)
    assert at(result.labels, template_points()["Pog"] + [0, 3, 0]) == 2 and not synthetic_mark(result.labels)
    labels = resampled(result.labels, Grid.of(head(JAWS)), 0, sitk.sitkNearestNeighbor)
    assert dice((labels > 0) & (labels < 4), sitk.GetArrayFromImage(head(JAWS)) > 300) > 0.88


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"x"), "checksum"),
        (lambda folder: (folder / "card.json").write_text("{"), "not a whole model"),
        (lambda folder: (folder / "card.json").write_text('{"format_version": 2}'), "newer SynthCeph"),
        (lambda folder: shutil.copy(SHIPPED / "landmarks" / "card.json", folder), "is for landmarks"),
        (shutil.rmtree, "not a whole model"),
    ],
)
def test_a_wrong_model_folder_is_refused_with_the_cause(tmp_path, damage, cause):
    damage(shutil.copytree(SHIPPED / "synthesis", tmp_path / "model"))
    with pytest.raises(SynthCephError, match=cause):
        synthceph.synthesize(jaws_zte(), model=tmp_path / "model")


@pytest.mark.parametrize(
    ("depth", "sure_share", "stays"),
    [(20, 0.2, True), (20, 0, False), (0, 0.2, False), (0, 0.7, True)],
    ids=["bone", "fascia", "a dressing", "a bare tooth"],
)
def test_an_island_must_be_surer_on_the_skin_than_under_it(depth, sure_share, stays):
    hu, error = (np.full((60, 60, 60), value, np.float32) for value in (40, 500))
    hu[:, :10] = -1000
    island = np.s_[20:40, 10 + depth : 14 + depth, 20:40]
    hu[island] = 900
    error[island][: round(20 * sure_share)] = 100
    clear_doubtful_islands(hu, error, np.ones(hu.shape, bool))
    assert ((hu[island] > 300) == stays).all()
