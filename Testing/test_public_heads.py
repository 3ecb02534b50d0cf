"""On the public data. These are floors that catch a broken model, and the manual has the measured figures."""

import csv

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage

import synthceph
from support import DATA, dice, needs_data, placed_at, pose
from synthceph.ceph.evaluation import misses, on_film
from synthceph.ceph.landmarks import CORE, LEARNED, SKIN
from synthceph.ceph.radiographs import read_radiographs
from synthceph.ceph.tracing import positions
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.resampling import resampled
from synthceph.public_data import HELD_OUT_HEAD, REAL_CBCT, head_labels
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.simulator import Scanner
from synthceph.synthesis.teaching_heads import clean_head, sharpened_coarse_head
from synthceph.synthesis.zte import Zte

pytestmark = needs_data


def mean_miss(tracing, name):
    labels = (head_labels(held_out=True) | head_labels(held_out=False))[name]
    truth = on_film(tracing, {key: at for key, at in labels.items() if at is not None})
    return misses([(truth, on_film(tracing, positions(tracing.points)))], CORE).mean()


@pytest.mark.parametrize("name", ["pcir", HELD_OUT_HEAD])
def test_a_whole_head_gets_all_15_points(name):
    tracing = synthceph.trace(DATA.head(name))
    assert tuple(positions(tracing.landmarks)) == CORE and mean_miss(tracing, name) < 2


@pytest.mark.parametrize("name", ["Pog", "Go R", "B"])
def test_a_point_just_below_the_scan_is_not_drawn_on_the_cut(name):
    image = sitk.DICOMOrient(DATA.read_head(HELD_OUT_HEAD), "LPS")
    floor = image.TransformPhysicalPointToIndex(head_labels(held_out=True)[HELD_OUT_HEAD][name] + [0, 0, 3])[2]
    points = synthceph.trace(image[:, :, floor:]).spatial
    assert points[name].reason == "outside the scan" and points["A"].position is not None


def test_flat_air_before_a_face_costs_no_skin_point():
    assert set(SKIN) <= set(positions(synthceph.trace(DATA.head("pcir")).points))


def test_the_real_cbct_gets_its_dental_and_chin_points_and_no_nasion():
    tracing = synthceph.trace(DATA.head(REAL_CBCT))
    assert set(CORE) - set(positions(tracing.landmarks)) == {"N", "Or", "Po"} and mean_miss(tracing, REAL_CBCT) < 2
    assert tracing.further["Co"].position is None, "the condyles lie outside its round field"
    assert tracing.origin.teeth_meet is False, "it was taken on a bite block"


@pytest.mark.parametrize(
    ("name", "absent"),
    [("edentulous", {"Is", "Mx1r", "Ii", "Md1r", "Id", "Pop"}), ("visible_female", {"Is", "Mx1r", "Pop"})],
)
def test_absent_teeth_stay_unplaced(name, absent):
    assert set(CORE) - set(positions(synthceph.trace(DATA.head(name)).landmarks)) == absent


def test_neither_a_missing_molar_nor_a_crowned_one_is_drawn_on_its_neighbour():
    spatial = synthceph.trace(DATA.head(HELD_OUT_HEAD)).spatial
    assert spatial["Pop L"].position is None
    assert np.linalg.norm(spatial["Pop R"].position - head_labels(held_out=True)[HELD_OUT_HEAD]["Pop R"]) < 3


def test_a_held_out_radiograph_is_traced():
    film = next(film for film in read_radiographs(DATA.cephalograms) if film.split == "valid")
    found = positions(synthceph.trace(film.path, pixel_size=film.pixel_mm).landmarks)
    truth = film.points_mm[:, ::-1] - film.pixel_mm / 2
    assert np.mean([np.linalg.norm(found[name][:2] - at) for name, at in zip(CORE, truth, strict=False)]) < 2


def test_the_upper_lip_is_not_drawn_on_the_lower_in_a_large_underbite():
    film = next(film for film in read_radiographs(DATA.cephalograms) if film.path.name.startswith("cl6cc2n5l405"))
    found = positions(synthceph.trace(film.path, pixel_size=film.pixel_mm).points)
    truth = dict(zip(LEARNED, film.points_mm[:, ::-1], strict=True))
    assert "Li" in found and all(np.linalg.norm(found[lip][:2] - truth[lip]) < 3 for lip in {"Ls", "Li"} & set(found))


def test_a_radiograph_that_stops_short_of_the_incisors_gets_none_on_its_edge():
    for film in [film for film in read_radiographs(DATA.cephalograms) if film.split == "tune"][:6]:
        edge = round((film.points_mm[CORE.index("Is"), 1] - 2) / film.pixel_mm)
        points = synthceph.trace(sitk.GetImageFromArray(film.greys()[:, :edge]), pixel_size=film.pixel_mm).points
        assert points["Is"].position is None and points["Go"].position is not None


def test_the_simulated_zte_of_pcir_gives_back_its_skull():
    ct = clean_head(DATA.read_head("pcir")[:, :300, :120], 0.8)
    volume = synthceph.synthesize(simulated_scan(ct)).volume
    assert dice(resampled(volume, Grid.of(ct), -1000) > 300, sitk.GetArrayFromImage(ct) > 300) > 0.8


def test_a_shoulder_blade_is_not_taken_for_the_mandible():
    path = next(path for path in DATA.coarse_heads(held_out=True) if path.name.startswith("kbp-285"))
    mandible = synthceph.segment(path).surfaces["mandible"].points
    assert 80 < np.ptp(mandible, axis=0).max() < 140


def test_a_chin_rest_is_not_taken_for_the_mandible():
    mandible = synthceph.segment(DATA.head(REAL_CBCT)).surfaces["mandible"].points
    menton = head_labels(held_out=True)[REAL_CBCT]["Me"]
    assert mandible[:, 2].min() == pytest.approx(menton[2], abs=4)


def test_the_real_zte_slice_keeps_its_air_spaces_open_and_its_soft_tissue_free_of_bone():
    picture = np.asarray(Image.open(DATA.root / "check_only" / "zte_sagittal.png").convert("L"))
    slab = placed_at(sitk.GetImageFromArray(picture[::-1, :, None].repeat(64, 2)), np.diag([0.8, 0.8, 0.8, 1]))
    hu = resampled(synthceph.synthesize(slab).volume, Grid.of(slab), -1000)[::-1, :, 32]
    with (DATA.root / "check_only" / "zte_sagittal_regions.tsv").open() as table:
        boxes = {name: map(int, box.split(",")) for name, box, *_ in list(csv.reader(table, delimiter="\t"))[1:]}
    regions = {name: hu[top:bottom, left:right] for name, (left, right, top, bottom) in boxes.items()}
    assert all(np.median(regions[name]) < -700 for name in ("air_sphenoid", "air_pharynx"))
    assert np.median(hu[72:98, 38:48]) < -300, "the frontal sinus, which the coil lights up"
    assert hu[250:295, 122:130].max() < 300, "the larynx, which swallowing blurs"
    assert all(regions[name].max() < 300 for name in ("brain", "tongue", "neck_muscle", "subcut_fat_neck"))
    assert all(np.median(regions[name]) > 500 for name in ("parietal_bone", "occipital_dense"))


@pytest.mark.parametrize(("neck", "limit"), [("thin", 0.02), ("thick", 0.1)])
def test_a_zte_with_bright_fat_is_accepted_and_little_muscle_is_dimmed(neck, limit):
    if neck == "thin":
        ct = clean_head(DATA.read_head("edentulous"), 1.5)
    else:
        path = next(path for path in DATA.coarse_heads(held_out=False) if path.name.startswith("kbp-031"))
        ct = sharpened_coarse_head(sitk.ReadImage(path), 1.5)
    scan = Zte.of(simulated_scan(ct, Scanner(fat_gain=0.6, haze=0.1)), 1.5)
    muscle = ndimage.minimum_filter(abs(sitk.GetArrayFromImage(ct) - 45) < 55, 3)
    assert not scan.objection() and np.mean(scan.on(Grid.of(ct))[0][muscle] < 0.82) < limit


def test_real_t1s_and_cts_are_not_taken_for_zte():
    others = [
        *(DATA.root / "mri").glob("*t1.nii.gz"),
        DATA.head("plastic_phantom"),
        DATA.head(REAL_CBCT),
        DATA.coarse_heads(held_out=True)[0],
    ]
    assert all(Zte.of(sitk.ReadImage(path), 0.9).objection() for path in others)


def test_the_real_pair_registers_alike_from_two_starts_and_two_people_do_not():
    mri, ct = sitk.ReadImage(DATA.root / "mri" / "visible_male_t1.nii.gz"), DATA.read_head(HELD_OUT_HEAD)
    turn, targets = (
        pose((25, -30, 20), (300, 0, -200)),
        Grid.of(ct).part(np.s_[130:220:30, 70:220:30, 80:200:30]).centres(),
    )
    first, second = (synthceph.register(image, ct).fixed_to_moving for image in (mri, placed_at(mri, turn)))
    assert np.linalg.norm(moved(targets, turn @ first - second), axis=-1).mean() < 1
    with pytest.raises(SynthCephError, match="do not fit"):
        synthceph.register(mri, DATA.head("visible_female"))
