from collections.abc import Iterator

import pytest

from cluster.slurm_cluster import Cluster, Unavailable
from harness import ENVIRONMENT, WITH_OPEN_MPI

OPEN_MPI_BETWEEN_NODES = {
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


@pytest.fixture(scope="session")
def slurm() -> Iterator[Cluster]:
    try:
        with Cluster() as cluster:
            if WITH_OPEN_MPI:
                cluster.env |= ENVIRONMENT | OPEN_MPI_BETWEEN_NODES
                cluster.site.write_text(f"{cluster.site.read_text()}LAUNCHER=(srun --mpi=pmix)\n")
            yield cluster
    except Unavailable as reason:
        pytest.skip(f"Slurm cannot be started here: {reason}")
