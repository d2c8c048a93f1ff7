"""The CUDA shim runs correct kernels, and catches each kind of planted fault."""

import pytest

from harness import BUILDS, launch, run_c_test


@pytest.mark.parametrize("build", ["emulated", "sanitized"])
@pytest.mark.parametrize("reverse", ["0", "1"])
def test_correct_kernels_pass(build, reverse):
    run_c_test("common_device", build=build, env={"TERCET_SHIM_REVERSE": reverse})


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [
        ("host argument", "pointer argument does not lie within"),
        ("wrong direction", "target of a copy does not lie within"),
        ("other device", "lies on device 0 while device 1 is current"),
        ("large block", "2048 x 1 x 1 threads is not allowed"),
        ("large shared", "bytes of shared memory are more"),
        ("divergent barrier", "different barriers"),
        ("divergent shuffle", "lanes that never come"),
        ("host read", "Segmentation fault"),
        ("overrun", "Segmentation fault"),
        ("unwritten memory", "nan, not 499500"),
        ("missing event", "nan, not 499500"),
        ("missing wait", "is 0, not 499500"),
        ("missing barrier", "difference at offset 0"),
    ],
)
def test_planted_fault_is_caught(fault, symptom):
    program = BUILDS["emulated"] / "tests" / "common_device"
    done = launch([program], env={"PLANT": fault, "TERCET_SHIM_DEVICES": "2"})
    assert done.statuses != [0]
    assert symptom in done.stderr + done.stdout
