"""PySide6 made to behave as desktop Slicer's PythonQt does, and at least as strictly."""

import inspect
import sys
import tomllib
import types
import weakref
from pathlib import Path

from PySide6 import QtCore, QtGui, QtWidgets

CHECKED = {
    member
    for members in tomllib.loads(Path(__file__).with_name("desktop_api.toml").read_text(encoding="utf-8")).values()
    for member in members
}

_proxies = weakref.WeakValueDictionary()


class Proxy:
    """Properties are attributes, their getters are hidden, and no new attribute can be made."""

    def __init__(self, target):
        object.__setattr__(self, "target", target)

    def __getattr__(self, name):
        self._check(name)
        if self._is_property(name):
            return self.target.property(name)
        for prefix in ("is", "has"):
            if name.startswith(prefix) and self._is_property(name[len(prefix)].lower() + name[len(prefix) + 1 :]):
                raise AttributeError(f"PythonQt hides the getter {name}")
        return _wrapped_callable(getattr(self.target, name))

    def __setattr__(self, name, value):
        self._check(name)
        if not self._is_property(name):
            raise AttributeError(f"'{name}' is not a property of {type(self.target).__name__}")
        if not self.target.setProperty(name, unwrapped(value)):
            raise TypeError(f"{type(self.target).__name__}.{name} cannot be set to {value!r}")

    def connect(self, signature, slot):
        self._check(signature)
        parameters = inspect.signature(slot).parameters.values()
        takes = None if any(one.kind is one.VAR_POSITIONAL for one in parameters) else len(parameters)
        given = signature.count(",") + (not signature.endswith("()"))

        def call(*arguments):
            try:
                slot(*arguments[:given][:takes])
            except Exception:
                sys.excepthook(*sys.exc_info())

        self.target.__dict__.setdefault("slots", {})[signature, slot] = call
        self._signal(signature).connect(call)
        return True

    def disconnect(self, signature, slot):
        self._signal(signature).disconnect(self.target.slots.pop((signature, slot)))

    def _signal(self, signature):
        # PySide has no type for a MRML node, so the stand-in declares such signals with any object.
        if self.target.metaObject().indexOfSignal(signature.replace("vtkMRMLNode*", "PyObject")) < 0:
            raise AttributeError(f"{type(self.target).__name__} has no signal {signature}")
        return getattr(self.target, signature.partition("(")[0])

    def _is_property(self, name):
        return isinstance(self.target, QtCore.QObject) and self.target.metaObject().indexOfProperty(name) >= 0

    def _check(self, name):
        caller = sys._getframe(2).f_globals.get("__name__", "")
        if caller.startswith(("synthceph", "SynthCBCT", "CephLandmarks")):
            member = f"{self._owner(name)}.{name}"
            assert member in CHECKED, f"check {member} against the desktop's source, and add it to desktop_api.toml"

    def _owner(self, name):
        meta = self.target.metaObject()
        while meta.superClass() and meta.superClass().indexOfProperty(name) >= 0:
            meta = meta.superClass()
        return meta.className()


def wrapped(value):
    if not isinstance(value, QtCore.QObject):
        return value
    if (proxy := _proxies.get(id(value))) is None:
        proxy = _proxies[id(value)] = Proxy(value)
    return proxy


def unwrapped(value):
    return value.target if isinstance(value, Proxy) else value


class Class:
    """Constructs proxies, and gives its enumerations' values under the class, as Qt 5 does."""

    def __init__(self, real):
        self._real = real

    def __call__(self, *arguments):
        return _wrapped_callable(self._real)(*arguments)

    def __getattr__(self, name):
        value = getattr(self._real, name)
        return _wrapped_callable(value) if inspect.isroutine(value) else value


def qt_module():
    def find(name):
        for library in (QtWidgets, QtGui, QtCore):
            if name.startswith("Q") and hasattr(library, name):
                return Class(getattr(library, name))
        raise AttributeError(name)

    module = types.ModuleType("qt")
    module.__getattr__ = find
    return module


def _wrapped_callable(function):
    return lambda *arguments: wrapped(function(*map(unwrapped, arguments)))
