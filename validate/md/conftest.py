"""Fixtures for the tests of tercet-md."""

import pytest

from md.running import read_vectors, run_md
from md.solution import solution, write_solution
from md.systems import mixture, write_case


@pytest.fixture
def case(tmp_path):
    """The config of the mixture in its skewed cell; its other files lie beside it."""
    return write_case(tmp_path, mixture("skewed"))


@pytest.fixture(scope="session")
def warm_state(tmp_path_factory):
    """The solution's positions and velocities after half a picosecond at 300 K."""
    folder = tmp_path_factory.mktemp("warm")
    heat = {"langevin": "on", "langevinTemp": 300, "langevinDamping": 50, "temperature": 300}
    run_md(write_solution(folder, solution(), heat), "--minimize", 100, "--run", 250)
    return read_vectors(folder / "out.coor"), read_vectors(folder / "out.vel")


@pytest.fixture
def warm(tmp_path, warm_state):
    """Writes a config that goes on from that state, with other settings and with commands."""

    def write(settings=None, commands=""):
        system = solution()
        system.positions, velocities = warm_state
        return write_solution(tmp_path, system, settings, velocities, commands)

    return write
