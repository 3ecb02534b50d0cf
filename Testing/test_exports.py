import csv
import errno
import json
import locale
import os
import shutil
import subprocess
import sys
import time
import unicodedata
from dataclasses import replace

import numpy as np
import pydicom
import pypdf
import pytest
import SimpleITK as sitk
from PIL import Image

from support import JAWS, ROOT, head, jaws_zte, placed_at, pose, write_series
from synthceph.ceph import files
from synthceph.ceph.landmarks import CORE
from synthceph.errors import SynthCephError
from synthceph.imaging.dicom_export import write_films, write_volume
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.markups import read_markups
from synthceph.imaging.provenance import marked, synthetic_mark
from synthceph.imaging.reading import read_image, read_transform
from synthceph.imaging.resampling import resampled


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_a_case_folder_holds_what_the_manual_lists(cli, tmp_path):
    turn = pose((10, 5, -20), (30, 0, 100))
    sitk.WriteImage(placed_at(head(JAWS), turn), tmp_path / "=Zoë 김.nii.gz")
    assert cli("ceph", tmp_path / "=Zoë 김.nii.gz", "-o", tmp_path / "out é") == (0, "")
    folder = tmp_path / "out é" / "=Zoë 김"
    points = json.loads((folder / "landmarks.mrk.json").read_text())["markups"][0]["controlPoints"]
    assert tuple(point["label"] for point in points) == CORE
    assert [point["label"] for point in points if point["positionStatus"] != "defined"] == ["N", "Or", "Po"]
    to_head = np.linalg.inv(read_transform(folder / "reorientation.tfm"))
    menton = read_markups(folder / "landmarks.mrk.json")["Me"]
    assert abs(moved(menton, to_head)[0]) < 1e-6 and np.linalg.norm(menton - moved(np.array([0, 5.7, -115]), turn)) < 3
    measurements = {row["measure"]: row for row in rows_of(folder / "measurements.csv")}
    assert measurements["FMA"]["value"] == "" and 70 < float(measurements["IMPA"]["value"]) < 110
    assert measurements["FMA"]["case"] == "'=Zoë 김"
    for name in ("cbct_lc.png", "mip_lc.png"):
        assert Image.open(folder / name).info["dpi"][0] == pytest.approx(127, abs=0.1)
    assert len(pypdf.PdfReader(folder / "report.pdf").pages) == 1


def test_the_report_prints_any_name_the_scale_and_the_synthetic_mark(traced, tmp_path):
    synthetic = replace(traced, origin=replace(traced.origin, synthetic="Some model"))
    files.export_tracing(synthetic, tmp_path, unicodedata.normalize("NFD", "박서연 Nguyễn Łukasz <b>"))
    text = pypdf.PdfReader(tmp_path / "report.pdf").pages[0].extract_text()
    assert all(part in text for part in ("박서연", "Nguyễn Łukasz <b>", "100% of true size", "SYNTHETIC", "Some model"))
    assert "SYNTHETIC" in (tmp_path / "landmarks.mrk.json").read_text()
    assert {row["synthetic"] for row in rows_of(tmp_path / "measurements.csv")} == {"Some model"}


def test_a_tracing_comes_back_whole_and_a_newer_one_is_refused(traced, tmp_path):
    corrected = traced.moving("A", traced.landmarks["A"].position + 2).moving("S", None)
    files.write_tracing(corrected, tmp_path)
    reread = files.read_tracing(tmp_path)
    assert [one.row() for one in reread.measurements] == [one.row() for one in corrected.measurements]
    assert {name: point.status for name, point in reread.points.items() if point.corrected} == {
        "A": "corrected",
        "S": "unplaced: removed by hand",
    }
    (tmp_path / "result.json").write_text(
        json.dumps(json.loads((tmp_path / "result.json").read_text()) | {"format_version": 2})
    )
    with pytest.raises(SynthCephError, match="newer"):
        files.read_tracing(tmp_path)


def dciodvfy_errors(path):
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
    # Debian's build is older than the attribute SyntheticData, and so does not know its tag.
    return [line for line in report.splitlines() if line.startswith("Error") and "(0x0008,0x001c)" not in line]


def test_dicom_is_valid_marked_and_reloads_in_the_same_place(traced, tmp_path):
    source = write_series(
        head(JAWS, 4), tmp_path / "mri", PatientName="김^민준", PatientID="7", StudyInstanceUID="1.2.3", EchoTime=0
    )
    volume = marked(placed_at(head(JAWS, 1.0)[30:80, 10:60, 20:60], pose((10, 0, 5))), "Some model")
    write_volume(volume, tmp_path / "volume", source[0].parent)
    write_films(traced.films, "Some model", tmp_path / "films", source[0])
    for path in (tmp_path / "volume" / "0002.dcm", tmp_path / "films" / "mip_lc.dcm"):
        dataset = pydicom.dcmread(path)
        assert dciodvfy_errors(path) == []
        assert (dataset.SyntheticData, dataset.ImageType[:2], dataset.BitsAllocated) == (
            "YES",
            ["DERIVED", "SECONDARY"],
            16,
        )
        assert dataset.SeriesDescription.startswith("SYNTHETIC") and "EchoTime" not in dataset
        assert dataset.ContributingEquipmentSequence[0].PurposeOfReferenceCodeSequence[0].CodeValue == "109100"
        assert (dataset.PatientName, dataset.StudyInstanceUID) == ("김^민준", "1.2.3")

    reloaded, inner = read_image(tmp_path / "volume"), Grid.of(volume).part(np.s_[2:-2, 2:-2, 2:-2])
    assert synthetic_mark(reloaded) == "Some model" and max(reloaded.GetSpacing()) < 0.5
    np.testing.assert_allclose(Grid.of(reloaded).axes, np.eye(3), atol=1e-6)
    assert abs(resampled(reloaded, inner, 0) - resampled(volume, inner, 0)).mean() < 15
    film = Grid.of(read_image(tmp_path / "films" / "cbct_lc.dcm"))
    np.testing.assert_allclose(
        film.centres()[0, ::99, ::99], Grid.of(traced.cbct_lc).centres()[0, ::99, ::99], atol=0.01
    )


def test_a_cohort_lists_failures_keeps_corrections_and_never_collides(cli, inputs, tmp_path):
    scans = [tmp_path / clinic / "scan.nrrd" for clinic in "ab"] + [tmp_path / "a" / "broken.nrrd"]
    for path, data in zip(scans, [(inputs / "head.nrrd").read_bytes()] * 2 + [b"NRRD"], strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    out = tmp_path / "out"
    status, message = cli("ceph", "--cases", tmp_path / "a", "-o", out)
    assert status == 1 and message.count("\n") == 1 and "broken.nrrd is damaged" in message
    assert [(row["case"], row["status"]) for row in rows_of(out / "summary.csv")] == [
        ("broken", "failed"),
        ("scan", "done"),
    ]

    tracing = files.read_tracing(out / "scan")
    markups = json.loads((out / "scan" / "landmarks.mrk.json").read_text())
    markups["markups"][0]["controlPoints"][0]["position"] = (tracing.landmarks["N"].position + [0, 0, 2]).tolist()
    (out / "scan" / "landmarks.mrk.json").write_text(json.dumps(markups))
    assert cli("ceph", scans[1], scans[0], "-o", out, "--age", 12) == (0, "")
    assert [(row["case"], row["status"]) for row in rows_of(out / "summary.csv")] == [
        ("scan-2", "done"),
        ("scan", "kept, as it has corrections"),
    ]
    assert files.read_tracing(out / "scan").landmarks["N"].corrected
    assert {path.name for path in out.iterdir()} == {"scan", "scan-2", "summary.csv"}


def test_a_killed_cohort_goes_on_where_it_stopped(cli, inputs, tmp_path):
    scans = [shutil.copy(inputs / "head.nrrd", tmp_path / f"{name}.nrrd") for name in "abc"]
    out = tmp_path / "out"
    process = subprocess.Popen([sys.executable, "-m", "synthceph", "ceph", *scans, "-o", out, "-q"], cwd=ROOT)
    while not (out / ".b.partial").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert cli("ceph", *scans, "-o", out) == (0, "")
    assert [row["status"] for row in rows_of(out / "summary.csv")] == ["done before", "done", "done"]
    assert {path.name for path in out.iterdir()} == {"a", "b", "c", "summary.csv"}


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_disk_or_a_read_only_folder_is_named_and_the_earlier_result_stays(
    cli, inputs, tmp_path, monkeypatch, code
):
    def refuse(path, rows):
        raise OSError(code, os.strerror(code), str(path))

    cli("ceph", inputs / "head.nrrd", "-o", tmp_path)
    before = {path.name: path.read_bytes() for path in (tmp_path / "head").iterdir()}
    monkeypatch.setattr(files, "write_csv", refuse)
    status, message = cli("ceph", inputs / "head.nrrd", "-o", tmp_path, "--sex", "f")
    assert status == 1 and os.strerror(code) in message
    assert {path.name: path.read_bytes() for path in (tmp_path / "head").iterdir()} == before


def test_a_write_that_itk_cannot_finish_fails_the_case(tmp_path):
    sitk.WriteImage(jaws_zte(), tmp_path / "zte.nrrd")
    script = (
        "import resource, sys; from synthceph.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (60_000_000,) * 2); sys.exit(main(sys.argv[1:]))"
    )
    arguments = ["synth", tmp_path / "zte.nrrd", "-o", tmp_path / "out", "--model", "linear"]
    ended = subprocess.run([sys.executable, "-c", script, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 1 and "sycbct.nrrd could not be written" in ended.stderr
    assert not list((tmp_path / "out").iterdir())


def test_a_decimal_comma_locale_changes_no_file(cli, inputs, tmp_path, monkeypatch):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    sitk.WriteImage(head(spacing=1.25), tmp_path / "head.nrrd")
    cli("ceph", tmp_path / "head.nrrd", "-o", tmp_path / "point")
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
        assert locale.str(1.5) == "1,5" and cli("ceph", tmp_path / "head.nrrd", "-o", tmp_path / "comma") == (0, "")
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
    for name in ("landmarks.mrk.json", "measurements.csv", "reorientation.tfm", "cbct_lc.nrrd"):
        assert (tmp_path / "comma" / "head" / name).read_bytes() == (tmp_path / "point" / "head" / name).read_bytes()
