import csv

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy

from support import JAWS, LUMP, head, is_watertight, jaws_zte, lopsided_head, placed_at, pose, stl_corners
from synthceph.imaging.geometry import moved
from synthceph.imaging.provenance import SYNTHETIC_KEY

MIRRORED_LUMP = LUMP * [-1, 1, 1]


def results():
    from SynthCBCTLib.scene_synthesis import SceneSynthesis

    return SceneSynthesis.in_scene()


def value_at(volume, lps):
    from synthceph.scene.frames import world_grid

    return slicer.util.arrayFromVolume(volume)[
        tuple(moved(lps, world_grid(volume).lps_to_index).round().astype(int)[::-1])
    ]


def test_the_self_test_passes(host):
    slicer.selfTests["SynthCBCT"]()


def test_sample_data_offers_both_demo_heads(host):
    assert {host.samples[name](None).GetName() for name in host.samples} == {"Demo head", "Demo ZTE (simulated)"}


def test_a_lopsided_head_keeps_its_left_through_every_node_and_file(host, tmp_path):
    sitk.WriteImage(sitk.DICOMOrient(jaws_zte(), "AIR"), tmp_path / "zte.nrrd")
    panel = host.open("SynthCBCT")
    assert "simulated ZTE" in panel.caveatLabel.text
    host.load_volume(tmp_path / "zte.nrrd")
    panel.click("applyButton")
    (result,) = results()
    assert value_at(result.volume, LUMP) > 600 > 100 > value_at(result.volume, MIRRORED_LUMP)
    assert all("SYNTHETIC" in node.GetName() and node.GetAttribute(SYNTHETIC_KEY) for node in result.owned())
    surfaces = [result.segmentation.GetClosedSurfaceInternalRepresentation(name) for name in ("skull", "mandible")]
    points = np.vstack([vtk_to_numpy(one.GetPoints().GetData()) for one in surfaces]) * [-1, -1, 1]
    assert points[points[:, 2] < -75, 0].max() > 68 and points[points[:, 2] < -75, 0].min() > -62

    panel.dicomCheck.checked = True
    panel.click("exportButton", tmp_path / "out")
    corners = stl_corners(tmp_path / "out" / "zte" / "bone.stl")
    low = corners[corners[..., 2] < -75]
    assert is_watertight(corners) and low[:, 0].max() > 68 and low[:, 0].min() > -62
    reloaded = host.load_volume(tmp_path / "out" / "zte" / "dicom" / "0001.dcm")
    assert value_at(reloaded, LUMP) > 600 > 100 > value_at(reloaded, MIRRORED_LUMP)

    slicer.mrmlScene.Clear()
    panel.click("openButton", tmp_path / "out" / "zte")
    assert value_at(results()[0].volume, LUMP) > 600 and "SYNTHETIC" in panel.aboutLabel.text
    assert "ran on" in panel.deviceLabel.text


def test_the_view_controls_the_threshold_and_running_again(host, inputs):
    panel = host.open("SynthCBCT")
    zte = host.load_volume(inputs / "zte.nrrd")
    panel.click("applyButton")
    (result,) = results()
    layers = slicer.mrmlScene.GetNodeByID("vtkMRMLSliceCompositeNodeGreen")
    panel.fadeSlider.value = 40
    assert (layers.GetForegroundVolumeID(), layers.GetForegroundOpacity()) == (zte.GetID(), 0.4)
    panel.uncertaintyCheck.checked = True
    assert layers.GetForegroundVolumeID() == result.uncertainty.GetID()
    panel.bonesCheck.checked = False
    assert not result.segmentation.GetDisplayVisibility()

    def skull_voxels():
        return (slicer.util.arrayFromSegmentInternalBinaryLabelmap(result.segmentation, "skull") == 1).sum()

    before, panel.thresholdBox.value = skull_voxels(), 700
    panel.click("segmentButton")
    assert skull_voxels() < 0.8 * before and len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1

    panel.click("applyButton")
    (second,) = results()
    second.segmentation.GetSegmentation().RemoveSegment("teeth")
    panel.click("applyButton")
    assert results()[1:] == [second], "a result that the user has edited stays"


def test_a_reference_is_registered_compared_graded_and_saved(host, tmp_path):
    turn = pose((10, -8, 15), (40, -30, 200))
    sitk.WriteImage(placed_at(jaws_zte(), turn), tmp_path / "zte.nrrd")
    sitk.WriteImage(head(JAWS, 0.7, source=lopsided_head()), tmp_path / "cbct.nrrd")
    panel = host.open("SynthCBCT")
    zte, cbct = host.load_volume(tmp_path / "zte.nrrd"), host.load_volume(tmp_path / "cbct.nrrd")
    zte.SetName("=cmd")
    panel.referenceSelector.setCurrentNodeID(cbct.GetID())
    panel.click("applyButton")
    (result,) = results()
    assert result.volume.GetImageData().GetDimensions() == cbct.GetImageData().GetDimensions()
    assert zte.GetParentTransformNode() is None
    to_reference = slicer.util.arrayFromTransformMatrix(result.transform)
    np.testing.assert_allclose(moved(moved(LUMP, turn) * [-1, -1, 1], to_reference) * [-1, -1, 1], LUMP, atol=0.5)
    assert value_at(result.moved_zte, LUMP) == pytest.approx(value_at(zte, moved(LUMP, turn)), abs=80)

    panel.click("compareButton")
    figures = dict(panel.cells("figuresTable"))
    assert float(figures["surface RMS mandible (mm)"]) < 1.5 and result.deviation.GetDisplayVisibility()
    assert slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(result.deviation).GetTitleText() == "Deviation (mm)"
    result.axial.SetCenterWorld(0, 0, 50)
    panel.click("compareButton")
    assert dict(panel.cells("figuresTable"))["surface RMS maxilla (mm)"] == ""

    panel.overallChoice.currentIndex = 1
    host.save_scene(tmp_path / "scene.mrb")
    slicer.mrmlScene.Clear()
    host.load_scene(tmp_path / "scene.mrb")
    assert panel.overallChoice.currentText == "no diagnostic value"
    panel.click("saveButton", tmp_path / "figures.csv")
    (row,) = csv.DictReader((tmp_path / "figures.csv").read_text().splitlines())
    assert (row["case"], row["reader: overall"]) == ("'=cmd", "no diagnostic value")
    assert row["MAE hard tissue (HU)"] == figures["MAE hard tissue (HU)"]


def test_one_button_takes_an_mri_to_a_tracing_that_says_it_is_synthetic(host):
    from CephLandmarksLib.scene_tracing import SceneTracing
    from support import mean_miss

    panel = host.open("SynthCBCT")
    panel.click("demoButton")
    panel.click("applyButton")
    panel.click("traceButton")
    tracing_panel = host.open("CephLandmarks")
    host.wait(lambda: not tracing_panel.running)
    (traced,) = SceneTracing.in_scene()
    assert "SYNTHETIC" in tracing_panel.aboutLabel.text and "SYNTHETIC" in traced.landmarks.GetName()
    assert mean_miss(traced.tracing) < 2.5


def test_a_ct_is_refused_as_input_but_segmented_as_a_reference(host, tmp_path):
    sitk.WriteImage(head(JAWS), tmp_path / "ct.nrrd")
    panel = host.open("SynthCBCT")
    ct = host.load_volume(tmp_path / "ct.nrrd")
    panel.click("applyButton")
    assert "does not look like a ZTE" in panel.statusLabel.text and not results()
    panel.referenceSelector.setCurrentNodeID(ct.GetID())
    panel.click("realButton")
    (result,) = results()
    assert result.segmentation.GetSegmentation().GetSegment("mandible").GetName() == "Mandible"
    assert "SYNTHETIC" not in result.segmentation.GetName()
