"""make cuda-report, on kernels whose resources are known from their source."""

import json
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, launch

SOURCE = """
template <int blocks> __global__ void __launch_bounds__(1024, blocks) hold(volatile float *x)
{
    float kept[40];
    for (int i = 0; i < 40; i++) kept[i] = x[i];
    for (int i = 0; i < 40; i++) x[i] = kept[39 - i];
}
template __global__ void hold<1>(volatile float *); /* may have 64 registers */
template __global__ void hold<2>(volatile float *); /* and this 32 */

__global__ void __launch_bounds__(256) share(float *x)
{
    __shared__ float tile[10240];
    tile[threadIdx.x] = *x;
    __syncthreads();
    *x = tile[(int)*x];
}
"""


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_spills_and_occupancy(tmp_path):
    (tmp_path / "k.cu").write_text(SOURCE)
    command = ["nvcc", "-arch=sm_80", "--resource-usage", "-c", "k.cu"]
    with open(tmp_path / "k.ptxas", "w") as notes:
        subprocess.run(command, cwd=tmp_path, stderr=notes, check=True)

    def report(patterns, dynamic_bytes=0):
        launches = {"k hold<1>": [1024, 0], "k hold<2>": [1024, 0], "k share": [256, dynamic_bytes]}
        (tmp_path / "k.json").write_text(json.dumps(launches))
        (tmp_path / "rules.txt").write_text(patterns)
        command = [
            sys.executable,
            ROOT / "run/packaging/cuda_report.py",
            "k.ptxas",
            "k.json",
            "rules.txt",
        ]
        return launch(command, cwd=tmp_path)

    done = report("# a comment\n\nhold<1>\r\n")
    assert done.statuses == [0], done.stderr
    rows = {line.split()[-1]: line.split() for line in done.stdout.splitlines()[2:]}
    # Four blocks of 40 + 1 KiB fit into 164 KiB: 32 of the 64 warps.
    assert [rows["share"][i] for i in (0, 1, 5, 6)] == ["80", "256", "40960", "50%"]
    assert (rows["hold<1>"][6], rows["hold<2>"][6]) == ("50%", "100%")
    # With 1 KiB of dynamic shared memory, only three do.
    assert report("", 1024).stdout.split()[-4:] == ["41984", "38%", "k", "share"]

    done = report("hold\nrenamed\n")
    assert done.statuses == [1]
    faults = ["rules.txt:1: k hold<2> spills on sm_80", "rules.txt:2: no kernel matches renamed"]
    assert done.stderr.splitlines() == faults
