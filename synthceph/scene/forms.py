"""The few kinds of control that the panels use."""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

Widget = Any


@dataclass(frozen=True)
class Field:
    """A control with a value. `set` changes it as the user would, and so tells its listeners."""

    widget: Widget
    signal: str
    get: Callable[[], Any]
    set: Callable[[Any], None]
    default: Any = None
    holds_node: bool = False

    def on_change(self, listener: Callable[[], None]) -> "Field":
        self.widget.connect(self.signal, lambda *_: listener())
        return self


class Form:
    """Rows of labelled controls. Every control has a name, by which a test or a script can find it, and a tooltip."""

    def __init__(self, layout: Widget, title: str = "", *, collapsed: bool = False) -> None:
        self.box = ctk.ctkCollapsibleButton() if title else qt.QWidget()
        self._rows = qt.QFormLayout(self.box)
        layout.addWidget(self.box)
        if title:
            self.box.text, self.box.collapsed = title, collapsed

    def add(self, name: str, label: str, tip: str, widget: Widget) -> Widget:
        widget.objectName, widget.toolTip = name, tip
        self._rows.addRow(*([label] if label else []), widget)
        return widget

    def note(self, name: str, text: str = "") -> Widget:
        label = self.add(name, "", "", qt.QLabel(text))
        label.wordWrap = True
        return label

    def buttons(self, **buttons: tuple[str, str, Callable[[], Any]]) -> list[Widget]:
        """Side by side. Each has its text, its tooltip and its action."""
        row, made = qt.QHBoxLayout(), []
        for name, (text, tip, action) in buttons.items():
            button = qt.QPushButton(text)
            button.objectName, button.toolTip = name, tip
            button.connect("clicked()", lambda *_, action=action: action())
            row.addWidget(button)
            made.append(button)
        self._rows.addRow(row)
        return made

    def node(self, name: str, label: str, tip: str, class_name: str, none: str = "") -> Field:
        """With `none`, it starts empty, and does not pick a node as one is loaded."""
        box = self.add(name, label, tip, slicer.qMRMLNodeComboBox())
        box.nodeTypes = [class_name]
        box.hideChildNodeTypes = ["vtkMRMLLabelMapVolumeNode"]
        box.addEnabled = box.removeEnabled = False
        if none:
            box.noneEnabled, box.noneDisplay = True, none
        box.setMRMLScene(slicer.mrmlScene)

        def choose(node: Any) -> None:
            box.setCurrentNodeID(node.GetID() if node else "")

        return Field(box, "currentNodeChanged(vtkMRMLNode*)", box.currentNode, choose, holds_node=True)

    def choice(self, name: str, label: str, tip: str, options: Mapping[str, str]) -> Field:
        box, keys = self.add(name, label, tip, qt.QComboBox()), list(options)
        box.addItems(list(options.values()))

        def choose(key: str) -> None:
            box.currentIndex = keys.index(key)

        return Field(box, "currentIndexChanged(int)", lambda: keys[box.currentIndex], choose, keys[0])

    def check(self, name: str, text: str, tip: str, default: bool = False) -> Field:
        return _by_property(self.add(name, "", tip, qt.QCheckBox(text)), "checked", "toggled(bool)", default)

    def number(
        self,
        name: str,
        label: str,
        tip: str,
        limits: tuple[float, float],
        default: float,
        *,
        decimals: int = 0,
        unit: str = "",
        unset: str = "",
    ) -> Field:
        """`unset` is shown in place of the lowest value."""
        box = self.add(name, label, tip, qt.QDoubleSpinBox())
        box.decimals, box.suffix, box.specialValueText, box.keyboardTracking = decimals, unit, unset, False
        box.setRange(*limits)
        box.singleStep = 10.0 ** min(1 - decimals, 0)
        return _by_property(box, "value", "valueChanged(double)", default)

    def slider(self, name: str, label: str, tip: str) -> Field:
        """From 0 to 100."""
        slider = self.add(name, label, tip, qt.QSlider(qt.Qt.Horizontal))
        slider.setRange(0, 100)
        return _by_property(slider, "value", "valueChanged(int)", 0)

    def text(self, name: str, label: str, tip: str, placeholder: str) -> Field:
        line = self.add(name, label, tip, qt.QLineEdit())
        line.placeholderText = placeholder
        return _by_property(line, "text", "textChanged(QString)", "")


def table(columns: list[str], rows: int, height: int) -> Widget:
    widget = qt.QTableWidget(rows, len(columns))
    widget.setHorizontalHeaderLabels(columns)
    widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    widget.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    widget.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    widget.verticalHeader().visible = False
    widget.verticalHeader().defaultSectionSize = 22
    widget.horizontalHeader().stretchLastSection = True
    widget.wordWrap, widget.minimumHeight = False, height
    return widget


def fill_table(widget: Widget, rows: list[list[str]], shown: list[list[str]]) -> None:
    """Sets only the cells that differ from `shown`, as a drag changes few."""
    widget.rowCount = len(rows)
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            if row >= len(shown) or shown[row][column] != text:
                widget.setItem(row, column, qt.QTableWidgetItem(text))
    if not shown:
        widget.resizeColumnsToContents()


def say(label: Widget, text: str, *, alarm: bool = False) -> None:
    """Escaped, as the text may hold a file's name."""
    label.text = f"<span style='{'color: #d32f2f' if alarm else ''}'>{html.escape(text)}</span>"
    label.visible = bool(text)


def ask_folder(title: str) -> Path | None:
    chosen = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)
    return Path(chosen) if chosen else None


def ask_csv(title: str, *, saving: bool = False) -> Path | None:
    dialog = qt.QFileDialog.getSaveFileName if saving else qt.QFileDialog.getOpenFileName
    chosen = dialog(slicer.util.mainWindow(), title, "", "CSV (*.csv)")
    return Path(chosen) if chosen else None


def _by_property(widget: Widget, name: str, signal: str, default: Any) -> Field:
    setattr(widget, name, default)
    return Field(widget, signal, lambda: getattr(widget, name), lambda value: setattr(widget, name, value), default)
