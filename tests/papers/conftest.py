import pytest

from cervirisk.papers.reproduce.experiment import ExperimentInputs
from cervirisk.papers.reproduce.targets import read_targets


@pytest.fixture(scope="session")
def uci_inputs(uci_path):
    """The default targets of the public cohort, with seed 0 and the settings of the papers."""
    return ExperimentInputs(read_targets(uci_path, []), seed=0, settings={})
