"""The generated photon field, and quarks that carry a charge."""

import h5py
import numpy as np
import pytest

COLD = ["--beta", 6, "--sweeps", 0]
ROUGH = ["--lattice", "4,4,4,6", "--beta", 5.7, "--sweeps", 2]
ACTIONS = {
    "asqtad": ["--action", "asqtad", "--masses", 0.2, "--u0", 1],
    "hisq": ["--action", "hisq", "--masses", 0.2, "--naik-epsilon", -0.1],
    "clover": ["--action", "clover", "--kappa", 0.11, "--csw", 1.3],
}


def read_angles(path):
    """Indexed by t, z, y, x, direction."""
    extents = np.fromfile(path, "i4", 5)[:0:-1]
    return np.fromfile(path, "f4", offset=96).reshape(*extents, 4).astype("f8")


def test_modes_have_the_variance_of_qed_l(solve, tmp_path):
    """In Feynman gauge <|A_mu(k)|^2> = e^2 / sum (2 sin k/2)^2, with none at spatial k = 0
    (Hayakawa and Uno, Prog. Theor. Phys. 120 (2008) 413)."""
    photon = ["--generate-u1", "--alpha", 0.1, "--save-u1", tmp_path / "a"]
    solve("--lattice", "12,8,10,16", *COLD, *photon, ranks=2)
    modes = np.fft.fftn(read_angles(tmp_path / "a"), axes=range(4), norm="ortho")
    k = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(n) for n in modes.shape[:4]], indexing="ij")
    k2 = sum(4 * np.sin(component / 2) ** 2 for component in k)
    kept = (k[1] != 0) | (k[2] != 0) | (k[3] != 0)
    assert abs(modes[~kept]).max() < 1e-6

    order = np.argsort(k2[kept])
    white = (modes[kept] * np.sqrt(k2[kept] / (4 * np.pi * 0.1))[:, None])[order]
    for shell in np.split(white, [100, 1000, 5000]):  # k and -k are one draw
        error = np.sqrt(2 / len(shell))
        covariance = shell.conj().T @ shell / len(shell)
        np.testing.assert_allclose(covariance, np.eye(4), rtol=0, atol=4 * error)
    assert np.mean(abs(white) ** 4) == pytest.approx(2, abs=0.1)  # Gaussian


def test_generated_field_does_not_depend_on_the_ranks(solve, tmp_path):
    def generate(*arguments, **options):
        photon = ["--generate-u1", "--save-u1", tmp_path / "a"]
        solve("--lattice", "6,4,2,10", *COLD, *photon, *arguments, **options)
        return (tmp_path / "a").read_bytes()

    field = generate()
    assert generate(ranks=3) == field
    assert generate("--grid", "2,2,1,1", ranks=4, build="sanitized") == field
    assert generate("--u1-seed", 2) != field


def dense_operator(action, phases):
    """The manual's operators without gluons, as a matrix over sites and spins."""
    shape = phases.shape[:4]
    t, _, y, x = np.indices(shape)
    sites = np.arange(t.size).reshape(shape)

    def hop(mu):
        matrix = np.zeros((t.size, t.size), complex)
        boundary = np.where((mu == 3) & (t == shape[0] - 1), -1, 1)
        matrix[sites, np.roll(sites, -1, 3 - mu)] = boundary * phases[..., mu]
        return matrix

    hops = [hop(mu) for mu in range(4)]
    steps = hops + [h.conj().T for h in hops]
    if action == "clover":
        pauli = np.array([[[0, 1j], [1j, 0]], [[0, -1], [1, 0]], [[1j, 0], [0, -1j]], np.eye(2)])
        gamma = [np.block([[0 * s, s], [s.conj().T, 0 * s]]) for s in pauli]
        m = np.eye(4 * t.size, dtype=complex)
        for mu in range(4):
            m -= 0.11 * np.kron(steps[mu], np.eye(4) + gamma[mu])
            m -= 0.11 * np.kron(steps[mu + 4], np.eye(4) - gamma[mu])
            for nu in range(mu + 1, 4):
                loop = [steps[i] for i in (mu, nu, mu + 4, nu + 4)]
                q = sum(np.linalg.multi_dot(loop[i:] + loop[:i]) for i in range(4))
                m -= 0.11 * 1.3 / 8 * np.kron(q - q.conj().T, gamma[mu] @ gamma[nu])
        return m

    def staples(nu, path, depth=1):
        up, down = (np.linalg.matrix_power(steps[i], depth) for i in (nu, nu + 4))
        return up @ path @ down + down @ path @ up

    def fat(path, unused, weights):
        inner = (staples(nu, path) for nu in unused)
        rest = (fat(p, unused - {nu}, weights[1:]) for nu, p in zip(unused, inner, strict=True))
        return weights[0] * path + sum(rest)

    m = 0.4 * np.eye(t.size, dtype=complex)
    for mu, eta in enumerate([t, t + x, t + x + y, 0 * t]):
        others = {0, 1, 2, 3} - {mu}
        forward = fat(hops[mu], others, [5 / 8, 1 / 16, 1 / 64, 1 / 384])
        forward -= sum(staples(nu, hops[mu], 2) for nu in others) / 16
        forward -= np.linalg.matrix_power(hops[mu], 3) / 24
        m += (-1.0) ** eta.reshape(-1, 1) * (forward - forward.conj().T)
    return m


@pytest.mark.parametrize("action", ["asqtad", "clover"])
def test_propagator_inverts_the_dense_operator(solve, action, tmp_path):
    photon = ["--generate-u1", "--alpha", 0.05, "--save-u1", tmp_path / "a", "--charge", -2 / 3]
    files = ["--output", tmp_path / "o.h5", "--propagators", "--tolerance", 1e-13]
    solve("--lattice", "4,2,4,4", *COLD, *ACTIONS[action], *photon, *files, "--origin", "3,0,1,3")
    m = dense_operator(action, np.exp(-2j / 3 * read_angles(tmp_path / "a")))
    spins = 4 if action == "clover" else 1
    want = np.linalg.inv(m).reshape(4, 4, 2, 4, spins, 4, 4, 2, 4, spins)[..., 3, 1, 0, 3, :]
    with h5py.File(tmp_path / "o.h5") as file:
        for spin in range(spins):
            got = (file[f"propagators/{spin}"][()] @ [1, 1j]).reshape(4, 4, 2, 4, spins, 3, 3)
            expected = want[..., spin, None, None] * np.eye(3)
            np.testing.assert_allclose(got, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_saved_field_gives_what_the_reference_path_does(solve, action, backend, tmp_path):
    case = ["--lattice", "4,2,2,4", *ROUGH[2:], *ACTIONS[action], "--charge", 2 / 3, "--verify"]
    photon = ["--generate-u1", "--alpha", 0.3, "--save-u1", tmp_path / "a"]
    made = solve(*case, *photon, backend="reference").results
    read = solve(*case, "--u1", tmp_path / "a", backend=backend, ranks=2).results
    np.testing.assert_allclose(read["pion"], made["pion"], rtol=1e-8)


@pytest.mark.parametrize("action", ["hisq", "clover"])
def test_splitting_averages_both_signs_of_e(solve, action, tmp_path):
    case = [*ROUGH, *ACTIONS[action], "--generate-u1", "--tolerance", 1e-12]
    results = solve(*case, "--charge", 0.75, "--splitting", ranks=2).results
    pions, propagators = {}, {}
    for charge in (0.75, -0.25, -0.75, 0.25):
        files = ["--output", tmp_path / "o.h5", "--propagators"]
        pions[charge] = solve(*case, "--charge", charge, *files).results["pion"]
        with h5py.File(tmp_path / "o.h5") as file:
            pieces = [piece[()].reshape(6, -1) for piece in file["propagators"].values()]
        propagators[charge] = np.hstack(pieces)
    charged = sum((propagators[0.75 * e] * propagators[-0.25 * e]).sum(axis=1) for e in (1, -1)) / 2
    np.testing.assert_allclose(results["pion"], pions[0.75], rtol=1e-9)
    np.testing.assert_allclose(results["pion_charged"], [charged], rtol=1e-9)
    np.testing.assert_allclose(
        results["pion_neutral"], np.mean([*pions.values()], axis=0), rtol=1e-9
    )


def test_splitting_is_positive_and_proportional_to_alpha(solve):
    case = [*ROUGH, *ACTIONS["hisq"], "--generate-u1", "--charge", 2 / 3, "--splitting"]
    one, four = (solve(*case, "--alpha", alpha).results["mass_splitting"] for alpha in (1e-5, 4e-5))
    assert one[0][0] > 0
    np.testing.assert_allclose(four[0][:2], 4 * np.array(one[0][:2]), rtol=1e-3)
