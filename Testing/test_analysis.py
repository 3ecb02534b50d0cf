import csv
import random

import numpy as np
import pytest

import synthceph
from support import pose
from synthceph.alignment.template import template_points
from synthceph.ceph.analysis import MAYBE_APART, TEETH_APART
from synthceph.ceph.evaluation import icc, summary
from synthceph.ceph.norms import Patient, read_norms
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import moved
from synthceph.imaging.markups import write_markups

# The mean landmarks of Kim et al., Sensors 2021, Table 3: pixels right and down, at 10 to the millimetre.
PIXELS = {
    "N": (1642.71, 564.09), "Or": (1561.92, 819.48), "Po": (851.02, 827.38), "ANS": (1665.24, 1052.13),
    "A": (1642.36, 1105.75), "Mx1r": (1618.64, 1134.80), "Is": (1697.26, 1314.39), "Id": (1655.10, 1392.60),
    "Ii": (1677.85, 1305.05), "Md1r": (1596.45, 1453.87), "B": (1607.09, 1506.37), "Pog": (1613.85, 1601.34),
    "Me": (1555.66, 1663.93), "Go": (992.75, 1373.97), "Pop": (1434.15, 1263.29),
}  # fmt: skip
MEAN = {name: np.array([x, y, 0]) / 10 for name, (x, y) in PIXELS.items()}
CHECK = {
    "FMA": 27.89, "IMPA": 91.42, "FMIA": 60.69, "Facial angle": 87.77, "Convexity": 3.26, "A-B plane": -3.44,
    "Occlusal cant": 11.02, "Interincisal": 127.68, "L1 to OP": 18.29, "U1 to A-Pog": 6.68, "ANB": 2.13,
    "U1-NA": 23.68, "U1-NA mm": 5.50, "L1-NB": 26.51, "L1-NB mm": 6.31, "Wits": -3.75, "A to N-perpendicular": -0.64,
    "Pog to N-perpendicular": -4.04, "Lower face height": 62.15, "L1 to A-Pog": 4.69, "Overjet": 2.08, "Overbite": 0.57,
}  # fmt: skip
JAW = ("Ii", "Id", "Md1r", "B", "Pog", "Me", "Go")


def measured(points, **options):
    return {one.name: one for one in synthceph.measure(points, **options)}


def values(points, **options):
    return {name: one.value for name, one in measured(points, **options).items() if one.value is not None}


def shifted(names, by, points=MEAN):
    return points | {name: points[name] + by for name in names}


@pytest.mark.parametrize(
    "matrix", [np.eye(4), np.diag([-1, 1, 1, 1]), pose((70, 160, -20), (9, 9, 400))], ids=["right", "left", "any"]
)
def test_the_papers_mean_face_gives_the_check_values_facing_any_way(matrix):
    assert values({name: moved(at, matrix) for name, at in MEAN.items()}) == pytest.approx(CHECK, abs=0.011)


def test_a_class_iii_face_reads_negative():
    found = values(shifted(JAW, [9, 0, 0]))
    assert found["ANB"] < -2 and found["Convexity"] < -5 and found["Overjet"] < -5 and found["A-B plane"] > 3


def test_an_open_bite_reads_negative_and_is_flagged_unless_the_teeth_are_seen_to_meet():
    points = shifted(("Is", "Mx1r"), [0, -5, 0])
    assert measured(points)["Overbite"].value < -4 and measured(points)["ANB"].flag == MAYBE_APART
    assert not measured(points, teeth_meet=True)["ANB"].flag


def test_teeth_apart_flag_only_the_measures_that_span_the_jaws():
    found = measured(shifted(("Ii", "LMT", "LPM", "B", "Me"), [0, 0, -5], template_points()))
    assert {found[name].flag for name in ("ANB", "FMA", "Overbite", "Lower face height")} == {TEETH_APART}
    assert {found[name].flag for name in ("SNA", "IMPA", "U1-NA", "Mandibular length")} == {""}


def test_with_sella_the_angles_add_up_and_wits_has_its_norm():
    found = measured(template_points(), patient=Patient(sex="M"))
    assert found["SNA"].value - found["SNB"].value == pytest.approx(found["ANB"].value)
    assert 76 < found["SNA"].value < 88 and 95 < found["U1-SN"].value < 120 and 52 < found["Y-axis"].value < 66
    assert found["Upper lip to E-line"].value < 0 and found["Wits"].norm.norm == -1
    assert measured(MEAN, patient=Patient(sex="M"))["Wits"].norm is None


def test_without_frankfort_the_dental_measures_remain_and_the_rest_are_blank():
    jaws = {name: at for name, at in MEAN.items() if name not in ("N", "Or", "Po")}
    assert set(values(jaws)) >= {"IMPA", "Interincisal", "Wits", "Overjet", "Overbite"}
    assert values(jaws) == pytest.approx({name: CHECK[name] for name in values(jaws)}, abs=0.011)
    assert (measured(jaws)["FMA"].value, measured(jaws)["FMA"].flag) == (None, "Needs Or, Po")


def test_coinciding_points_and_an_unknown_scale_leave_blanks():
    assert "IMPA" not in values(MEAN | {"Md1r": MEAN["Ii"]})
    assert {one.measure.unit for one in measured(MEAN, mm_per_unit=None).values() if one.value is not None} == {"deg"}


def test_a_millimetre_of_doubt_moves_an_incisor_by_degrees():
    found = measured(MEAN, errors_mm=dict.fromkeys(MEAN, 1.0))
    assert 2.5 < found["IMPA"].uncertainty < 5.5 and found["ANB"].uncertainty < 1.2


def test_norms_follow_age_and_sex_and_are_brought_to_true_scale():
    def norm(name, **patient):
        return measured(MEAN, patient=Patient(**patient))[name].norm

    assert norm("Lower face height", sex="F").norm == pytest.approx(66.7 / 1.08, abs=0.05)
    assert norm("Lower face height") is None and norm("Lower face height", sex="F", age=9) is None
    assert norm("Pog to N-perpendicular", age=9).norm == -7


@pytest.mark.parametrize(
    "text",
    [
        "measure,norm,sd\nFMA,27.5,4.1\n",
        "sep=;\nOur norms, 2026;;\nmeasure;norm;sd\nFMA;27,5;4,1\n",
        "\ufeffMeasure ;Norm;SD\r\nfma;27,5;4,1\r\n;;\r\n",
        'sd\tmeasure\tnorm\n"4,1"\t FMA\t27.5',
    ],
)
def test_a_clinics_norms_read_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "norms.csv").write_text(text, encoding="utf-8", newline="")
    found = measured(MEAN, patient=Patient(norms=read_norms(tmp_path / "norms.csv")))
    assert str(found["FMA"].norm) == "27.5 ± 4.1" and found["ANB"].norm is None


@pytest.mark.parametrize(
    ("row", "cause"), [("FAM,25", "no measure"), ("FMA,27,5", "more cells"), ("FMA,high", "Row 2")]
)
def test_an_ambiguous_norm_is_refused(tmp_path, row, cause):
    (tmp_path / "norms.csv").write_text(f"measure,norm\n{row}\n")
    with pytest.raises(SynthCephError, match=cause):
        read_norms(tmp_path / "norms.csv")


def test_the_command_measures_markups_in_any_order_with_paired_points(cli, tmp_path):
    points = {name.upper(): at for name, at in MEAN.items() if name != "Go"}
    points |= {"Go L": MEAN["Go"] + [1, 0, 45], "Go R": MEAN["Go"] - [1, 0, 45], "Comment": np.zeros(3)}
    names = random.Random(0).sample(list(points), len(points))
    write_markups(
        tmp_path / "a.mrk.json",
        {name: moved(points[name], pose((30, 40, 50))) for name in names},
        dict.fromkeys(names, ""),
    )
    assert cli("measure", tmp_path / "a.mrk.json", "-o", tmp_path / "a.csv") == (0, "")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert list(rows[0])[:4] == ["measure", "value", "unit", "norm"]
    assert {row["measure"]: float(row["value"]) for row in rows if row["value"]} == pytest.approx(CHECK, abs=0.011)


def test_the_icc_is_shrout_and_fleisss():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert icc(ratings) == pytest.approx(0.29, abs=0.005)


def test_an_unplaced_point_counts_as_a_miss():
    found = summary(np.array([1, 1, 3.5, np.inf]))
    assert (found["unplaced"], found["SDR 2 mm (%)"], found["SDR 4 mm (%)"]) == (1, 50, 75)
