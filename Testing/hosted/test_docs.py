import re

from support import ROOT
from synthceph.ceph.measures import MEASURES


def examples():
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "scripting.md").read_text(encoding="utf-8"), re.DOTALL)


def test_the_console_example_runs(host, tmp_path):
    exec(examples()[0], {"zte_node": host.samples["Demo ZTE (simulated)"](None), "folder": tmp_path})
    assert {path.name for path in tmp_path.glob("*/*")} >= {"mandible.stl", "report.pdf"}


def test_the_plain_python_example_runs(tmp_path, capsys):
    exec(examples()[1], {"folder": tmp_path})
    assert (tmp_path / "sycbct.nrrd").exists() and "surface RMS" in capsys.readouterr().out


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_manual_lists_every_measure():
    page = (ROOT / "docs" / "measurements.md").read_text(encoding="utf-8")
    assert [name for name in MEASURES if name not in page] == []
