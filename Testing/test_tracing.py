import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image, ImageOps
from scipy import ndimage

import synthceph
from support import FACE, JAWS, head, jaws_zte, mean_miss, placed_at, pose, with_greys
from synthceph.alignment.template import template_head, template_points
from synthceph.ceph.analysis import TEETH_APART
from synthceph.ceph.landmarks import CORE, SPATIAL
from synthceph.ceph.pictures import picture
from synthceph.ceph.tracing import positions
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, moved


def test_the_template_gives_its_own_points_on_the_film_and_in_3d(traced):
    assert tuple(traced.landmarks) == CORE and mean_miss(traced) < 1.5
    found = positions(traced.spatial)
    assert np.mean([np.linalg.norm(found[name] - template_points()[name]) for name in SPATIAL]) < 2
    assert all(0.2 < point.uncertainty_mm < 4 for point in traced.points.values())


def test_the_head_is_stood_on_frankfort_with_nasion_at_the_origin(traced):
    upright = {name: moved(at, traced.lps_to_head) for name, at in positions(traced.spatial | traced.landmarks).items()}
    assert traced.origin.orientation == "frankfort"
    np.testing.assert_allclose([*upright["N"], upright["Or"][2] - upright["Po R"][2], upright["Me"][0]], 0, atol=1e-6)
    np.testing.assert_allclose(traced.lps_to_head[:3, :3], np.eye(3), atol=0.04)


def test_the_films_stand_on_the_midsagittal_plane_at_true_scale(traced):
    for film in traced.films.values():
        grid = Grid.of(film)
        np.testing.assert_allclose(grid.spacing, 0.2)
        assert abs(grid.corners()[:, 0]).max() < 1.5
        greys = ndimage.map_coordinates(
            sitk.GetArrayFromImage(film)[0],
            moved(template_points()["Pn"] + [[0, 4, 0], [0, -4, 0]], grid.lps_to_index).T[1::-1],
        )
        assert greys[0] > 15 > greys[1], "the profile shows"


def skewed(image):
    image = sitk.Image(image)
    image.SetDirection((1, 2e-3, 0, 0, 1, -1e-3, 0, 0, 1))
    return image


def with_nans(hu):
    return np.where(np.random.default_rng(0).random(hu.shape) < 1e-4, np.nan, hu).astype(np.float32)


def with_round_field(hu):
    y, x = np.indices(hu.shape[1:])
    return np.where(np.hypot(x - 78, y - 70) < 84, hu, np.int16(-32768))


def with_metal_and_couch(hu):
    hu[48:53, 62:68, 100:106] = 32767
    hu[:, -2:] = 600
    return hu


@pytest.mark.parametrize(
    "change",
    [
        lambda image: sitk.DICOMOrient(image, "IRP"),
        skewed,
        lambda image: sitk.BinShrink(image, (1, 1, 2)),
        lambda image: with_greys(image, lambda hu: (hu.astype(np.int32) * 3 + 9000).astype(np.uint16)),
        lambda image: with_greys(image, lambda hu: ((hu + 1000) / 14).astype(np.uint8)),
        lambda image: with_greys(image, lambda hu: with_nans((hu + 1000) / 4000)),
        lambda image: with_greys(image, with_round_field),
        lambda image: with_greys(image, with_metal_and_couch),
    ],
    ids=["axes", "skewed", "thick", "unsigned", "8-bit", "floats with NaNs", "padding", "metal and couch"],
)
def test_a_volume_as_clinics_save_it_gives_the_same_points(traced, change):
    assert mean_miss(synthceph.trace(change(head())), positions(traced.landmarks)) < 0.6


@pytest.mark.parametrize("degrees", [(30, -30, 30), (-25, 20, -30)])
def test_a_turned_head_gives_the_same_points(traced, degrees):
    turn = pose(degrees, (100, -40, 900))
    assert mean_miss(synthceph.trace(head(spacing=0.8, turn=turn)), positions(traced.landmarks), turn) < 0.6


def test_a_head_upside_down_in_its_header_is_found(traced):
    turn = pose((170, 80, 0))
    assert mean_miss(synthceph.trace(placed_at(head(), turn)), positions(traced.landmarks), turn) < 0.6


@pytest.mark.parametrize("projections", ["cbct_lc", "mip_lc"])
def test_either_projection_works_alone(projections):
    assert mean_miss(synthceph.trace(head(), projections=projections)) < 1.8


def test_one_half_alone_places_that_sides_points():
    tracing = synthceph.trace(head(), side="left", pixels_per_mm=10)
    assert tracing.spatial["Go L"].position[0] > 35 and tracing.spatial["Go R"].position is None
    assert mean_miss(tracing) < 1.8 and tracing.cbct_lc.GetSpacing()[0] == pytest.approx(0.1)


def test_a_scan_of_the_jaws_leaves_the_rest_unplaced_with_the_reason(traced):
    tracing = synthceph.trace(head(JAWS))
    assert tracing.origin.orientation == "estimated"
    assert {tracing.points[name].reason for name in ("N", "Or", "Po", "S", "Co")} == {"outside the scan"}
    found, whole = positions(tracing.landmarks), positions(traced.landmarks)
    assert len(found) == 12 and np.mean([np.linalg.norm(at - whole[name]) for name, at in found.items()]) < 1


def test_a_chin_that_is_cut_off_gets_no_menton():
    tracing = synthceph.trace(head(FACE + [[0, 0, 15], [0, 0, 0]]))
    assert tracing.landmarks["Me"].position is None and tracing.landmarks["B"].position is not None


def test_a_scan_that_ends_at_the_chin_keeps_menton(traced):
    box, menton = FACE.astype(float), traced.spatial["Me"].position
    box[0, 2] = menton[2]
    assert np.linalg.norm(synthceph.trace(head(box)).spatial["Me"].position - menton) < 1


def test_an_extracted_incisor_is_not_drawn():
    image = head()
    gap = np.linalg.norm((Grid.of(image).centres() - [0, -4, -69]) / [14, 9, 8], axis=-1) < 1
    tracing = synthceph.trace(with_greys(image, lambda hu: np.where(gap, np.minimum(hu, 40), hu)))
    assert {tracing.landmarks[name].reason for name in ("Is", "Mx1r")} == {"no upper central incisor was found"}
    assert tracing.landmarks["Me"].position is not None


def test_teeth_held_apart_are_detected(traced):
    hu = sitk.GetArrayFromImage(template_head())
    bite = 122 - 75
    hu[: bite - 4, :100], hu[bite - 4 : bite, :100] = hu[4:bite, :100].copy(), hu[bite - 4 : bite, :100].clip(max=40)
    opened = synthceph.trace(head(source=Grid.of(template_head()).image(hu)))
    assert [next(one.flag for one in each.measurements if one.name == "ANB") for each in (traced, opened)] == [
        "",
        TEETH_APART,
    ]


def blob(kind):
    radius = np.linalg.norm(np.indices((80, 80, 80)) - 40, axis=0)
    lumps = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=radius.shape), 2) > 0.06
    bone = {"shell": abs(radius - 33) < 2, "lumps": lumps, "limb": np.hypot(*np.indices((80, 80)) - 40) < 8}[kind]
    return Grid((80,) * 3, np.diag([2.0, 2, 2, 1])).image(
        np.where(radius < 38, 40 + 1300 * bone, -1000).astype(np.int16)
    )


@pytest.mark.parametrize(
    "volume",
    [blob("shell"), blob("lumps"), blob("limb"), template_head()[:, :, 150:], jaws_zte()],
    ids=["shell", "lumps", "limb", "vault", "MRI"],
)
def test_what_is_not_the_ct_of_a_face_is_refused(volume):
    with pytest.raises(SynthCephError, match=r"not look like a head|No face|not a CBCT"):
        synthceph.trace(volume)


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_a_head_of_an_absurd_size_is_refused(factor):
    with pytest.raises(SynthCephError, match="voxel size"):
        synthceph.trace(placed_at(head(), np.diag([factor] * 3 + [1])))


def test_a_kept_orientation_that_is_no_lateral_view_is_refused():
    with pytest.raises(SynthCephError, match="turned 25°"):
        synthceph.trace(placed_at(head(), pose((0, 0, 25))), orientation=np.eye(4))


def save_monochrome1(film, path):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = pydicom.uid.DigitalXRayImageStorageForPresentation, "DX"
    dataset.ImagerPixelSpacing = [0.2, 0.2]
    dataset.set_pixel_data(4095 - 16 * np.asarray(film, np.uint16), "MONOCHROME1", 12)
    dataset.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize(
    ("name", "save", "pixel_size"),
    [
        ("rgb.jpg", lambda film, path: film.convert("RGB").save(path, quality=95, dpi=(72, 72)), 0.2),
        ("deep.png", lambda film, path: Image.fromarray(np.asarray(film, np.uint16) * 200).save(path), 0.2),
        ("negative.png", lambda film, path: ImageOps.invert(film).save(path), 0.2),
        ("left.png", lambda film, path: ImageOps.mirror(film).save(path), 0.2),
        ("film.dcm", save_monochrome1, None),
    ],
)
def test_a_radiograph_in_any_form_gives_its_points_at_z_0(traced, tmp_path, name, save, pixel_size):
    save(picture(traced.cbct_lc), tmp_path / name)
    tracing = synthceph.trace(tmp_path / name, pixel_size=pixel_size)
    pixels = {key: moved(at, Grid.of(traced.cbct_lc).lps_to_index) for key, at in positions(traced.landmarks).items()}
    if name == "left.png":
        pixels = {key: [traced.cbct_lc.GetWidth() - 1, 0, 0] + at * [-1, 1, 1] for key, at in pixels.items()}
    assert mean_miss(tracing, {key: 0.2 * at for key, at in pixels.items()}) < 1.2
    assert tracing.mm_per_unit == 1 and all(at[2] == 0 for at in positions(tracing.points).values())


def test_a_radiograph_with_no_scale_gets_angles_alone_and_a_wrong_scale_is_refused(traced, tmp_path):
    picture(traced.cbct_lc).save(tmp_path / "film.png", dpi=(96, 96))
    found = {one.name: one.value for one in synthceph.trace(tmp_path / "film.png").measurements}
    assert found["Overjet"] is None and found["FMA"] == pytest.approx(traced.measurements[0].value, abs=3)
    with pytest.raises(SynthCephError, match="true pixel size"):
        synthceph.trace(tmp_path / "film.png", pixel_size=0.6)


def test_a_picture_that_is_no_lateral_radiograph_is_refused():
    frontal = sitk.GetArrayFromImage(template_head()).clip(0).mean(1)[::-1]
    for greys in (np.random.default_rng(0).random((600, 500)), ndimage.zoom(frontal, 3)):
        with pytest.raises(SynthCephError, match="not look like an upright lateral"):
            synthceph.trace(sitk.GetImageFromArray(greys))
