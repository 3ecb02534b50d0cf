"""A small stand-in for desktop Slicer: the real MRML scene and logics of `slicer-core`, under a strict PySide6."""

import importlib
import os
import shlex
import sys
import time
import types
from pathlib import Path

import SimpleITK as sitk
import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from host import scripted
from host.pythonqt import Class, qt_module, wrapped
from host.views import Views
from host.widgets import ctkCollapsibleButton, qMRMLNodeComboBox

MODULES = ("SynthCBCT", "CephLandmarks")
_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Units": "vtkSlicerUnitsLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Tables": "vtkSlicerTablesLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
}


class qSlicerApplication(QtCore.QObject):
    startupCompleted, aboutToQuit = QtCore.Signal(), QtCore.Signal()
    temporaryPath = QtCore.Property(str, lambda self: str(self.home / "temporary"))
    slicerUserSettingsFilePath = QtCore.Property(str, lambda self: str(self.home / "Slicer.ini"))

    def applicationLogic(self):
        return self.logic


class Host:
    """`folders` are the module folders: those of a checkout, or the one of a built extension."""

    def __init__(self, home, folders, view_size=640):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        self.qt = QtWidgets.QApplication([])
        self.home, self.samples, self.answers, self.questions, self.panels = home, {}, [], [], {}
        (home / "temporary").mkdir(parents=True, exist_ok=True)
        self._add_python_launcher()
        self._boot_scene()
        self.views = Views(self.app.logic, (view_size, view_size))
        self._add_desktop_names()
        sys.path[:0] = map(str, folders)
        self.modules = {name: self._loaded(name) for name in MODULES}
        self.app.startupCompleted.emit()

    def panel(self, name):
        if name not in self.panels:
            frame = QtWidgets.QWidget()
            QtWidgets.QVBoxLayout(frame)
            self.panels[name] = getattr(sys.modules[name], f"{name}Widget")(wrapped(frame))
            self.panels[name].setup()
            frame.resize(520, 1000)
            frame.show()
        return self.panels[name]

    def open(self, name):
        """As choosing the module does."""
        self.panel(name).enter()
        return Controls(self, self.panel(name).parent.target)

    def wait(self, until, seconds=300):
        """Runs the event loop, and returns its longest stall."""
        deadline, longest = time.monotonic() + seconds, 0.0
        while not until():
            assert time.monotonic() < deadline, "timed out"
            started = time.monotonic()
            self.qt.processEvents()
            longest = max(longest, time.monotonic() - started)
            time.sleep(0.001)
        return longest

    def load_picture(self, path):
        """As the desktop loads a colour picture. This build of ITK has no reader for one."""
        image, node = sitk.ReadImage(path), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVectorVolumeNode", path.stem)
        slicer.util.updateVolumeFromArray(node, sitk.GetArrayFromImage(image)[None])
        node.SetSpacing(*image.GetSpacing(), 1)
        node.SetIJKToRASDirections(-1, 0, 0, 0, -1, 0, 0, 0, 1)
        node.AddDefaultStorageNode(str(path))
        return node

    def load_volume(self, path):
        return self.logics["Volumes"].AddArchetypeVolume(str(path), Path(path).name.split(".")[0], 0)

    def save_scene(self, path):
        assert slicer.mrmlScene.WriteToMRB(str(path))

    def load_scene(self, path):
        assert slicer.mrmlScene.ReadFromMRB(str(path), True)

    def quit(self):
        self.app.aboutToQuit.emit()

    def _add_python_launcher(self):
        """Like Slicer's, it runs the interpreter as its child, and is all that a kill would reach."""
        launcher = self.home / "PythonSlicer"
        launcher.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
        launcher.chmod(0o755)
        os.environ["PATH"] = f"{self.home}{os.pathsep}{os.environ['PATH']}"

    def _boot_scene(self):
        scene, logic = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
        slicer.mrmlScene = scene
        cache, io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(str(self.home / "cache"))
        io.SetCacheManager(cache)
        scene.SetCacheManager(cache)
        scene.SetDataIOManager(io)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        logic.SetMRMLScene(scene)
        logic.SetTemporaryPath(str(self.home / "cache"))
        logic.SetSliceLogics(vtk.vtkCollection())
        logic.SetViewLogics(vtk.vtkCollection())
        scene.AddNewNodeByClass("vtkMRMLCrosshairNode").SetCrosshairName("default")
        self.logics = {name: getattr(slicer, kind)() for name, kind in _LOGICS.items()}
        for name, module_logic in self.logics.items():
            logic.SetModuleLogic(name, module_logic)
            module_logic.SetMRMLApplicationLogic(logic)
            module_logic.SetMRMLScene(scene)
        self.app = qSlicerApplication()
        self.app.home, self.app.logic = self.home, logic

    def _add_desktop_names(self):
        def answer(question):
            self.questions.append(question)
            return self.answers.pop(0)

        def register(category, sampleName, customDownloader, thumbnailFileName):
            assert Path(thumbnailFileName).is_file()
            self.samples[sampleName] = customDownloader

        sys.modules["qt"] = qt = qt_module()
        dialogs = ("getExistingDirectory", "getOpenFileName", "getSaveFileName")
        qt.QFileDialog = types.SimpleNamespace(**{name: lambda _, title, *rest: str(answer(title)) for name in dialogs})
        sys.modules["ctk"] = types.SimpleNamespace(ctkCollapsibleButton=Class(ctkCollapsibleButton))
        sys.modules["slicer.i18n"] = types.SimpleNamespace(tr=lambda text: text, translate=lambda context, text: text)
        sys.modules["slicer.ScriptedLoadableModule"] = scripted
        sample_logic = types.SimpleNamespace(registerCustomSampleDataSource=register)
        sys.modules["SampleData"] = types.SimpleNamespace(SampleDataLogic=sample_logic)
        slicer.app, slicer.qMRMLNodeComboBox = wrapped(self.app), Class(qMRMLNodeComboBox)
        slicer.selfTests, slicer.dicomDatabase = {}, None
        slicer.util.confirmOkCancelDisplay, slicer.util.mainWindow = answer, lambda: None
        slicer.util.selectModule, slicer.util.getModuleWidget = self.open, self.panel

    def _loaded(self, name):
        module = importlib.import_module(name)
        return getattr(module, name)(types.SimpleNamespace(path=module.__file__))


class Controls:
    """A panel's controls by name, used as a person uses them."""

    def __init__(self, host, frame):
        self.host, self.frame = host, frame

    def __getattr__(self, name):
        widget = self.frame.findChild(QtWidgets.QWidget, name)
        assert widget is not None, f"no control is called {name}"
        return wrapped(widget)

    @property
    def running(self):
        return self.cancelButton.enabled

    def click(self, name, *answers, wait=True):
        """`answers` go to the dialogs that the click opens. Returns the longest stall."""
        button = getattr(self, name)
        assert button.enabled and button.visible, f"{name} cannot be clicked"
        self.host.answers[:] = answers
        button.click()
        return self.host.wait(lambda: not (wait and self.running))

    def cells(self, name):
        table = getattr(self, name)
        return [
            [table.item(row, column).text() for column in range(table.columnCount)] for row in range(table.rowCount)
        ]
