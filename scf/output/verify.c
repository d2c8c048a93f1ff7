/* verify.c: --verify. The reference path recomputes the integrals at the final density; identities
 * then show that the orbitals and the density solve the equations that those integrals define. */
#include "scf/output/results.h"

#include "common/base/memory.h"
#include "common/base/progress.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "scf/output/sample.h"
#include "scf/reference/reference.h"
#include "scf/solver/gradient.h"

#include <math.h>

/* Past this size the reference path would take minutes, and the matrices are sampled. */
enum { MAX_FUNCTIONS_IN_FULL = 130 };

/* Of a one-electron integral, over 1 plus the operator's largest element. */
static const double operator_tolerance = 1e-10;

typedef struct {
    const scf_basis *basis;
    const scf_solution *solution;
    scf_reference_engine *engine;
    double screening_threshold;
    double rounding; /* of a product of matrices, as the orthonormal basis magnifies it */
    const double *core, *overlap; /* the reference path's, unless the matrices are sampled */
    double operator_error, fock_error, fock_tolerance;
    bool passed;
} check;

static void judge(check *c, const char *name, double error, double tolerance)
{
    error = isnan(error) ? INFINITY : error;
    tc_allreduce_max(&error, 1);
    c->passed &= tc_report_check(name, error, tolerance);
}

static void compare(double got, double want, double scale, double *worst)
{
    *worst = isnan(got - want) ? INFINITY : fmax(*worst, fabs(got - want) / scale);
}

/* Not by the BLAS, whose faults the run would share. */
static double dot(size_t n, const double *x, const double *y)
{
    long double sum = 0;
    for (size_t i = 0; i < n * n; i++)
        sum += x[i] * y[i];
    return (double)sum;
}

/* tr D (H + F) / 2, with the spin channel, which has no H, if there is one. */
static double energy_of(const check *c, double *const fock[2])
{
    const int n = c->basis->n_cartesian;
    double twice = dot(n, c->solution->density[SCF_CHARGE], c->core);
    for (int channel = 0; channel < c->solution->n_spins; channel++)
        twice += dot(n, c->solution->density[channel], fock[channel]);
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
                                           (scf_accuracy){c->screening_threshold, 0, 1},
                                           fock[channel]);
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

/* The atom on which a density has its largest element. */
static int densest_atom(const scf_basis *basis, const double *density)
{
    const size_t n = basis->n_cartesian;
    int atom = 0;
    double maximum = 0;
    for (const scf_shell *s = basis->shells; s < basis->shells + basis->n_shells; s++)
        for (size_t i = s->first; i < (size_t)s->first + SCF_OF_DEGREE(s->l); i++)
            if (fabs(density[i * n + i]) > maximum) {
                maximum = fabs(density[i * n + i]);
                atom = s->atom;
            }
    tc_broadcast(&atom, sizeof atom, 0);
    return atom;
}

/* Each block is one rank's alone, so this shares no sum over the ranks with the run. The spin's
 * matrix is large only where its density is. */
static void compare_samples(check *c, bool all_pairs)
{
    const scf_solution *solution = c->solution;
    double scales[SCF_OPERATORS];
    for (int op = 0; op < SCF_OPERATORS; op++)
        scales[op] = 1 + scf_host_algebra.largest(c->basis->n_cartesian, solution->operators[op]);
    for (int channel = 0; channel < solution->n_spins; channel++) {
        const double *density = solution->density[channel];
        const int focus = channel == SCF_SPIN ? densest_atom(c->basis, density) : -1;
        const scf_sample sample = scf_choose_sample(c->basis, all_pairs, focus);
        scf_reference_take_density(c->engine, channel, density, c->screening_threshold);
        for (size_t k = tc_rank(); k < sample.count; k += tc_rank_count()) {
            tc_progress((double)k / (double)sample.count, "verifying the Fock matrix");
            check_block(c, channel, sample.shells[k][0], sample.shells[k][1], scales);
        }
        free(sample.shells);
    }
}

static void check_by_samples(check *c)
{
    const scf_solution *solution = c->solution;
    const int n = c->basis->n_cartesian;
    judge(c, "one_electron_integrals", c->operator_error, operator_tolerance);
    /* In a large molecule most contributions to an element are far below the threshold. */
    judge(c, "fock_matrix_samples", c->fock_error, 3 * c->fock_tolerance / sqrt(n));

    /* The two energies differ by tr D dF / 2, where dF is the error of the increments. If its
     * elements are independent, with a tenth of the tolerance as their spread, this is 3 sigma. */
    const double energy = energy_of(c, solution->fock);
    double density_norm2 = 0;
    for (int channel = 0; channel < solution->n_spins; channel++)
        density_norm2 += dot(n, solution->density[channel], solution->density[channel]);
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
    const int n = c->basis->n_cartesian, m = solution->n_orbitals;
    const double *orbitals = solution->orbitals[spin],
                 *mo_energy = solution->orbital_energies[spin];
    double *matrix = host->allocate((size_t)n * n), *diagonal = TC_NEW(double, m);

    for (int k = 0; k < m; k++)
        diagonal[k] = 1;
    judge(c, spin ? "beta_orthonormality" : "orthonormality",
          off_diagonal(c, orbitals, c->overlap, diagonal), c->rounding);
    scf_of_spin(host, n, solution->n_spins, spin, solution->fock, matrix);
    judge(c, spin ? "beta_orbital_energies" : "orbital_energies",
          off_diagonal(c, orbitals, matrix, mo_energy),
          c->rounding * (1 + host->largest(n, matrix)));
    free(diagonal);
    host->release(matrix);
}

/* Self-consistency: the density fills the lowest orbitals of its own Fock matrix. A commutator e
 * leaves it off by about |e| / gap, where |e| is at most m times the largest element. */
static void check_occupations(check *c, int spin)
{
    const scf_algebra *host = &scf_host_algebra;
    const scf_solution *solution = c->solution;
    const int n = c->basis->n_cartesian, m = solution->n_orbitals, top = solution->n_occupied[spin];
    const double *orbitals = solution->orbitals[spin],
                 *mo_energy = solution->orbital_energies[spin];
    double *duals = host->allocate((size_t)m * n), *matrix = host->allocate((size_t)n * n);
    double *diagonal = TC_NEW(double, m);
    const double gap = top > 0 && top < m ? mo_energy[top] - mo_energy[top - 1] : 1;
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
          fabs(dot(n, work[0], c->overlap) - 2 * solution->n_occupied[spin]), c->rounding);

    host->multiply(SCF_A_B, n, n, n, 1.0 / solution->n_spins, work[0], c->overlap, work[1]);
    scf_of_spin(host, n, solution->n_spins, spin, solution->fock, work[0]);
    const double scale = 1 + host->largest(n, work[0]);
    host->multiply(SCF_A_B, n, n, n, 1, work[0], work[1], work[2]);
    host->add_transpose(n, work[2], -1, work[0]);
    scf_transform(host, m, n, solution->orbitals[spin], work[0], work[1], work[2]);
    judge(c, spin ? "beta_commutator" : "commutator", sqrt(dot(m, work[2], work[2])) / m,
          solution->commutator + 1e-2 * c->rounding * scale);
    for (size_t i = 0; i < TC_COUNT(work); i++)
        host->release(work[i]);
}

/* Whether no earlier atom of its element feels as large a force, and no later one a larger. A force
 * that symmetry makes zero would test little. */
static bool leads_its_element(const scf_molecule *molecule, const double (*gradient)[3], int atom)
{
    double unused[3];
    const double origin[3] = {0}, mine = scf_separation(origin, gradient[atom], unused);
    for (int other = 0; other < molecule->n_atoms; other++) {
        const double theirs = scf_separation(origin, gradient[other], unused);
        if (molecule->element[other] == molecule->element[atom] &&
            (other < atom ? theirs >= mine : theirs > mine))
            return false;
    }
    return true;
}

/* Each pair is differentiated apart from the others, so the net force is a real check of all atoms.
 */
static void check_gradient(check *c, const double (*gradient)[3], bool in_full)
{
    const scf_molecule *molecule = c->basis->molecule;
    const double tolerance = SCF_GRADIENT_SCREENING * c->fock_tolerance;
    const double screening_threshold =
        in_full ? c->screening_threshold : SCF_GRADIENT_SCREENING * c->solution->screening;
    const scf_reference_solution matrices = {c->solution->n_spins, c->solution->density,
                                             c->solution->fock};
    double net[3] = {0}, error = 0;
    for (int atom = 0; atom < molecule->n_atoms; atom++) {
        for (int axis = 0; axis < 3; axis++)
            net[axis] += gradient[atom][axis];
        bool chosen = in_full || leads_its_element(molecule, gradient, atom);
        tc_broadcast(&chosen, sizeof chosen, 0);
        if (!chosen)
            continue;
        tc_progress((double)atom / molecule->n_atoms, "verifying the gradient");
        double want[3];
        scf_reference_atom_gradient(c->engine, &matrices, atom, screening_threshold, want);
        for (int axis = 0; axis < 3; axis++)
            compare(gradient[atom][axis], want[axis], 1, &error);
    }
    judge(c, "net_force", tc_largest_error(net, (double[3]){0}, 3, false), tolerance);
    /* The screening errors on one atom grow more slowly with the molecule than their sum. */
    judge(c, in_full ? "gradient" : "gradient_samples", error,
          tolerance * sqrt(fmin(1, (double)MAX_FUNCTIONS_IN_FULL / c->basis->n_cartesian)));
}

bool scf_verify(const scf_basis *basis, const scf_solution *solution, const double *gradient,
                const tc_run *run)
{
    tc_timer_start("verify");
    const int n = basis->n_cartesian;
    const bool in_full = n <= MAX_FUNCTIONS_IN_FULL;
    double *recomputed[SCF_OPERATORS] = {NULL};
    if (in_full)
        scf_one_electron_matrices(&scf_reference_backend, basis, recomputed);
    double *const *operators = in_full ? recomputed : solution->operators;
    check c = {basis,
               solution,
               .screening_threshold = solution->screening / 100,
               .rounding = 1e-11 / solution->smallest_kept_overlap,
               .core = operators[SCF_CORE],
               .overlap = operators[SCF_OVERLAP],
               .passed = true};
    c.engine = scf_reference_backend.create(
        basis, run, (scf_engine_options){.screening = c.screening_threshold});

    /* An element lacks up to n^2 contributions in each build, whose signs vary. */
    c.fock_tolerance = 100 * n * solution->screening +
                       1e-12 * scf_host_algebra.largest(n, solution->fock[SCF_CHARGE]);
    compare_samples(&c, !in_full);
    if (in_full)
        check_in_full(&c, operators);
    else
        check_by_samples(&c);
    for (int spin = 0; spin < solution->n_spins; spin++) {
        check_orbitals(&c, spin);
        if (solution->converged) {
            check_occupations(&c, spin);
            check_density(&c, spin);
        }
    }
    if (gradient)
        check_gradient(&c, (const double(*)[3])gradient, in_full);

    scf_reference_backend.destroy(c.engine);
    for (int op = 0; op < SCF_OPERATORS; op++)
        scf_host_algebra.release(recomputed[op]);
    tc_timer_stop("verify");
    return c.passed;
}
