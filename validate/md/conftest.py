"""Fixtures for the tests of tercet-md."""

import pytest

from md.systems import mixture, write_case


@pytest.fixture
def case(tmp_path):
    """The config of the mixture in its skewed cell; its other files lie beside it."""
    return write_case(tmp_path, mixture("skewed"))
