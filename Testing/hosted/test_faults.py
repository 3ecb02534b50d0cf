import gc
import logging
import os
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
import slicer

from synthceph.errors import SynthCephError

FIRST_IMPORT = """
import runpy, sys
sys.path.append({root!r})
import synthceph
def trace(*arguments, **options):
    {fault}
synthceph.trace = trace
sys.argv[0] = {script!r}
runpy.run_path({script!r}, run_name="__main__")
"""


@pytest.fixture
def worker(host):
    from synthceph.scene.worker import the_worker

    return the_worker()


def workers(host):
    found = subprocess.run(["pgrep", "-f", f"python.* {host.home}/temporary"], capture_output=True, text=True)
    return [int(pid) for pid in found.stdout.split()]


def patient_files(host):
    return [path for path in (host.home / "temporary").rglob("*") if path.is_file() and path.name != "log"]


def started(host, inputs):
    """The panel and its input, once the worker has the job."""
    panel, volume = host.open("SynthCBCT"), host.load_volume(inputs / "zte.nrrd")
    panel.click("applyButton", wait=False)
    host.wait(lambda: "Starting" not in panel.statusLabel.text)
    return panel, volume


@pytest.mark.parametrize("how", ["cancel", "close the scene", "delete the input", "quit"])
def test_stopping_in_mid_run_leaves_no_node_process_or_patient_data(host, inputs, how):
    panel, volume = started(host, inputs)
    assert patient_files(host)
    before = set(slicer.mrmlScene.GetNodes())
    {
        "cancel": panel.cancelButton.click,
        "close the scene": slicer.mrmlScene.Clear,
        "delete the input": lambda: slicer.mrmlScene.RemoveNode(volume),
        "quit": host.quit,
    }[how]()
    host.wait(lambda: not panel.running and not workers(host), 10)
    assert not patient_files(host) and "Done" not in panel.statusLabel.text
    assert not [node for node in set(slicer.mrmlScene.GetNodes()) - before if not node.GetHideFromEditors()]


def test_a_killed_worker_is_reported_and_the_next_run_works(host, inputs):
    panel, _ = started(host, inputs)
    os.kill(workers(host)[-1], signal.SIGKILL)
    host.wait(lambda: not panel.running)
    assert "worker process stopped" in panel.statusLabel.text and not patient_files(host)
    panel.click("applyButton")
    assert "Done" in panel.statusLabel.text


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("bytearray(1 << 60)", "not enough memory"),
        (
            r"[sys.stdout.buffer.write(b'\xff\xfe' * 500_000) for _ in range(40)]; raise ValueError('the cause')",
            "the cause",
        ),
        (
            r"sys.stderr.buffer.write(b'\xff\xfe the cause\n'); sys.stderr.flush(); __import__('os')._exit(3)",
            "status 3.*the cause",
        ),
    ],
    ids=["out of memory", "a flood", "undecodable bytes"],
)
def test_a_fault_in_the_worker_shows_its_real_cause(host, worker, inputs, tmp_path, monkeypatch, fault, message):
    from CephLandmarks import CephLandmarksLogic

    script = tmp_path / "faulty.py"
    script.write_text(FIRST_IMPORT.format(root=str(worker.script.parents[2]), script=str(worker.script), fault=fault))
    worker.stop()
    monkeypatch.setattr(worker, "script", script)
    with pytest.raises(SynthCephError, match=message):
        CephLandmarksLogic().trace(host.load_volume(inputs / "head.nrrd"))
    assert not patient_files(host)
    worker.stop()


def test_a_second_job_is_refused_while_one_runs(host, inputs):
    from CephLandmarks import CephLandmarksLogic

    panel, volume = started(host, inputs)
    with pytest.raises(SynthCephError, match="Another SynthCeph job"):
        CephLandmarksLogic().trace(volume)
    host.wait(lambda: not panel.running)
    assert "Done" in panel.statusLabel.text


def test_a_broken_torch_is_explained(host, worker, inputs):
    from synthceph.scene.installing import private_packages

    private_packages().mkdir(parents=True, exist_ok=True)
    (broken := private_packages() / "torch.py").write_text("raise OSError('DLL load failed')")
    worker.stop()
    try:
        panel = host.open("CephLandmarks")
        host.load_volume(inputs / "head.nrrd")
        panel.click("applyButton")
    finally:
        broken.unlink()
    assert "does not load" in panel.statusLabel.text and "DLL load failed" in panel.statusLabel.text


def test_a_missing_package_is_installed_only_with_consent_and_only_for_the_worker(host, inputs, tmp_path, monkeypatch):
    from synthceph.scene import installing

    monkeypatch.setattr(installing, "_REQUIREMENTS", {"absent": "absent"})
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    panel = host.open("CephLandmarks")
    host.load_volume(inputs / "head.nrrd")
    assert "ask to install absent" in panel.hintLabel.text
    panel.click("applyButton", False)
    assert "Nothing was installed" in panel.statusLabel.text
    panel.click("applyButton", True)
    assert "Is this computer online?" in panel.statusLabel.text

    with zipfile.ZipFile(tmp_path / "absent-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("absent.py", "")
        wheel.writestr("absent-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: absent\nVersion: 1\n")
        wheel.writestr("absent-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("absent-1.dist-info/RECORD", "")
    panel.click("applyButton", True)
    assert "Done" in panel.statusLabel.text and (installing.private_packages() / "absent.py").exists()
    with pytest.raises(ImportError):
        __import__("absent")


def test_logs_hold_no_patient_name(host, inputs, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    panel = host.open("CephLandmarks")
    for name in ("zte.nrrd", "head.nrrd"):
        volume = host.load_volume(inputs / name)
        volume.SetName("Secret Name")
        panel.inputSelector.setCurrentNodeID(volume.GetID())
        panel.click("applyButton")
    logs = "".join(path.read_text() for path in (host.home / "temporary").glob("*/log"))
    assert "Done" in panel.statusLabel.text and "Secret" not in caplog.text + "".join(capfd.readouterr()) + logs


def test_fifty_runs_in_one_scene_leak_nothing(host, tmp_path):
    import SimpleITK as sitk

    from support import JAWS, head

    def megabytes():
        gc.collect()
        pages = [int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in (os.getpid(), workers(host)[-1])]
        return [count * os.sysconf("SC_PAGE_SIZE") / 1e6 for count in pages]

    sitk.WriteImage(head(JAWS, 1.5), tmp_path / "jaws.nrrd")
    panel = host.open("CephLandmarks")
    host.load_volume(tmp_path / "jaws.nrrd")
    panel.projectionsChoice.currentIndex = 1
    sizes = []
    for _ in range(50):
        panel.click("applyButton")
        assert "Done" in panel.statusLabel.text
        sizes.append((slicer.mrmlScene.GetNumberOfNodes(), *megabytes()))
    early, late = (tuple(map(min, zip(*part, strict=True))) for part in (sizes[10:20], sizes[40:]))
    assert late[0] == early[0] and late[1] < early[1] + 10 and late[2] < early[2] + 100
