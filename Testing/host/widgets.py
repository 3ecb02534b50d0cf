"""Stand-ins for the two Slicer and CTK widgets that the panels use, after those classes' headers."""

from PySide6 import QtCore, QtWidgets


def _stored(kind, name, default, after=None):
    def write(self, value):
        self.__dict__[f"_{name}"] = value
        if after:
            getattr(self, after)()

    return QtCore.Property(kind, lambda self: self.__dict__.get(f"_{name}", default), write)


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    text = _stored(str, "text", "", "_update")
    collapsed = _stored(bool, "collapsed", False, "_update")

    def _update(self):
        self.setTitle(("\N{BLACK RIGHT-POINTING TRIANGLE} " if self.collapsed else "") + self.text)
        self.setMaximumHeight(24 if self.collapsed else 16_777_215)
        self.setFlat(self.collapsed)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    currentNodeChanged = QtCore.Signal(object)

    nodeTypes = _stored(list, "nodeTypes", [])
    hideChildNodeTypes = _stored(list, "hideChildNodeTypes", [])
    noneEnabled = _stored(bool, "noneEnabled", False)
    noneDisplay = _stored(str, "noneDisplay", "None")
    addEnabled = _stored(bool, "addEnabled", True)
    removeEnabled = _stored(bool, "removeEnabled", True)

    def __init__(self):
        super().__init__()
        self._box, self._nodes, self._current, self._scene = QtWidgets.QComboBox(), [], None, None
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)

    def setMRMLScene(self, scene):
        self._scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, lambda *_: self._choose(self._current), 10)
        self._choose(None)

    def currentNode(self):
        return self._current

    def setCurrentNodeID(self, identifier):
        self._choose(self._scene.GetNodeByID(identifier))

    def _choose(self, wanted):
        """With no None item, the first node is current if no other is."""
        nodes = [
            node
            for node in self._scene.GetNodes()
            if any(map(node.IsA, self.nodeTypes))
            and not any(map(node.IsA, self.hideChildNodeTypes))
            and not node.GetHideFromEditors()
        ]
        choices = [None] * (self.noneEnabled or not nodes) + nodes
        before, self._current = self._current, wanted if wanted in choices else choices[0]
        self._box.clear()
        self._box.addItem(self._current.GetName() if self._current else self.noneDisplay)
        if self._current is not before:
            self.currentNodeChanged.emit(self._current)
