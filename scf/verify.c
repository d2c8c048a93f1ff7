/* verify.c: --verify. The reference path recomputes the integrals at the final density; identities
 * then show that the orbitals and the density solve the equations that those integrals define. */
#include "scf/results.h"

#include "common/memory.h"
#include "common/progress.h"
#include "common/ranks.h"
#include "common/report.h"
#include "common/timers.h"
#include "scf/gradient.h"
#include "scf/reference/reference.h"

#include <math.h>

/* Past this size the reference path would take minutes, and the matrices are sampled. */
enum { MOST_FUNCTIONS_IN_FULL = 130, SAMPLED_BLOCKS = 24 };

/* Of a one-electron integral, over 1 plus the operator's largest element. */
static const double operator_tolerance = 1e-10;

typedef struct {
    const scf_basis *basis;
    const scf_solution *solution;
    scf_reference_engine *engine;
    double neglect;
    double rounding; /* of a product of matrices, as the orthonormal basis magnifies it */
    const double *core, *overlap; /* the reference path's, unless the matrices are sampled */
    double operator_error, fock_error, fock_tolerance;
    bool passed;
} check;

static void judge(check *c, const char *name, double error, double tolerance)
{
    error = isnan(error) ? INFINITY : error;
    tc_ranks_max(&error, 1);
    c->passed &= tc_report_check(name, error, tolerance);
}

static void compare(double got, double want, double scale, double *worst)
{
    *worst = isnan(got - want) ? INFINITY : fmax(*worst, fabs(got - want) / scale);
}

/* tr D (H + F) / 2, with the spin channel, which has no H, if there is one. */
static double energy_of(const check *c, double *const fock[2])
{
    const int n = c->basis->n_cartesian;
    double twice = scf_host_algebra.dot(n, c->solution->density[SCF_CHARGE], c->core);
    for (int channel = 0; channel < c->solution->n_spins; channel++)
        twice += scf_host_algebra.dot(n, c->solution->density[channel], fock[channel]);
    return twice / 2 + scf_nuclear_repulsion(c->basis->molecule);
}

static void check_in_full(check *c, double *const operators[])
{
    const scf_algebra *host = &scf_host_algebra;
    const scf_solution *solution = c->solution;
    const int n = c->basis->n_cartesian;
    const size_t size = (size_t)n * n;
    for (int op = 0; op < SCF_OPERATORS; op++) {
        const double scale = 1 + host->largest(n, operators[op]);
        for (size_t i = 0; i < size; i++)
            compare(solution->operators[op][i], operators[op][i], scale, &c->operator_error);
    }
    double *fock[2] = {NULL};
    for (int channel = 0; channel < solution->n_spins; channel++) {
        fock[channel] = host->allocate(size);
        scf_reference_backend.two_electron(c->engine, channel, solution->density[channel],
                                           (scf_accuracy){c->neglect, 0}, fock[channel]);
        host->combine(n, 1, fock[channel], channel == SCF_CHARGE, c->core, fock[channel]);
        for (size_t i = 0; i < size; i++)
            compare(solution->fock[channel][i], fock[channel][i], 1, &c->fock_error);
    }
    const double energy = energy_of(c, fock);
    judge(c, "one_electron_integrals", c->operator_error, operator_tolerance);
    judge(c, "fock_matrix", c->fock_error, c->fock_tolerance);
    judge(c, "total_energy", fabs(solution->energy - energy),
          c->fock_tolerance + 1e-13 * fabs(energy));
    host->release(fock[0]);
    host->release(fock[1]);
}

static void check_block(check *c, scf_channel channel, int a, int b, const double scales[])
{
    const scf_shell *rows = &c->basis->shells[a], *columns = &c->basis->shells[b];
    scf_block g, operators[SCF_OPERATORS] = {{{0}}};
    scf_reference_block(c->engine, a, b, g);
    if (channel == SCF_CHARGE)
        scf_reference_one_electron(c->basis->molecule, rows, columns, operators);
    for (int i = 0; i < SCF_OF_DEGREE(rows->l); i++)
        for (int j = 0; j < SCF_OF_DEGREE(columns->l); j++) {
            const size_t at =
                (size_t)(rows->first + i) * c->basis->n_cartesian + columns->first + j;
            compare(c->solution->fock[channel][at], operators[SCF_CORE][i][j] + g[i][j], 1,
                    &c->fock_error);
            for (int op = 0; op < SCF_OPERATORS && channel == SCF_CHARGE; op++)
                compare(c->solution->operators[op][at], operators[op][i][j], scales[op],
                        &c->operator_error);
        }
}

/* The blocks are spread over the rows, and lie both on and near the diagonal and far from it. */
static void check_samples(check *c)
{
    const scf_solution *solution = c->solution;
    const int n = c->basis->n_cartesian, n_shells = c->basis->n_shells;
    double scales[SCF_OPERATORS], density_norm2 = 0;
    for (int op = 0; op < SCF_OPERATORS; op++)
        scales[op] = 1 + scf_host_algebra.largest(n, solution->operators[op]);
    for (int channel = 0; channel < solution->n_spins; channel++) {
        const double *density = solution->density[channel];
        density_norm2 += scf_host_algebra.dot(n, density, density);
        scf_reference_take_density(c->engine, channel, density, c->neglect);
        for (int k = 0; k < SAMPLED_BLOCKS; k++) {
            tc_progress((double)k / SAMPLED_BLOCKS, "verifying the Fock matrix");
            const int a = (int)(fmod(k * (sqrt(5) - 1) / 2, 1) * n_shells);
            const long offset = k % 4 == 3 ? (long)k * n_shells / SAMPLED_BLOCKS : k % 8;
            check_block(c, channel, a, (int)((a + offset) % n_shells), scales);
        }
    }
    judge(c, "one_electron_integrals", c->operator_error, operator_tolerance);
    /* In a large molecule most contributions to an element are far below the threshold. */
    judge(c, "fock_matrix_samples", c->fock_error, 3 * c->fock_tolerance / sqrt(n));

    /* The two energies differ by tr D dF / 2, where dF is the error of the increments. If its
     * elements are independent, with a tenth of the tolerance as their spread, this is 3 sigma. */
    const double energy = energy_of(c, solution->fock);
    judge(c, "energy_of_sampled_matrix", fabs(solution->energy - energy),
          0.3 * c->fock_tolerance * sqrt(1 + density_norm2 / 2) + 1e-13 * fabs(energy));
}

/* The largest difference between C matrix C^T and a diagonal matrix. */
static double off_diagonal(const check *c, const double *orbitals, const double *matrix,
                           const double diagonal[])
{
    const size_t m = c->solution->n_orbitals;
    double *product = scf_transformed((int)m, c->basis->n_cartesian, orbitals, matrix), error = 0;
    for (size_t i = 0; i < m; i++)
        for (size_t j = 0; j < m; j++)
            compare(product[i * m + j], i == j ? diagonal[i] : 0, 1, &error);
    scf_host_algebra.release(product);
    return error;
}

static void check_orbitals(check *c, int spin)
{
    const scf_algebra *host = &scf_host_algebra;
    const scf_solution *solution = c->solution;
    const int n = c->basis->n_cartesian, m = solution->n_orbitals, top = solution->n_occupied[spin];
    const double *orbitals = solution->orbitals[spin], *levels = solution->orbital_energies[spin];
    double *duals = host->allocate((size_t)m * n), *matrix = host->allocate((size_t)n * n);
    double *diagonal = TC_NEW(double, m);

    for (int k = 0; k < m; k++)
        diagonal[k] = 1;
    judge(c, spin ? "beta_orthonormality" : "orthonormality",
          off_diagonal(c, orbitals, c->overlap, diagonal), c->rounding);
    scf_of_spin(host, n, solution->n_spins, spin, solution->fock, matrix);
    judge(c, spin ? "beta_orbital_energies" : "orbital_energies",
          off_diagonal(c, orbitals, matrix, levels), c->rounding * (1 + host->largest(n, matrix)));

    /* Self-consistency: the density fills the lowest orbitals of its own Fock matrix. A commutator
     * e leaves it off by about |e| / gap, where |e| is at most m times the largest element. */
    const double gap = top > 0 && top < m ? levels[top] - levels[top - 1] : 1;
    for (int k = 0; k < m; k++)
        diagonal[k] = k < top ? 2 : 0;
    host->multiply(SCF_A_B, m, n, n, 1, orbitals, c->overlap, duals);
    scf_of_spin(host, n, solution->n_spins, spin, solution->density, matrix);
    judge(c, spin ? "beta_occupations" : "occupations", off_diagonal(c, duals, matrix, diagonal),
          fmin(0.1, solution->n_spins * m * solution->commutator / gap + c->rounding));
    free(diagonal);
    host->release(matrix);
    host->release(duals);
}

/* Two checks that need no other result, at any size: tr D S counts the electrons, and F D S - S D F
 * is as small as the SCF says. Its norm does not depend on the orthonormal basis, in which no
 * element exceeds the commutator. */
static void check_density(check *c, int spin)
{
    const scf_algebra *host = &scf_host_algebra;
    const scf_solution *solution = c->solution;
    const int n = c->basis->n_cartesian, m = solution->n_orbitals;
    double *work[3];
    for (size_t i = 0; i < TC_COUNT(work); i++)
        work[i] = host->allocate((size_t)n * n);
    scf_of_spin(host, n, solution->n_spins, spin, solution->density, work[0]);
    judge(c, spin ? "beta_electron_count" : "electron_count",
          fabs(host->dot(n, work[0], c->overlap) - 2 * solution->n_occupied[spin]), c->rounding);

    host->multiply(SCF_A_B, n, n, n, 1.0 / solution->n_spins, work[0], c->overlap, work[1]);
    scf_of_spin(host, n, solution->n_spins, spin, solution->fock, work[0]);
    const double scale = 1 + host->largest(n, work[0]);
    host->multiply(SCF_A_B, n, n, n, 1, work[0], work[1], work[2]);
    host->add_transpose(n, work[2], -1, work[0]);
    scf_transform(host, m, n, solution->orbitals[spin], work[0], work[1], work[2]);
    judge(c, spin ? "beta_commutator" : "commutator", sqrt(host->dot(m, work[2], work[2])) / m,
          solution->commutator + 1e-2 * c->rounding * scale);
    for (size_t i = 0; i < TC_COUNT(work); i++)
        host->release(work[i]);
}

/* Each pair is differentiated apart from the others, so the net force is a real check. */
static void check_gradient(check *c, const double *gradient, bool in_full, const tc_run *run)
{
    const int n_atoms = c->basis->molecule->n_atoms;
    const double tolerance = SCF_GRADIENT_SCREENING * c->fock_tolerance;
    double net[3] = {0};
    for (int i = 0; i < 3 * n_atoms; i++)
        net[i % 3] += gradient[i];
    judge(c, "net_force", tc_largest_error(net, (double[3]){0}, 3, false), tolerance);
    if (!in_full)
        return;
    scf_solution stricter = *c->solution;
    stricter.screening = c->neglect;
    double(*want)[3] = scf_gradient(&scf_reference_backend, c->basis, &stricter, run);
    judge(c, "gradient", tc_largest_error(gradient, want[0], 3 * (size_t)n_atoms, false),
          tolerance);
    free(want);
}

bool scf_verify(const scf_basis *basis, const scf_solution *solution, const double *gradient,
                const tc_run *run)
{
    tc_timer_start("verify");
    const int n = basis->n_cartesian;
    const bool in_full = n <= MOST_FUNCTIONS_IN_FULL;
    double *recomputed[SCF_OPERATORS] = {NULL};
    if (in_full)
        scf_one_electron_matrices(&scf_reference_backend, basis, recomputed);
    double *const *operators = in_full ? recomputed : solution->operators;
    check c = {basis,
               solution,
               .neglect = solution->screening / 100,
               .rounding = 1e-11 / solution->smallest_kept_overlap,
               .core = operators[SCF_CORE],
               .overlap = operators[SCF_OVERLAP],
               .passed = true};
    c.engine = scf_reference_backend.create(basis, run, (scf_purpose){.screening = c.neglect});

    /* An element lacks up to n^2 contributions in each build, whose signs vary. */
    c.fock_tolerance = 100 * n * solution->screening +
                       1e-12 * scf_host_algebra.largest(n, solution->fock[SCF_CHARGE]);
    if (in_full)
        check_in_full(&c, operators);
    else
        check_samples(&c);
    for (int spin = 0; spin < solution->n_spins && solution->converged; spin++) {
        check_orbitals(&c, spin);
        check_density(&c, spin);
    }
    if (gradient)
        check_gradient(&c, gradient, in_full, run);

    scf_reference_backend.destroy(c.engine);
    for (int op = 0; op < SCF_OPERATORS; op++)
        scf_host_algebra.release(recomputed[op]);
    tc_timer_stop("verify");
    return c.passed;
}
