import pytest

from harness import run


@pytest.fixture
def solve():
    """Run tercet-lqcd, on the cpu back end unless another is named."""

    def solve(*arguments, backend="cpu", build=None, **options):
        build = build or ("emulated" if backend == "cuda" else "native")
        return run("lqcd", "--backend", backend, *arguments, build=build, **options)

    return solve
