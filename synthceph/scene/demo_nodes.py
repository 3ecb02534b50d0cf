"""The built-in head as volume nodes, for the panels, the self-tests and Sample Data."""

from pathlib import Path

import slicer
import vtk

from synthceph.scene.frames import Node
from synthceph.scene.runs import Steps, finished
from synthceph.scene.views import SLICE_VIEWS, frame_volume, show_layers
from synthceph.scene.volumes import fill_volume, received
from synthceph.scene.worker import the_worker


def loading_demo(*, zte: bool) -> Steps[Node]:
    """Its CT, or a ZTE simulated from that."""
    with (yield from the_worker().job()) as folder:
        voxels = yield from the_worker().call(folder, "demo", zte=zte)
        image_data = yield from received(voxels, vtk.vtkImageData())
    name = slicer.mrmlScene.GenerateUniqueName("Demo ZTE (simulated)" if zte else "Demo head")
    volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    fill_volume(volume, image_data, voxels.grid, (0, 1100) if zte else (-1000, 2000))
    show_layers(SLICE_VIEWS, volume)
    frame_volume(SLICE_VIEWS, volume)
    return volume


def register_sample(name: str, thumbnail: Path, *, zte: bool) -> None:
    import SampleData  # It exists only once Slicer has started.

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="SynthCeph",
        sampleName=name,
        customDownloader=lambda source: finished(loading_demo(zte=zte)),
        thumbnailFileName=str(thumbnail),
    )
