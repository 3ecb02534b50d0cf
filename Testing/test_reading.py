import itertools
import json
import random
import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from support import JAWS, ROOT, head, pose, write_series
from synthceph.alignment.head import Head
from synthceph.ceph.film import film_grid
from synthceph.ceph.norms import read_norms
from synthceph.ceph.projection import project
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid
from synthceph.imaging.markups import read_markups, write_markups
from synthceph.imaging.reading import case_name, read_transform, read_volume
from synthceph.imaging.resampling import resampled

SMALL = head(JAWS, 2.0)
UNSIGNED = sitk.Cast(SMALL + 1000, sitk.sitkUInt16)
INSIDE = Grid.of(SMALL).part(np.s_[3:-3, 8:-8, 3:-3])


def error_against_clean(image):
    return np.abs(resampled(image, INSIDE, -1000) - resampled(SMALL, INSIDE, -1000)).mean()


def test_all_48_axis_orders_project_alike():
    film = film_grid(Grid.of(SMALL).corners(), pose((5, 8, -10)), 1.0)
    films = []
    for order in itertools.permutations(("LR", "AP", "SI")):
        for code in itertools.product(*order):
            scan = Head.of(sitk.DICOMOrient(SMALL, "".join(code)))
            films.append(project(scan, film, scan.patient).ray_sum().greys.numpy())
    assert len(films) == 48 and np.abs(films - films[0]).mean((1, 2)).max() < 0.004


def test_a_series_with_odd_names_and_stray_files_reads_whole(tmp_path):
    folder = tmp_path / "Zoë 김 scan"
    paths = write_series(SMALL, folder / "inner")
    (folder / "notes.txt").write_text("not DICOM")
    (folder / ".DS_Store").write_bytes(bytes(300))
    shutil.copy(paths[3], folder / "copy of a slice")
    assert error_against_clean(read_volume(folder)) == 0


def test_compressed_pixels_read(tmp_path):
    for path in write_series(SMALL, tmp_path):
        dataset = pydicom.dcmread(path)
        dataset.compress(pydicom.uid.RLELossless)
        dataset.save_as(path)
    assert error_against_clean(read_volume(tmp_path)) == 0


def test_one_multi_frame_file_reads(tmp_path):
    sitk.WriteImage(UNSIGNED, tmp_path / "volume.dcm")
    for source in (tmp_path, tmp_path / "volume.dcm"):
        assert error_against_clean(sitk.Cast(read_volume(source), sitk.sitkInt16) - 1000) == 0


def test_one_slice_of_a_series_is_refused(tmp_path):
    with pytest.raises(SynthCephError, match="whole folder"):
        read_volume(write_series(SMALL, tmp_path)[5])


@pytest.mark.parametrize(
    "layout",
    [
        {"tilt": 0.3},
        {"heights": np.r_[-121:-81:2.0, -81:-42:1.0]},
        {"heights": np.r_[-121:-42:1.0], "SliceThickness": 3},
        {"heights": np.r_[-121:-81:1.0, -81:-42:2.0], "tilt": -0.2},
    ],
    ids=["gantry tilt", "uneven", "overlapping", "uneven and tilted"],
)
def test_each_slice_lies_where_its_header_puts_it(tmp_path, layout):
    write_series(SMALL, tmp_path, **layout)
    assert error_against_clean(read_volume(tmp_path)) < 35  # One slice out of place gives over 100.


def test_several_series_are_listed_with_how_to_choose(tmp_path):
    write_series(SMALL, tmp_path, description="Bone")
    write_series(SMALL, tmp_path, description="Soft")
    with pytest.raises(SynthCephError, match=r'"Bone" \(40 files\); "Soft".*folder of its own'):
        read_volume(tmp_path)


@pytest.mark.parametrize("lost", [[7], [7, 8, 9], [7, 9], [1]])
def test_missing_slices_are_refused(tmp_path, lost):
    paths = write_series(SMALL, tmp_path)
    for index in lost:
        paths[index].unlink()
    with pytest.raises(SynthCephError, match="Slices are missing"):
        read_volume(tmp_path)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii", "a.nii.gz", "a.mha", "a.dcm"])
def test_a_truncated_file_is_refused(tmp_path, name):
    sitk.WriteImage(UNSIGNED, tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(SynthCephError, match=r"truncated|damaged"):
        read_volume(tmp_path / name)


def respaced(spacing):
    image = sitk.Image(SMALL)
    image.SetSpacing([spacing] * 3)
    return image


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (sitk.JoinSeries([SMALL, SMALL]), "sequence of volumes"),
        (SMALL * 0, "one grey value"),
        (sitk.Cast(SMALL, sitk.sitkFloat32) * np.nan, "one grey value"),
        (sitk.Compose(SMALL, SMALL, SMALL), "several values"),
        (SMALL[:, :, 3], "2D image"),
        (respaced(0.002), "voxel size"),
        (respaced(200), "voxel size"),
    ],
)
def test_what_is_no_volume_of_a_head_is_refused_with_the_cause(image, cause):
    with pytest.raises(SynthCephError, match=cause):
        read_volume(image)


def test_a_huge_volume_is_refused_from_its_header_under_a_memory_cap(tmp_path):
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 3000 3000 3000\nendian: little\nencoding: raw\n\n"
    )
    script = (
        "import resource, sys; from synthceph.imaging.reading import read_volume;"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)); read_volume(sys.argv[1])"
    )
    ended = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "huge.nrrd"], cwd=ROOT, capture_output=True, text=True
    )
    assert "past the limit of 2,744,000,000 voxels" in ended.stderr


@pytest.mark.parametrize(
    ("name", "case"), [("a.nii.gz", "a"), ("b.seg.nrrd", "b"), ("Kim 2.5y.NII.GZ", "Kim 2.5y"), ("c.png", "c")]
)
def test_a_case_is_named_without_extensions(tmp_path, name, case):
    assert case_name(tmp_path / name) == case


def test_markups_in_ras_or_lps_and_fcsv_agree(tmp_path):
    write_markups(tmp_path / "lps.mrk.json", {"N": np.array([1.0, 2, 3]), "Or": None}, {"N": "", "Or": ""})
    ras = json.loads((tmp_path / "lps.mrk.json").read_text())
    ras["markups"][0]["coordinateSystem"] = "RAS"
    ras["markups"][0]["controlPoints"][0]["position"] = [-1, -2, 3]
    (tmp_path / "ras.mrk.json").write_text(json.dumps(ras))
    rows = "1,{},3,0,0,0,1,1,1,0,N,,,2,0\n2,0,0,0,0,0,0,1,1,1,0,Or,,,0,0\n"
    (tmp_path / "old.fcsv").write_text("# CoordinateSystem = 0\n" + rows.format("-1,-2"))
    (tmp_path / "new.fcsv").write_text("# CoordinateSystem = LPS\r\n" + rows.format("1,2"))
    for path in tmp_path.iterdir():
        assert {name: None if at is None else at.tolist() for name, at in read_markups(path).items()} == {
            "N": [1, 2, 3],
            "Or": None,
        }


def _checked_volume(path):
    image = read_volume(path)
    return image.GetSize(), sitk.Hash(image), np.round(Grid.of(image).index_to_lps, 3).tolist()


@pytest.fixture(scope="module")
def valid(tmp_path_factory):
    """Each file, with the reader that takes it."""
    folder = tmp_path_factory.mktemp("valid")
    for name in ("a.nrrd", "a.nii.gz", "a.mha"):
        sitk.WriteImage(SMALL, folder / name, useCompression=True)
    sitk.WriteImage(SMALL, folder / "a.nii")
    sitk.WriteTransform(sitk.Euler3DTransform((1, 2, 3), 0.1, 0.2, 0.3), folder / "a.tfm")
    write_markups(folder / "a.mrk.json", {"N": np.array([1.5, 2, 3]), "A": np.ones(3)}, {"N": "", "A": ""})
    shutil.copy(ROOT / "synthceph" / "ceph" / "norms.csv", folder)
    files = dict.fromkeys(folder.glob("a.[nm][rih]*"), _checked_volume)
    files |= {folder / "a.tfm": read_transform, folder / "a.mrk.json": read_markups, folder / "norms.csv": read_norms}
    slices = write_series(SMALL, folder / "series")
    return sorted(files.items()) + [(path, lambda path: _checked_volume(path.parent)) for path in slices[17:20]]


@pytest.mark.parametrize("seed", range(200))
def test_a_corrupted_input_is_refused_or_gives_what_it_still_says(valid, seed):
    rng = random.Random(seed)
    path, read = valid[seed % len(valid)]
    clean, damage = path.read_bytes(), rng.choice(["cut", "flip", "zero", "garbage"])
    expected, at = read(path), rng.randrange(len(clean))
    damaged = {
        "cut": clean[:at],
        "flip": clean[:at] + bytes([clean[at] ^ 1 << rng.randrange(8)]) + clean[at + 1 :],
        "zero": clean[:at] + bytes(min(64, len(clean) - at)) + clean[at + 64 :],
        "garbage": rng.randbytes(len(clean)),
    }[damage]
    path.write_bytes(damaged)
    try:
        found = read(path)
    except SynthCephError as error:
        assert len(str(error).splitlines()) == 1
    else:
        # Where a format has no checksum, a changed byte makes another valid file, and no reader can know.
        is_checked = path.name in ("a.nii.gz", "a.mha", "a.nrrd") and (at > 500 or damage == "garbage")
        loses_data = damage in ("cut", "garbage") and path.suffix not in (".csv", ".tfm")
        assert repr(found) == repr(expected) or not (is_checked or loses_data)
    finally:
        path.write_bytes(clean)
