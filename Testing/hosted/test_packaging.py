import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT

SHIPPED = ("SynthCBCT", "CephLandmarks", "synthceph")
SELF_TESTS = """
import sys
from pathlib import Path
import slicer
from host import Host
host = Host(Path(sys.argv[1]), sys.argv[2:])
for name, test in slicer.selfTests.items():
    host.open(name)
    test()
host.quit()
assert "torch" not in sys.modules, "Slicer's own process must never import torch"
print(sys.modules["synthceph"].__file__)
"""
LAYERS = ("imaging", "learning", "alignment", "synthesis ceph", "scene")


def run(*command, cwd, path=""):
    ended = subprocess.run(command, cwd=cwd, env=os.environ | {"PYTHONPATH": str(path)}, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def shipped_files():
    files = (path.relative_to(ROOT) for name in SHIPPED for path in (ROOT / name).rglob("*") if path.is_file())
    return [path for path in files if "__pycache__" not in path.parts and path.name != "CMakeLists.txt"]


def built_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Of the files as they stand, committed or not."""
    git = (
        "git",
        f"--git-dir={folder / '.git'}",
        "--work-tree=.",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
    )
    run("git", "init", folder, cwd=ROOT)
    run(*git, "add", "pyproject.toml", "README.md", "LICENSE.txt", "synthceph", cwd=ROOT)
    run(*git, "commit", "--message=Test", cwd=ROOT)
    return f"git+{folder.as_uri()}"


def self_tests(tmp_path, *folders):
    """Returns the file that the package was imported from."""
    return Path(
        run(
            sys.executable, "-c", SELF_TESTS, tmp_path / "home", *folders, cwd=tmp_path, path=ROOT / "Testing"
        ).splitlines()[-1]
    )


def test_a_dropped_checkout_works_with_the_package_not_installed(tmp_path):
    assert self_tests(tmp_path, ROOT / "SynthCBCT", ROOT / "CephLandmarks") == ROOT / "synthceph" / "__init__.py"


def test_cmake_lays_out_every_shipped_file_and_the_self_tests_pass_there(tmp_path):
    cmake = shutil.which("cmake", path=Path(sys.executable).parent)
    run(
        cmake, "-S", ROOT, "-B", tmp_path / "build", f"-DSlicer_DIR={ROOT / 'Testing' / 'host' / 'cmake'}", cwd=tmp_path
    )
    built = tmp_path / "build" / "qt-scripted-modules"
    expected = {path if path.parts[0] == "synthceph" else Path(*path.parts[1:]) for path in shipped_files()}
    assert {path.relative_to(built) for path in built.rglob("*") if path.is_file()} == expected
    assert (tmp_path / "build" / "tests.txt").read_text().split() == ["SynthCBCT.py", "CephLandmarks.py"]
    assert self_tests(tmp_path, built) == built / "synthceph" / "__init__.py"


def installed(source, site):
    options = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site)
    run(sys.executable, "-m", "pip", "install", *options, source(site.with_suffix(".source")), cwd=site.parent)
    files = (path for folder in ("bin", "synthceph") for path in (site / folder).rglob("*") if path.is_file())
    return {path.relative_to(site): path.read_bytes() for path in files}


def test_a_wheel_and_a_git_url_install_the_same_and_the_demo_runs_outside_the_checkout(tmp_path):
    assert installed(built_wheel, tmp_path / "site") == installed(git_url, tmp_path / "other")
    run(tmp_path / "site" / "bin" / "synthceph", "demo", "-o", tmp_path / "out", cwd=tmp_path, path=tmp_path / "site")
    assert json.loads((tmp_path / "out" / "demo_head" / "result.json").read_text())["summary"]["placed"] == 15
    assert (tmp_path / "out" / "demo_zte" / "bone.stl").stat().st_size > 5e6
    shutil.rmtree(tmp_path / "out")


def test_the_models_and_the_demo_head_keep_to_their_sizes():
    sizes = {path: (ROOT / path).stat().st_size for path in shipped_files() if "models" in path.parts}
    assert sum(sizes.values()) < 40e6 and sizes[Path("synthceph/models/template/head.nrrd")] < 3e6


def test_entry_files_are_ascii_and_alone_at_the_top_of_their_folders():
    for name in SHIPPED[:2]:
        assert list((ROOT / name).glob("*.py")) == [ROOT / name / f"{name}.py"]
        assert (ROOT / name / f"{name}.py").read_bytes().isascii()


def test_imports_point_one_way():
    level = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
    for path in (path for path in shipped_files() if path.suffix == ".py" and path.parts[0] == "synthceph"):
        nodes = list(ast.walk(ast.parse((ROOT / path).read_bytes())))
        imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        imported += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        own = path.parts[1]
        for top, other, *_ in (f"{name}.".split(".") for name in imported):
            assert own == "scene" or top not in ("slicer", "qt", "ctk"), path
            assert not (top == "synthceph" and own != other and level.get(other, -1) >= level.get(own, 9)), path


def test_training_and_tiling_import_only_torch_numpy_and_safetensors(tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['SimpleITK', 'scipy', 'vtkmodules', 'PIL', 'pydicom']));"
        "import synthceph.cli.commands, synthceph.training_runs, synthceph.ceph.training, synthceph.synthesis.training,"
        " synthceph.synthesis.parts_training; print('imported')"
    )
    assert run(sys.executable, "-c", script, cwd=tmp_path, path=ROOT) == "imported\n"
