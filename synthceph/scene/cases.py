"""One job's result in the scene: a hidden node that refers to all the others, and holds what they cannot."""

import json
import uuid
from typing import Any, ClassVar, Self

import slicer
from slicer.i18n import tr as _

from synthceph.errors import SynthCephError
from synthceph.imaging.provenance import SYNTHETIC_KEY
from synthceph.scene.frames import Node

FORMAT_VERSION = 1
KIND_KEY = "SynthCeph.Kind"


class Linked:
    """A case's attribute that is the node which it refers to under that name, or None."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._role = name

    def __get__(self, case: "Case", owner: type) -> Node:
        return case.node.GetNodeReference(self._role)

    def __set__(self, case: "Case", node: Node | None) -> None:
        case.node.SetNodeReferenceID(self._role, node and node.GetID())


class Case:
    KIND: ClassVar[str]

    def __init__(self, node: Node) -> None:
        if int(node.GetParameter("format_version")) > FORMAT_VERSION:
            raise SynthCephError(_("This scene was saved by a newer SynthCeph."))
        self.node = node

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and other.node is self.node

    @classmethod
    def new(cls, name: str, synthetic: str, identity: str = "") -> Self:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", name)
        node.SetAttribute(KIND_KEY, cls.KIND)
        node.SetParameter("format_version", str(FORMAT_VERSION))
        case = cls(node)
        case.store(synthetic=synthetic, input_id=identity or uuid.uuid4().hex)
        return case

    @classmethod
    def in_scene(cls) -> list[Self]:
        """The newest first."""
        nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        return [cls(node) for node in reversed(nodes) if node.GetAttribute(KIND_KEY) == cls.KIND]

    @property
    def name(self) -> str:
        return str(self.node.GetName())

    def stored(self, key: str) -> Any:
        return json.loads(self.node.GetParameter(key) or "null")

    def store(self, **values: Any) -> None:
        with slicer.util.NodeModify(self.node):
            for key, value in values.items():
                self.node.SetParameter(key, json.dumps(value))

    def own(self, role: str, class_name: str, title: str, *, synthetic: bool = True) -> Node:
        """The node in this role, which is made if there is none. Those of a synthetic volume say so."""
        if existing := self.node.GetNodeReference(role):
            return existing
        model = synthetic and self.stored("synthetic")
        name = f"{self.name} {title}" + (" (SYNTHETIC)" if model and "SYNTHETIC" not in self.name else "")
        node = slicer.mrmlScene.AddNewNodeByClass(class_name, slicer.mrmlScene.GenerateUniqueName(name))
        if model:
            node.SetAttribute(SYNTHETIC_KEY, model)
        self.node.SetNodeReferenceID(role, node.GetID())
        self.node.AddNodeReferenceID("owned", node.GetID())
        return node

    def owned(self) -> list[Node]:
        nodes = (
            self.node.GetNthNodeReference("owned", index)
            for index in range(self.node.GetNumberOfNodeReferences("owned"))
        )
        return [node for node in nodes if node]

    def disown(self, node: Node) -> None:
        kept = [each for each in self.owned() if each is not node]
        self.node.RemoveNodeReferenceIDs("owned")
        for each in kept:
            self.node.AddNodeReferenceID("owned", each.GetID())

    def remove(self) -> None:
        for node in (*self.owned(), self.node):
            remove_node(node)

    def show_alone(self) -> None:
        """Hides every other case's points and surfaces, so that two patients never mix in a view."""
        for node in slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode"):
            for owned in Case(node).owned() if node.GetAttribute(KIND_KEY) else ():
                if (
                    owned.IsA("vtkMRMLDisplayableNode")
                    and not owned.IsA("vtkMRMLVolumeNode")
                    and owned.GetDisplayNode()
                ):
                    owned.SetDisplayVisibility(node is self.node)


def remove_node(node: Node) -> None:
    """With its display and storage nodes, which only some of Slicer's modules clear away."""
    helpers = []
    if node.IsA("vtkMRMLDisplayableNode"):
        helpers += [node.GetNthDisplayNode(index) for index in range(node.GetNumberOfDisplayNodes())]
    if node.IsA("vtkMRMLStorableNode"):
        helpers.append(node.GetStorageNode())
    for each in (node, *helpers):
        if each and slicer.mrmlScene.IsNodePresent(each):
            slicer.mrmlScene.RemoveNode(each)
    if node.IsA("vtkMRMLSegmentationNode"):
        # Or else its destructor erases each segment from the shared labelmap in turn, which takes a second.
        segmentation = node.GetSegmentation()
        for layer in range(segmentation.GetNumberOfLayers()):
            segmentation.GetLayerDataObject(layer).Initialize()
