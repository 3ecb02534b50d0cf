import csv
import io

import numpy as np
import pypdf
import pytest
import SimpleITK as sitk
import slicer
import vtk

from support import JAWS, head, pose
from synthceph.ceph.files import read_tracing
from synthceph.ceph.landmarks import CORE
from synthceph.ceph.pictures import picture
from synthceph.ceph.tracing import positions
from synthceph.imaging.geometry import Grid, moved


@pytest.fixture
def scene(host):
    """The names that only exist once the host has started."""
    from CephLandmarks import CephLandmarksLogic
    from CephLandmarksLib.scene_tracing import SceneTracing
    from synthceph.scene import frames, nodes

    class Scene:
        logic, cases, points = CephLandmarksLogic(), SceneTracing.in_scene, staticmethod(nodes.read_points)

        def drag(self, markups, name, to):
            markups.SetNthControlPointPositionWorld(markups.GetControlPointIndexByLabel(name), *frames.flipped(to))

        def put_under(self, volume, matrix):
            parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
            frames.set_matrix(parent, matrix)
            parent.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
            volume.SetAndObserveTransformNodeID(parent.GetID())

    return Scene()


def values(panel):
    return {row[0]: row[1] for row in panel.cells("valuesTable")}


def test_the_self_test_passes(host):
    slicer.selfTests["CephLandmarks"]()


def test_the_whole_job_from_loading_to_running_again(host, scene, inputs, tmp_path):
    panel = host.open("CephLandmarks")
    assert not panel.applyButton.enabled and "Load a CBCT" in panel.applyButton.toolTip
    host.load_volume(inputs / "head.nrrd").SetName("김민준 Zoë")
    panel.click("applyButton")
    (case,) = scene.cases()
    assert tuple(scene.points(case.landmarks)) == CORE
    doubts = [case.tracing.points[row[0]].uncertainty_mm for row in panel.cells("pointsTable")[:15]]
    assert doubts == sorted(doubts, reverse=True)

    before, start = values(panel), scene.points(case.landmarks)["B"]
    scene.drag(case.landmarks, "B", start + [9, -3, 0])
    corrected = scene.points(case.landmarks)["B"]
    np.testing.assert_allclose(corrected, start + [0, -3, 0], atol=0.15)
    assert values(panel)["ANB"] != before["ANB"] and values(panel)["FMA"] == before["FMA"]
    assert ["B", "corrected"] in panel.cells("pointsTable")
    panel.ageBox.value, panel.sexChoice.currentIndex = 30, 1

    panel.click("exportButton", tmp_path)
    folder = tmp_path / "김민준 Zoë"
    text = pypdf.PdfReader(folder / "report.pdf").pages[0].extract_text()
    assert "김민준" in text and "Zoë" in text and "Corrected by hand: B." in text and "female" in text
    assert read_tracing(folder).landmarks["B"].corrected

    dragged = values(panel)
    host.save_scene(tmp_path / "scene.mrb")
    slicer.mrmlScene.Clear()
    host.load_scene(tmp_path / "scene.mrb")
    (case,) = scene.cases()
    assert values(panel) == dragged and panel.ageBox.value == 30
    scene.drag(case.landmarks, "Me", scene.points(case.landmarks)["Me"] + [0, 0, -4])
    assert values(panel)["FMA"] != before["FMA"]

    turn = pose((15, 0, 20), (5, 0, 40))
    scene.put_under(case.volume, turn)
    panel.click("applyButton")
    assert scene.cases() == [case]
    np.testing.assert_allclose(scene.points(case.landmarks)["B"], moved(corrected, turn), atol=0.3)
    assert [name for name, point in case.tracing.points.items() if point.corrected] == ["B", "Me"]

    panel.pointsTable.selectRow([row[0] for row in panel.cells("pointsTable")].index("B"))
    assert "B point" in panel.definitionLabel.text
    panel.click("resetButton")
    np.testing.assert_allclose(scene.points(case.landmarks)["B"], moved(start, turn), atol=0.8)


def test_the_red_view_shows_the_film_facing_right_and_switches_to_the_mip(host, scene, inputs):
    panel = host.open("CephLandmarks")
    scene.put_under(host.load_volume(inputs / "head.nrrd"), pose((20, -15, 30)))
    panel.click("applyButton")
    (case,) = scene.cases()
    to_view = np.linalg.inv(
        slicer.util.arrayFromVTKMatrix(slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed").GetXYToRAS())
    )
    on_view = {name: moved(at * [-1, -1, 1], to_view) for name, at in scene.points(case.landmarks).items()}
    assert all(0 < x < 640 and 0 < y < 640 and abs(z) < 0.01 for x, y, z in on_view.values())
    assert on_view["Or"][0] > on_view["Po"][0] and on_view["N"][1] > on_view["Me"][1]
    layers = slicer.mrmlScene.GetNodeByID("vtkMRMLSliceCompositeNodeRed")
    assert layers.GetBackgroundVolumeID() == case.cbct_lc.GetID()
    panel.filmChoice.currentIndex = 1
    assert layers.GetBackgroundVolumeID() == case.mip_lc.GetID()


def test_a_3d_point_takes_its_point_on_the_film_along(host, scene, inputs):
    case = scene.logic.trace(host.load_volume(inputs / "head.nrrd"))
    left, middle = scene.points(case.spatial)["Go L"], scene.points(case.landmarks)["Go"]
    assert left[0] > 35 > -35 > scene.points(case.spatial)["Go R"][0]
    scene.drag(case.spatial, "Go L", left + [2, 0, 4])
    np.testing.assert_allclose(scene.points(case.landmarks)["Go"], middle + [0, 0, 2], atol=0.1)


def test_moving_a_whole_list_with_a_transform_corrects_nothing(host, scene, inputs):
    case = scene.logic.trace(host.load_volume(inputs / "head.nrrd"))
    scene.put_under(case.landmarks, pose((10, 20, 0), (0, 5, 5)))
    scene.drag(case.landmarks, "A", scene.points(case.landmarks)["A"] + 1)
    case.landmarks.HardenTransform()
    assert [name for name, point in case.tracing.points.items() if point.corrected] == ["A"]
    np.testing.assert_allclose(scene.points(case.landmarks)["N"], case.tracing.landmarks["N"].automatic, atol=1e-6)


def test_two_patients_never_mix_and_an_unplaced_point_can_be_placed(host, scene, inputs, tmp_path):
    sitk.WriteImage(head(JAWS), tmp_path / "jaws.nrrd")
    panel = host.open("CephLandmarks")
    whole = scene.logic.trace(host.load_volume(inputs / "head.nrrd"))
    jaws = scene.logic.trace(host.load_volume(tmp_path / "jaws.nrrd"))
    panel.inputSelector.setCurrentNodeID(jaws.volume.GetID())
    assert values(panel)["ANB"] == "" and values(panel)["IMPA"] and "estimated" in panel.aboutLabel.text
    assert jaws.landmarks.GetDisplayVisibility() and not whole.landmarks.GetDisplayVisibility()

    assert panel.cells("pointsTable")[0] == ["N", "unplaced: outside the scan"]
    panel.click("nextButton")
    panel.click("placeButton")
    assert slicer.app.applicationLogic().GetSelectionNode().GetActivePlaceNodeID() == jaws.landmarks.GetID()
    scene.drag(jaws.landmarks, "N", np.zeros(3))
    assert values(panel)["ANB"] and not whole.tracing.landmarks["N"].corrected

    panel.inputSelector.setCurrentNodeID(whole.volume.GetID())
    assert whole.landmarks.GetDisplayVisibility() and not jaws.landmarks.GetDisplayVisibility()
    assert values(panel)["FMA"]


def test_a_picture_gives_angles_until_it_is_calibrated(host, scene, traced, tmp_path):
    picture(traced.cbct_lc).convert("RGB").save(tmp_path / "film.png", dpi=(96, 96))
    panel = host.open("CephLandmarks")
    host.load_picture(tmp_path / "film.png")
    panel.click("applyButton")
    assert values(panel)["ANB"] and not values(panel)["Lower face height"]
    (case,) = scene.cases()
    panel.click("rulerButton")
    for rows in (0, 200):
        case.ruler.AddControlPoint(0, rows * case.volume.GetSpacing()[1], 0)
    panel.click("calibrateButton")
    expected = next(one.value for one in traced.measurements if one.name == "Lower face height")
    assert float(values(panel)["Lower face height"].removesuffix(" mm")) == pytest.approx(expected, abs=2)


def test_a_warp_is_applied_as_a_tilted_series_needs(host, scene, traced, tmp_path):
    shear = np.eye(4)
    shear[1, 2] = 0.25
    sitk.WriteImage(head(turn=np.linalg.inv(shear)), tmp_path / "sheared.nrrd")
    volume = host.load_volume(tmp_path / "sheared.nrrd")
    corners = Grid.covering(np.array([[-200] * 3, [200] * 3]), 1.0).corners()
    source, target, spline = vtk.vtkPoints(), vtk.vtkPoints(), vtk.vtkThinPlateSplineTransform()
    for corner in corners:
        source.InsertNextPoint(corner * [-1, -1, 1])
        target.InsertNextPoint(moved(corner, shear) * [-1, -1, 1])
    spline.SetBasisToR()
    spline.SetSourceLandmarks(target)
    spline.SetTargetLandmarks(source)
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformFromParent(spline)
    volume.SetAndObserveTransformNodeID(warp.GetID())
    found = scene.points(scene.logic.trace(volume).landmarks)
    assert np.mean([np.linalg.norm(found[name] - at) for name, at in positions(traced.landmarks).items()]) < 0.7


def test_the_user_may_keep_or_adjust_the_orientation(host, scene, inputs):
    from synthceph.scene.frames import rigid_matrix, set_matrix

    panel = host.open("CephLandmarks")
    volume = host.load_volume(inputs / "head.nrrd")
    scene.put_under(volume, pose((12, 0, 0)))
    scene.put_under(volume, pose((8, 0, 0)))
    panel.orientationChoice.currentIndex = 1
    panel.click("applyButton")
    (case,) = scene.cases()
    np.testing.assert_allclose(rigid_matrix(case.transform)[:3, :3], np.eye(3), atol=1e-6)

    set_matrix(case.transform, pose((-7, 0, 3)))
    panel.orientationChoice.currentIndex = 2
    panel.click("applyButton")
    np.testing.assert_allclose(case.tracing.lps_to_head[:3, :3], pose((-7, 0, 3))[:3, :3], atol=1e-6)

    panel.click("definingButton")
    panel.click("applyButton")
    assert "place FZ L, FZ R too" in panel.statusLabel.text
    for name, side in (("FZ L", 50), ("FZ R", -50)):
        scene.drag(panel.pointsSelector.currentNode(), name, moved(np.array([side, 20, 0]), pose((20, 0, 0))))
    panel.click("applyButton")
    np.testing.assert_allclose(case.tracing.lps_to_head[:3, :3], pose((-20, 0, 0))[:3, :3], atol=0.06)


def test_a_cohort_runs_and_a_finished_case_opens_for_review(host, scene, inputs, tmp_path):
    panel = host.open("CephLandmarks")
    panel.click("cohortButton", inputs, tmp_path)
    assert "1 of 2 cases" in panel.statusLabel.text and "zte: " in panel.statusLabel.text
    rows = list(csv.DictReader(io.StringIO((tmp_path / "summary.csv").read_text())))
    assert [row["status"] for row in rows] == ["done", "failed"]
    panel.click("openButton", tmp_path / "head")
    assert values(panel)["FMA"] == f"{float(rows[0]['FMA']):.1f}°"
    (case,) = scene.cases()
    scene.drag(case.landmarks, "A", scene.points(case.landmarks)["A"] + [0, 1, 0])
    panel.click("exportButton", tmp_path)
    assert read_tracing(tmp_path / "head").landmarks["A"].corrected
