import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from support import LUMP, enclosed_volume, head, is_watertight, lopsided_head, pose
from synthceph.alignment.frankfort import frankfort_frame
from synthceph.alignment.head import Head
from synthceph.ceph.film import film_grid
from synthceph.ceph.projection import project, project_halves
from synthceph.errors import SynthCephError
from synthceph.imaging.enlarging import Enlarger
from synthceph.imaging.geometry import Grid, affine, as_matrix, as_transform, checked_rigid, moved
from synthceph.imaging.masks import body
from synthceph.imaging.meshes import Mesh
from synthceph.imaging.resampling import resampled

seeds = pytest.mark.parametrize("seed", range(8))


def random_grid(rng):
    axes = Rotation.random(random_state=rng).as_matrix() * rng.choice([-1, 1], 3)
    return Grid(tuple(rng.integers(14, 24, 3).tolist()), affine(axes * rng.uniform(0.5, 2, 3), rng.normal(0, 100, 3)))


@seeds
def test_a_grid_agrees_with_itk(seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    image = grid.image(np.zeros(grid.shape, np.uint8))
    np.testing.assert_allclose(grid.centres()[3, 2, 1], image.TransformIndexToPhysicalPoint((1, 2, 3)))
    np.testing.assert_allclose(Grid.of(image[2::3, 1:9, 4:]).centres(), grid.part(np.s_[4:, 1:9, 2::3]).centres())
    np.testing.assert_allclose(as_matrix(as_transform(grid.index_to_lps)), grid.index_to_lps, atol=1e-9)


@seeds
def test_a_covering_grid_holds_its_points_and_no_spare_slice(seed):
    rng = np.random.default_rng(seed)
    points, axes = rng.normal(0, 30, (20, 3)), random_grid(rng).axes
    grid = Grid.covering(points, 0.7, axes)
    assert grid.holds(points, 1e-6).all()
    assert (np.ptp(points @ axes, axis=0) > 0.7 * (np.array(grid.size) - 1)).all()


@seeds
def test_enlarging_agrees_with_resampling_in_any_axis_order(seed):
    rng = np.random.default_rng(seed)
    coarse = random_grid(rng)
    voxels = ndimage.gaussian_filter(rng.normal(size=coarse.shape), 2.5).astype(np.float32)
    axes = coarse.axes[:, rng.permutation(3)] * rng.choice([-1, 1], 3)
    fine = Grid.covering(coarse.part(np.s_[2:-2, 2:-2, 2:-2]).corners(), 0.413, axes).moved(
        pose(shift=rng.random(3) / 5)
    )
    enlarger, image = Enlarger(coarse, fine), coarse.image(voxels)
    smooth = resampled(image, fine, 0, sitk.sitkBSpline)
    np.testing.assert_allclose(list(enlarger.smooth(voxels)), smooth, atol=0.03 * np.ptp(voxels))
    np.testing.assert_array_equal(list(enlarger.blocky(voxels, 0)), resampled(image, fine, 0, sitk.sitkNearestNeighbor))


@seeds
def test_any_solid_gives_a_watertight_surface_that_faces_out(seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    depth = np.round(ndimage.gaussian_filter(rng.normal(size=grid.shape), 0.8) * 10) * 100
    mesh = Mesh.around(depth > 0, depth, grid)
    assert is_watertight(mesh.points[mesh.triangles])
    assert enclosed_volume(mesh.points[mesh.triangles]) == pytest.approx(
        (depth > 0).sum() * grid.spacing.prod(), rel=0.4
    )


@pytest.mark.parametrize(("degrees", "spacing"), [((0, 0, 0), 1), ((25, -30, 28), 1), ((80, 10, 70), 1.3)])
def test_a_projection_matches_the_maximum_of_a_resampled_copy(degrees, spacing):
    turn = pose(degrees, (10, 20, 30))
    scan = Head.of(head(spacing=spacing, turn=turn))
    film = film_grid(scan.outline(), np.linalg.inv(turn), 0.8)
    shadow = project(scan, film, scan.patient)
    copy = resampled(scan.image, Grid((*film.size[:2], 240), film.index_to_lps @ pose(shift=(0, 0, -120))), -1000)
    assert np.corrcoef(shadow.densest.ravel(), copy.max(0).ravel())[0, 1] > 0.99
    thickness = (copy > -400).sum(0) * 0.8
    assert np.median(shadow.tissue_mm.numpy()[thickness > 50] / thickness[thickness > 50]) == pytest.approx(
        0.95, abs=0.1
    )


def test_the_left_half_holds_the_left_lump_and_the_halves_add_up():
    scan = Head.of(head(source=lopsided_head()))
    film = film_grid(scan.outline(), np.eye(4), 1.0)
    halves = project_halves(scan, film)
    column, row, _ = moved(LUMP, film.lps_to_index).round().astype(int)
    assert halves["L"].bone_mm[row, column] > halves["R"].bone_mm[row, column] + 15
    np.testing.assert_allclose((halves["L"] + halves["R"]).bone_mm, project(scan, film, scan.patient).bone_mm, atol=0.5)


def test_a_couch_is_not_part_of_the_body_but_a_nose_on_thin_walls_is():
    z, y, x = np.indices((60, 90, 60))
    skull, nose = (
        (z - 30) ** 2 + (y - 40) ** 2 + (x - 30) ** 2 < 24**2,
        (abs(z - 30) < 3) & (abs(x - 30) < 3) & (abs(y - 8) < 3),
    )
    kept = body(skull | nose | (y == 65), np.full(3, 2.0))
    assert kept[skull | nose].all() and not kept[:8, 65].any()


@seeds
def test_the_frankfort_frame_undoes_any_pose(seed):
    upright = {"N": [0, 0, 0], "Or L": [33, 12, -27], "Or R": [-31, 14, -27], "Po R": [-52, 90, -27]}
    upright |= {"FZ L": [50, 20, 3], "FZ R": [-48, 20, 1]}
    turn = pose(np.random.default_rng(seed).uniform(-180, 180, 3), (5, 60, -7))
    points = {name: moved(np.array(at), turn) for name, at in upright.items()}
    np.testing.assert_allclose(frankfort_frame(points) @ turn, np.eye(4), atol=1e-9)
    with pytest.raises(SynthCephError, match="left and right"):
        frankfort_frame({name: at * [-1, 1, 1] for name, at in points.items()})


@pytest.mark.parametrize("diagonal", [(-1, 1, 1, 1), (1.1, 1, 1, 1)])
def test_a_mirror_or_a_stretch_is_not_rigid(diagonal):
    with pytest.raises(SynthCephError, match="stretches or mirrors"):
        checked_rigid(np.diag(diagonal))
