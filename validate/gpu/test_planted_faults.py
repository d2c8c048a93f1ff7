"""The list of planted faults still fits the sources. validate/planted-faults tries them."""

import pytest

from faults import build
from faults.__main__ import is_caught, trials_of
from faults.fault import Fault
from tercet import launch, suite


def test_every_fault_has_its_place_and_its_case():
    trials = [(app, trial) for app in launch.APPS for trial in trials_of(app)]
    faults = {trial.fault for _, trial in trials}
    assert len({fault.number for fault in faults}) == len(faults) >= 40
    assert all("PLANTED" in fault.new for fault in faults)
    assert set(build.changed_files(faults)) > {fault.file for fault in faults}
    assert {f"{app}/{trial.case}" for app, trial in trials} <= {case.name for case in suite.cases()}


def test_text_that_is_gone_is_named():
    with pytest.raises(ValueError, match="the text of 'old' 0 times"):
        build.changed_files({Fault("old", "Makefile", "no such text", "PLANTED")})


@pytest.mark.parametrize(
    ("failure", "caught"),
    [
        ("wrong expected.pion, ward_identity", True),
        ("exit status 1: the solver did not converge", True),
        ("wrong expected.pion", False),
        ("exit status 1: CUDA shim: a warp operation waits", False),
        ("exit status 139: Segmentation fault", False),
        ("", False),
    ],
)
def test_only_verification_counts_as_catching(failure, caught):
    assert is_caught(failure) == caught
