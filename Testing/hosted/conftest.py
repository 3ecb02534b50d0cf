import sys

import pytest
import slicer

from host import MODULES, Host
from support import ROOT


@pytest.fixture(scope="session")
def desktop(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("slicer"), [ROOT / name for name in MODULES])
    yield host
    host.quit()


@pytest.fixture
def host(desktop, monkeypatch):
    """With an empty scene. An exception in a slot or an observer, which Slicer would swallow, fails the test."""
    swallowed = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: swallowed.append(error))
    slicer.mrmlScene.Clear()
    yield desktop
    slicer.mrmlScene.Clear()
    if swallowed:
        raise swallowed[0]
