"""Sets up a fresh machine, then runs the demo, the tests or a benchmark.

python3 tools/run.py demo
python3 tools/run.py test
python3 tools/run.py benchmark NAME [ARGUMENTS]
"""

import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = Path("Scripts/python.exe" if os.name == "nt" else "bin/python")
SLICER_PYTHON = "3.12"
# For Qt and VTK off screen, the DICOM validator, a decimal-comma locale, and the tools that the tests call.
DEBIAN_PACKAGES = (
    *("libgl1", "libegl1", "libosmesa6", "libxkbcommon0", "libdbus-1-3", "libfontconfig1", "libglib2.0-0"),
    *("fonts-dejavu-core", "dicom3tools", "locales", "procps", "make", "g++", "git"),
)


def run(*command: str | Path, **variables: str) -> None:
    if status := subprocess.run(command, cwd=ROOT, env=os.environ | variables).returncode:
        sys.exit(status)


def uv() -> Path:
    """It installs several times faster than pip, and lets both environments share PyTorch's libraries."""
    python = ROOT / ".venv" / PYTHON
    if not python.with_stem("uv").exists():
        venv.create(python.parents[1], with_pip=True, clear=True)
        run(python, "-m", "pip", "install", "--quiet", "uv")
    return python.with_stem("uv")


def plain_python(*extras: str) -> Path:
    """The version that runs this script, with the latest libraries."""
    return with_packages(ROOT / ".venv" / PYTHON, "latest", *extras)


def slicer_python(*extras: str) -> Path:
    """The Python that Slicer embeds. If the machine lacks it, uv fetches it."""
    python = ROOT / ".venv-slicer" / PYTHON
    if not python.exists():
        run(uv(), "venv", "--quiet", "--python", SLICER_PYTHON, python.parents[1], PYENV_VERSION=SLICER_PYTHON)
    return with_packages(python, "slicer", *extras)


def with_packages(python: Path, *extras: str) -> Path:
    """The dependencies alone. The package runs from the checkout, as it does in Slicer."""
    chosen = (f"--extra={extra}" for extra in extras)
    run(uv(), "pip", "install", "--quiet", "--python", python, "--requirements=pyproject.toml", *chosen)
    return python


def install_debian_packages() -> None:
    if shutil.which("apt-get") and subprocess.run(["dpkg", "-s", *DEBIAN_PACKAGES], capture_output=True).returncode:
        apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "--yes", "--no-install-recommends", *DEBIAN_PACKAGES)


match sys.argv[1:]:
    case ["demo"]:
        run(plain_python(), "-m", "synthceph", "demo", "-o", "demo-output")
    case ["test"]:
        install_debian_packages()
        plain = plain_python("test")
        with ThreadPoolExecutor() as pool:
            hosted = pool.submit(slicer_python, "test")
            for check in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]):
                run(plain, "-m", *check)
        # The tests' volumes are too small to keep several threads busy, so two processes take one each.
        os.environ.update(OMP_NUM_THREADS="1", ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # uv leaves compiling to the first import.
        pytest = ("-m", "pytest", "--numprocesses=2")
        run(plain, *pytest, "--dist=worksteal", "--ignore=Testing/hosted")
        run(hosted.result(), *pytest, "--dist=loadfile", "Testing/hosted")
    case ["benchmark", name, *arguments]:
        install_debian_packages()
        path = os.pathsep.join([str(ROOT), str(ROOT / "Testing")])
        run(slicer_python("test", "peers", "train"), "-m", f"benchmarks.{name}", *arguments, PYTHONPATH=path)
    case _:
        sys.exit(__doc__)
