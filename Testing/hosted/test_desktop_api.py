"""Shipped code may use only what `slicer-core` really has, and the desktop's members in `host/desktop_api.toml`.

Names are checked here. The host checks each member of a Qt object as the panels' tests use it.
"""

import ast
import subprocess
import sys

import pytest

from host.pythonqt import CHECKED
from support import ROOT

DESKTOP = ("slicer", "qt", "ctk", "SampleData", "PyTorchUtils")


def dotted(node):
    if isinstance(node, ast.Attribute):
        return (owner := dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) and node.id in DESKTOP else None


def names_used():
    for path in (
        path for folder in ("synthceph", "SynthCBCT", "CephLandmarks") for path in (ROOT / folder).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(DESKTOP):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Attribute) and (name := dotted(node)):
                yield name.replace("slicer.mrmlScene.", "slicer.vtkMRMLScene.")


def test_every_desktop_name_that_shipped_code_uses_was_checked():
    # In a fresh process, where the host has added nothing.
    script = (
        "import functools, sys, slicer\n"
        "for name in sys.argv[1:]:\n"
        "    root, *parts = name.split('.')\n"
        "    found = functools.reduce(lambda owner, part: getattr(owner, part, None), parts, slicer)\n"
        "    if root != 'slicer' or found is None: print(name)"
    )
    absent = subprocess.run(
        [sys.executable, "-c", script, *set(names_used())], capture_output=True, text=True, check=True
    ).stdout.split()
    assert absent and sorted(set(absent) - CHECKED) == []


def test_the_host_is_as_strict_as_pythonqt(host):
    import qt

    button = qt.QPushButton("Text")
    assert button.text == "Text"
    for mistake in ("button.text()", "button.isEnabled()", "button.mine = 1", "button.connect('clickd()', print)"):
        with pytest.raises((AttributeError, TypeError)):
            exec(mistake)
    with pytest.raises(AssertionError, match="desktop_api"):
        exec("button.flat", {"__name__": "synthceph.scene", "button": button})
