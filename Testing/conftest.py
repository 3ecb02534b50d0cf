import pytest
import SimpleITK as sitk

import synthceph
from support import head, jaws_zte
from synthceph.cli import main


@pytest.fixture(scope="session")
def traced():
    return synthceph.trace(head())


@pytest.fixture(scope="session")
def synthesized():
    return synthceph.synthesize(jaws_zte())


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    sitk.WriteImage(head(), folder / "head.nrrd")
    sitk.WriteImage(jaws_zte(), folder / "zte.nrrd")
    return folder


@pytest.fixture
def cli(capsys):
    """Runs the command line, and gives its exit status and what it printed as errors."""

    def run(*arguments):
        return main([*map(str, arguments), "--quiet"]), capsys.readouterr().err

    return run
