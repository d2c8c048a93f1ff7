"""HDF5 files: the same on any number of ranks, checked on reading, and whole or absent."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest


@pytest.mark.parametrize(
    ("rows", "writers", "readers"), [(400_000, 3, 2), (2, 4, 1), (11, 1, 4), (0, 2, 2)]
)
def test_written_on_n_ranks_and_read_on_m(toy, tmp_path, rows, writers, readers):
    toy("--rows", rows, "--output", "it's é.h5", ranks=writers)
    done = toy("--stored", "it's é.h5", ranks=readers)
    assert (done.results["stored_rows"], done.report["verification"]["verdict"]) == (rows, "PASSED")
    with h5py.File(tmp_path / "it's é.h5") as file:
        assert np.array_equal(file["group/table"], np.arange(3 * rows).reshape(rows, 3))
        assert file["group/table"].attrs["unit"] == b"metre"
        assert list(file["pair"]) == [7, -7]
        assert json.loads(file.attrs["settings"])["rows"] == rows


def test_format_version_1_still_opens(toy):
    done = toy("--stored", Path(__file__).with_name("format_1.h5"), ranks=2)
    assert (done.results["stored_rows"], done.report["verification"]["verdict"]) == (5, "PASSED")


def flip_a_bit_of_the_data(path):
    content = bytearray(path.read_bytes())
    content[content.index(np.float64(1234).tobytes())] ^= 1
    path.write_bytes(content)


def set_attribute(path, name, value):
    with h5py.File(path, "r+") as file:
        file.attrs.modify(name, value)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (Path.unlink, "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "truncated"),
        (lambda path: path.write_text("text"), "not an HDF5 file"),
        (flip_a_bit_of_the_data, "'group/table' is missing or damaged"),
        (lambda path: set_attribute(path, "format_version", 99), "needs a newer release"),
        (lambda path: set_attribute(path, "program", b"scf"), "not a file that toy wrote"),
    ],
)
def test_damaged_file_is_bad_input(toy, tmp_path, damage, message):
    toy("--rows", 1000, "--output", "a.h5")
    damage(tmp_path / "a.h5")
    assert message in toy("--stored", "a.h5", ranks=4, status=2).stderr


def test_failed_run_leaves_the_older_file(toy, tmp_path):
    (tmp_path / "a.h5").write_text("older")
    done = toy("--output", "a.h5", "--fault", "writing", ranks=3, status=1)
    assert "planted on rank 1" in done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"a.h5", "report.json"}
    assert (tmp_path / "a.h5").read_text() == "older"


@pytest.mark.parametrize("name", ["07:00/a.h5", "nfs:a.h5", "x:", "link.h5"])
def test_colon_in_a_path(toy, tmp_path, name):
    (tmp_path / "07:00").mkdir()
    (tmp_path / "07:00/real.h5").touch()
    (tmp_path / "link.h5").symlink_to("07:00/real.h5")
    toy("--output", name, ranks=2)
    assert h5py.is_hdf5(tmp_path / name)
    assert toy("--stored", name, ranks=2).report["verification"]["verdict"] == "PASSED"


def test_output_goes_through_a_link(toy, tmp_path):
    (tmp_path / "real.h5").touch()
    (tmp_path / "link.h5").symlink_to("real.h5")
    toy("--output", "link.h5")
    assert (tmp_path / "link.h5").is_symlink() and h5py.is_hdf5(tmp_path / "real.h5")
