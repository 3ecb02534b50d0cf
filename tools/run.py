"""Sets up `.venv` on a fresh machine, then runs the demo, the tests or a benchmark.

python3 tools/run.py demo
python3 tools/run.py test [PYTEST ARGUMENTS]
python3 tools/run.py benchmark NAME [ARGUMENTS]
"""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# For Qt and VTK off screen, the DICOM validator, a decimal-comma locale, and the tools that the tests call.
DEBIAN_PACKAGES = (
    *("libgl1", "libegl1", "libosmesa6", "libxkbcommon0", "libdbus-1-3", "libfontconfig1", "libglib2.0-0"),
    *("fonts-dejavu-core", "dicom3tools", "locales", "procps", "make", "g++", "git"),
)


def run(*command: str | Path) -> None:
    if status := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(status)


def install_python_packages(*extras: str) -> None:
    """The dependencies alone. The package runs from the checkout, as it does in Slicer."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = project["dependencies"] + [name for extra in extras for name in project["optional-dependencies"][extra]]
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    run(PYTHON, "-m", "pip", "install", "--quiet", *wanted)


def install_debian_packages() -> None:
    if shutil.which("apt-get") and subprocess.run(["dpkg", "-s", *DEBIAN_PACKAGES], capture_output=True).returncode:
        apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "--yes", "--no-install-recommends", *DEBIAN_PACKAGES)


match sys.argv[1:]:
    case ["demo"]:
        install_python_packages("tested")
        run(PYTHON, "-m", "synthceph", "demo", "-o", "demo-output")
    case ["test", *arguments]:
        install_debian_packages()
        install_python_packages("tested", "test")
        # The tests' volumes are too small to keep several threads busy, so two processes take one each.
        os.environ.update(OMP_NUM_THREADS="1", ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")
        tests = ["pytest", "--numprocesses=2", "--dist=loadfile", *arguments]
        for check in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], tests):
            run(PYTHON, "-m", *check)
    case ["benchmark", name, *arguments]:
        install_debian_packages()
        install_python_packages("tested", "test", "peers", "train")
        os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "Testing")])
        run(PYTHON, "-m", f"benchmarks.{name}", *arguments)
    case _:
        sys.exit(__doc__)
