"""Real slice and 3D views, off screen."""

import numpy as np
import slicer
import vtk
from vtkmodules.util import numpy_support

_SLICE_MANAGERS = ("ModelSlice", "Markups", "ColorLegend")
_THREE_D_MANAGERS = ("Camera", "View", "Model", "Markups", "ColorLegend")


class Views:
    def __init__(self, logic, size):
        scene = slicer.mrmlScene
        self._logic, self._size, self._slices, self._windows = logic, size, {}, {}
        for name, orientation in {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal"}.items():
            slice_logic = self._slices[name] = slicer.vtkMRMLSliceLogic()
            slice_logic.SetMRMLApplicationLogic(logic)
            slice_logic.SetMRMLScene(scene)
            logic.GetSliceLogics().AddItem(slice_logic)
            slice_logic.AddSliceNode(name).SetOrientation(orientation)
            slice_logic.ResizeSliceNode(*size)
        self._view_logic = slicer.vtkMRMLViewLogic()
        self._view_logic.SetMRMLScene(scene)
        self._view_logic.AddViewNode("1")
        scene.AddNewNodeByClass("vtkMRMLLayoutNode")

    def picture(self, name):
        """Of the Red, Yellow, Green or 3D view, as rows of RGB."""
        if name not in self._windows:
            self._windows[name] = self._opened(name)
        window, mapper, _ = self._windows[name]
        if mapper:
            mapper.SetInputConnection(self._slices[name].GetImageDataConnection())
        window.GetRenderers().GetFirstRenderer().ResetCameraClippingRange()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(window)
        grab.ReadFrontBufferOff()
        window.Render()
        grab.Update()
        return np.flipud(
            numpy_support.vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(*self._size[::-1], 3)
        )

    def _opened(self, name):
        window, renderer, interactor = vtk.vtkRenderWindow(), vtk.vtkRenderer(), vtk.vtkGenericRenderWindowInteractor()
        window.SetOffScreenRendering(True)
        window.SetMultiSamples(0)
        window.SetSize(self._size)
        window.AddRenderer(renderer)
        window.SetInteractor(interactor)
        mapper = None
        if name == "3D":
            factory, node = (
                slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(),
                self._view_logic.GetViewNode(),
            )
            managers = [f"vtkMRML{kind}DisplayableManager" for kind in _THREE_D_MANAGERS] + [
                "vtkMRMLSegmentationsDisplayableManager3D"
            ]
            node.SetBoxVisible(False)
            node.SetAxisLabelsVisible(False)
        else:
            factory, node = (
                slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(),
                self._slices[name].GetSliceNode(),
            )
            managers = [f"vtkMRML{kind}DisplayableManager" for kind in _SLICE_MANAGERS] + [
                "vtkMRMLSegmentationsDisplayableManager2D"
            ]
            mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
            mapper.SetColorWindow(255)
            mapper.SetColorLevel(127.5)
            actor.SetMapper(mapper)
            actor.GetProperty().SetDisplayLocationToBackground()
            renderer.AddViewProp(actor)
        factory.SetMRMLApplicationLogic(self._logic)
        for manager in managers:
            if not factory.IsDisplayableManagerRegistered(manager):
                factory.RegisterDisplayableManager(manager)
        group = factory.InstantiateDisplayableManagers(renderer)
        group.SetMRMLDisplayableNode(node)
        return window, mapper, group
