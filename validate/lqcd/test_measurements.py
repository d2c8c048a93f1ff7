"""Many sources, hadrons, Coulomb gauge, ensembles and their picture. The validation suite holds
these against MILC; here they are held against numpy and against each other."""

import json
import xml.etree.ElementTree as ET
from pathlib import Path

import h5py
import numpy as np
import pytest

from harness import CONFIGS, ROOT, cuda_counts, launch, refused

SMALL = ["--lattice", "2,4,2,8", "--beta", 5.7, "--sweeps", 3]
ROUGH = ["--lattice", "4,4,4,8", "--beta", 5.7, "--sweeps", 3]
STOP = ["--checkpoint", "c.h5", "--time-limit", 1e-6]
close = np.testing.assert_allclose


def numbers(results):
    """All correlators of a report, in one list."""
    hadrons = [
        c[part] for c in results.get("hadrons", {}).values() for part in ("real", "imaginary")
    ]
    return np.concatenate([np.ravel(rows) for rows in [results["pion"], *hadrons]])


@pytest.mark.parametrize(("case", "grid"), [("sources", "2,2,1,1"), ("mesons", "1,1,1,3")])
def test_milcs_rows_on_other_ranks(solve, case, grid):
    flags = ["--grid", grid, "--threads", 1, "--verify"]
    done = solve(CONFIGS / f"lqcd/suite/{case}.ini", *flags, ranks=np.prod(json.loads(f"[{grid}]")))
    assert done.report["verification"]["verdict"] == "PASSED"
    assert "check.expected.hadrons" in done.stdout


def test_sources_share_links_and_iterations(solve):
    case = [*ROUGH, "--action", "hisq", "--masses", "0.2,0.01,0.2", "--tolerance", 1e-11]
    times = ["--source-times", "0,6,2,4"]
    together, apart = solve(*case, *times), solve(*case, *times, "--batch", 1)
    each = [together.results["sources"][t]["pion"] for t in "0246"]
    close(each[3], solve(*case, "--origin", "0,0,0,6").results["pion"], rtol=1e-8)
    close(together.results["pion"], np.mean(each, axis=0), rtol=1e-14)
    close(together.results["pion"], apart.results["pion"], rtol=1e-8)
    assert together.results["iterations"] < 0.6 * apart.results["iterations"]
    assert together.results["global_sums"] < apart.results["global_sums"] / 3
    assert together.results["polishing_iterations"] < 20
    assert together.results["single_precision_iterations"] > together.results["iterations"] / 5
    assert (together.results["batches"], apart.results["batches"]) == (1, 4)
    assert (
        together.report["timings"]["links"]["calls"]
        == apart.report["timings"]["links"]["calls"]
        == 1
    )


def test_one_light_source_is_solved_as_a_block(solve):
    """With 16 sites along x, the lanes of a vector also lie a quarter of the box apart."""
    case = ["--lattice", "16,4,2,4", *ROUGH[2:], "--action", "hisq", "--masses", "0.01,0.1"]
    case += ["--verify"]
    block, plain = solve(*case, backend="cpu"), solve(*case, "--batch", 1, backend="cpu")
    close(block.results["pion"], plain.results["pion"], rtol=1e-8)
    assert block.results["iterations"] < 0.9 * plain.results["iterations"]
    assert block.results["polishing_iterations"] < 10


def test_a_krylov_space_that_runs_out_does_no_harm(solve):
    """Free quarks from walls have only a few different eigenvalues."""
    case = [*SMALL[:-1], 0, "--action", "hisq", "--masses", "0.02,0.1", "--source", "wall"]
    done = solve(*case, "--source-times", "0,1,2,5", "--verify", build="sanitized", backend="cuda")
    close(done.results["pion"], solve(*case).results["pion"], rtol=1e-7, atol=1e-20)
    assert done.results["gauge_fixing"] == {"functional": 1, "divergence": 0, "sweeps": 0}


def test_batches_fit_the_memory(solve):
    case = ["--lattice", "32,32,32,32", "--action", "hisq", "--masses", 0.005, "--dry-run"]
    case += ["--source-times", ",".join(map(str, range(12)))]
    roomy = solve(*case, "--memory", 1e6).results
    tight = solve(*case, "--memory", roomy["host_memory_per_rank"] - 100).results
    assert (roomy["batches"], roomy["batch_size"]) == (2, 6)
    assert (tight["batches"], tight["batch_size"]) == (3, 4)
    assert tight["host_memory_per_rank"] < roomy["host_memory_per_rank"] - 100


def test_mesons_stay_on_the_device():
    case = [*ROUGH[:-1], 0, "--action", "hisq", "--masses", "1,2", "--tolerance", 1e-3]
    plain, mesons = (cuda_counts("lqcd", *case, *more)[1][0] for more in ([], ["--mesons"]))
    assert mesons["bytes_down"] - plain["bytes_down"] == (3 + 2) * 8 * 8 * 16  # rows, corners, nt


def test_masses_of_free_wilson_quarks(solve):
    """At rest a quark has the energy E = log(1 / (2 kappa) - 3), and a meson the sum M of two.
    Forward in time the axial current then equals the density, which gives sinh(M) / 2."""
    kappas = np.array([0.1, 0.09])
    quarks = ["--action", "clover", "--kappa", "0.1,0.09", "--csw", 0, "--source", "wall"]
    field = ["--lattice", "2,2,2,32", "--beta", 6, "--sweeps", 0, "--tolerance", 1e-13]
    results = solve(*field, *quarks, "--mesons", "--plateau", "3,6").results
    energies = np.log(1 / (2 * kappas) - 3)
    pairs = energies[[0, 0, 1]] + energies[[0, 1, 1]]
    assert results["meson_pairs"] == [[0.1, 0.1], [0.1, 0.09], [0.09, 0.09]]
    close(results["effective_mass_plateau"], 2 * energies, rtol=1e-7)
    for name in ("pion5", "rho", "a4p", "a4a4"):
        close(results["hadrons"][name]["effective_mass_plateau"], pairs, rtol=1e-6)
    close(results["pcac_mass_plateau"], np.sinh(pairs) / 2, rtol=1e-6)


def read_links(path, extents=(4, 4, 4, 8)):
    return np.fromfile(path, "c8", offset=96).astype("c16").reshape(*extents[::-1], 4, 3, 3)


def test_coulomb_gauge(solve, tmp_path):
    point = ["--action", "hisq", "--masses", 0.3, "--mesons"]
    fixed = solve(
        *ROUGH, *point, "--gauge-fix", "coulomb", "--save-gauge", tmp_path / "u", ranks=3
    ).results
    links = read_links(tmp_path / "u")[..., :3, :, :]
    field = (links - links.conj().swapaxes(-1, -2)) / 2j
    field -= np.trace(field, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) / 3
    d = sum(field[..., i, :, :] - np.roll(field[..., i, :, :], 1, axis=3 - i) for i in range(3))
    facts = fixed["gauge_fixing"]
    assert facts["divergence"] < 1e-8 and facts["functional"] > 0.8
    close(facts["functional"], np.trace(links, axis1=-2, axis2=-1).real.mean() / 3, rtol=1e-7)
    close(facts["divergence"], np.vdot(d, d).real / 3 / 512, rtol=1e-2, atol=1e-13)
    close(numbers(fixed), numbers(solve(*ROUGH, *point).results), rtol=0, atol=1e-10)

    wall = [*point, "--source", "wall"]
    from_file = solve("--gauge", tmp_path / "u", *wall).results
    assert from_file["gauge_fixing"]["sweeps"] == 0
    close(solve(*ROUGH, *wall).results["pion"], from_file["pion"], rtol=1e-6)
    unfixed = solve(*ROUGH, *wall, "--gauge-fix", "none").results
    assert "gauge_fixing" not in unfixed and unfixed["pion"][0][4] < from_file["pion"][0][4] / 2


def jackknife_error(estimates):
    return np.sqrt((len(estimates) - 1) * np.var(estimates, axis=0))


def test_an_ensemble_of_a_chain_or_of_files(solve, tmp_path):
    quarks = ["--action", "asqtad", "--masses", "0.5,0.8", "--mesons", "--source-times", "0,3"]
    more = ["--fields", 4, "--interval", 2, "--save-gauge", "u", "--plateau", "0,1"]
    chain = solve(*SMALL, *quarks, *more, "--output", "o.h5", "--verify", cwd=tmp_path).results
    solve(*SMALL[:-1], 7, "--save-gauge", "v", cwd=tmp_path)
    assert (tmp_path / "v").read_bytes() == (tmp_path / "u.7").read_bytes()
    plaquettes = chain["fields"]["plaquette"]
    assert chain["u0"] == pytest.approx(plaquettes[0] ** 0.25) and chain["n_fields"] == 4
    close(chain["plaquette_error"], np.std(plaquettes, ddof=1) / 2)
    last = solve("--gauge", "u.9", *quarks, "--u0", chain["u0"], cwd=tmp_path).results

    with h5py.File(tmp_path / "o.h5") as file:
        pions, nucleons = file["fields/pion"][()], file["fields/hadrons/nucleon/real"][()]
        close(file["hadrons/rho/real_error"], chain["hadrons"]["rho"]["real_error"])
    close(pions[3], last["pion"], rtol=1e-12)
    close(chain["pion"], pions.mean(axis=0))
    close(chain["pion_error"], pions.std(axis=0, ddof=1) / 2)
    others = (pions.sum(axis=0) - pions) / 3
    masses = np.arccosh((others[..., 3] + others[..., 5]) / (2 * others[..., 4]))
    close(np.array(chain["effective_mass_error"])[:, 3], jackknife_error(masses), rtol=1e-6)
    mean = nucleons.mean(axis=0)
    close(
        np.array(chain["hadrons"]["nucleon"]["effective_mass"])[:, 1].astype(float),
        np.log(mean[:, 1] / mean[:, 3]) / 2,
    )
    close(chain["effective_mass_plateau"], np.array(chain["effective_mass"])[:, :2].mean(axis=1))

    (tmp_path / "list").write_bytes(b'\xef\xbb\xbf# fields\r\nu.3\r\n\r\n "u.5"\r\nu.7 \r\nu.9')
    files = solve("--gauge-list", tmp_path / "list", *quarks, "--u0", chain["u0"], ranks=2).results
    close(numbers(files), numbers(chain), rtol=0, atol=1e-10)
    u0 = solve("--gauge-list", tmp_path / "list", *quarks[:4]).results["u0"]
    assert u0 == pytest.approx(np.mean(plaquettes) ** 0.25)

    start = ["--start", "u.9", "--beta", 5.7, "--sweeps", 0, "--fields", 2, "--interval", 1]
    first, second = solve(*start, cwd=tmp_path).results["fields"]["plaquette"]
    assert first == pytest.approx(plaquettes[3], rel=1e-14) and 0 < abs(second - first) < 0.1


def test_a_bad_field_is_named(solve, tmp_path):
    solve(*SMALL, "--fields", 2, "--interval", 1, "--save-gauge", "u", cwd=tmp_path)
    solve("--lattice", "2,2,2,2", "--beta", 6, "--save-gauge", "other", cwd=tmp_path)
    good = (tmp_path / "u.4").read_bytes()
    (tmp_path / "damaged").write_bytes(good[:-1] + bytes([good[-1] ^ 1]))
    case = ["--gauge-list", "list", "--action", "hisq", "--masses", 0.5, "--max-iterations", 1]
    for name, more, cause in [
        ("missing", [], "list:2: cannot open the gauge file missing"),
        ("damaged", [], "damaged: the file is corrupt"),
        ("other", [], "other: this field is 2x2x2x2, but the lattice is 2x4x2x8"),
        ("u.4", ["--output", "u.4"], "list:2: an output would overwrite the input u.4"),
        ("u.4", ["--json", "u.4"], "list:2: an output would overwrite the input u.4"),
    ]:
        (tmp_path / "list").write_text(f"u.3\n{name}\n")
        assert cause in refused("lqcd", *case, *more, cwd=tmp_path)
    assert (tmp_path / "u.4").read_bytes() == good
    assert "u.3: mass 0.5 has the residual" in solve(*case, status=1, cwd=tmp_path).stderr


BLOCK = "hisq --masses 1,3,2 --naik-epsilon 0,-0.1,0 --source-times 4,0,2 --batch 3 --fields 2"


@pytest.mark.parametrize(
    ("quarks", "restarts"),
    [
        (
            BLOCK,
            {"solutions/even/5": "--memory 1", "kept/6": "", "ensemble": "--backend reference"},
        ),
        ("clover --kappa 0.02,0.01 --csw 1 --source wall --precision double", {"kept/1": ""}),
    ],
    ids=["hisq", "clover"],
)
def test_a_measurement_goes_on_from_its_checkpoints(solve, tmp_path, quarks, restarts):
    """It stops at every chance. Two ranks finish it from the first checkpoint with each dataset."""
    case = [*SMALL[:-1], 1, "--action", *quarks.split(), "--mesons", "--threads", 1]
    case += ["--interval", 1] * ("--fields" in case) + ["--tolerance", 1e-8, "--slice-tolerance", 0]
    want, again, left = solve(*case).results, [], dict(restarts)
    while left:
        solve(*case, *STOP, *again, status=75, cwd=tmp_path)
        again = ["--restart", tmp_path / "c.h5"]
        with h5py.File(tmp_path / "c.h5") as file:
            reached = [dataset for dataset in left if dataset in file]
        for dataset in reached:
            done = solve(*case, *again, *left.pop(dataset).split(), ranks=2)
            assert "solved again" not in done.stderr
            close(numbers(done.results), numbers(want), rtol=1e-7, atol=1e-8)
            close(done.results.get("pion_error", 0), want.get("pion_error", 0), rtol=0, atol=1e-8)


def test_a_checkpoint_leaves_out_the_empty_parity(solve, tmp_path):
    case = [*ROUGH[:-1], 0, "--action", "hisq", "--masses", "0.02,0.03", "--origin", "1,0,0,0"]
    solve(*case, *STOP, status=75, cwd=tmp_path)
    with h5py.File(tmp_path / "c.h5") as file:
        assert list(file["solutions"]) == ["odd"]
        assert file["solutions/odd/1"].shape == (8, 4, 4, 2, 3, 3, 2)


def test_solves_in_another_gauge_are_not_taken_up(solve, tmp_path):
    """So it is with the checkpoints of wall sources from before they fixed the gauge."""
    case = [*SMALL[:-1], 1, "--action", "hisq", "--masses", 0.05, "--source", "wall"]
    solve(*case, *STOP, status=75, cwd=tmp_path)
    solve(*case, *STOP, "--restart", "c.h5", status=75, cwd=tmp_path)
    with h5py.File(tmp_path / "c.h5", "r+") as file:
        del file["solves/gauge_checksum"]
    done = solve(*case, "--restart", "c.h5", cwd=tmp_path)
    assert (
        "in another gauge" in done.stderr and done.results["pion"] == solve(*case).results["pion"]
    )


def test_stored_checkpoint_of_an_ensemble_goes_on(solve):
    case = ["--lattice", "2,2,2,4", "--beta", 6, "--sweeps", 1, "--fields", 2, "--interval", 1]
    case += ["--action", "hisq", "--masses", 0.1, "--source-times", "0,1"]
    resumed = solve(*case, "--restart", Path(__file__).with_name("checkpoint_1_ensemble.h5"))
    assert "flops" not in resumed.report["timings"]["heatbath"]
    close(resumed.results["pion_error"], solve(*case).results["pion_error"], rtol=1e-6)


def test_the_picture(solve, tmp_path):
    quarks = [
        "--action",
        "clover",
        "--kappa",
        "0.1,0.08",
        "--csw",
        0,
        "--mesons",
        "--plateau",
        "2,3",
    ]
    report = solve(*SMALL, "--fields", 3, "--interval", 1, *quarks).report
    (tmp_path / "r.json").write_text(json.dumps(report))
    done = launch([ROOT / "run/masses", "r.json"], cwd=tmp_path)
    assert done.statuses == [0], done.stderr
    results = report["results"]
    mass, error = results["effective_mass_plateau"][0], results["effective_mass_plateau_error"][0]
    printed = done.stdout.splitlines()[0].removeprefix("pion 0.1: ").rstrip(")").split("(")
    unit = 10.0 ** -len(printed[0].split(".")[1])
    close([float(printed[0]), int(printed[1]) * unit], [mass, error], rtol=0, atol=unit)
    svg = ET.parse(tmp_path / "r.svg").getroot()
    tips = [title.text for title in svg.iter("{http://www.w3.org/2000/svg}title")]
    assert f"pion 0.1: 2, {results['effective_mass'][0][2]:.4g}" in tips
    assert {tip for tip in tips[1:] if ":" not in tip} == {
        "pion 0.1",
        "pion 0.08",
        "rho 0.1",
        "rho 0.08",
    }

    (tmp_path / "cut.json").write_text(json.dumps(report)[:-9])
    for arguments, cause in [
        (["r.json", "--hadrons", "eta"], "only pion, pion5"),
        (["cut.json"], "not a whole"),
    ]:
        done = launch([ROOT / "run/masses", *arguments], cwd=tmp_path)
        assert done.statuses == [2] and cause in done.stderr
