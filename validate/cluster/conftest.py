from collections.abc import Iterator

import pytest

from cluster.slurm_cluster import Cluster, Unavailable


@pytest.fixture(scope="session")
def slurm() -> Iterator[Cluster]:
    try:
        with Cluster() as cluster:
            yield cluster
    except Unavailable as reason:
        pytest.skip(f"Slurm cannot be started here: {reason}")
