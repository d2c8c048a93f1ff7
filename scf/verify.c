/* verify.c: --verify. The reference path recomputes the integrals at the final density; identities
 * then show that the orbitals and the density solve the equations that those integrals define. */
#include "scf/results.h"

#include "common/memory.h"
#include "common/progress.h"
#include "common/ranks.h"
#include "common/report.h"
#include "common/timers.h"
#include "scf/reference/reference.h"

#include <math.h>

/* Past this size the reference path would take minutes, and the Fock matrix is sampled. */
enum { MOST_FUNCTIONS_IN_FULL = 130, SAMPLED_BLOCKS = 24 };

typedef struct {
    const scf_basis *basis;
    const scf_solution *solution;
    double *operators[SCF_OPERATORS]; /* from the reference path */
    void *engine;                     /* of the reference path */
    double neglect;
    double *fock; /* the solution's, with the elements that were recomputed replaced */
    bool passed;
} check;

static void judge(check *c, const char *name, double error, double tolerance)
{
    tc_ranks_max(&error, 1);
    c->passed &= tc_report_check(name, error, tolerance);
}

static double difference(const check *c, const double *got, const double *want)
{
    const double error =
        tc_largest_error(got, want, (size_t)c->basis->n_cartesian * c->basis->n_cartesian, false);
    return isnan(error) ? INFINITY : error;
}

static void check_operators(check *c)
{
    double worst = 0;
    for (int op = 0; op < SCF_OPERATORS; op++) {
        const double scale = 1 + scf_host_algebra.largest(c->basis->n_cartesian, c->operators[op]);
        worst = fmax(worst, difference(c, c->solution->operators[op], c->operators[op]) / scale);
    }
    judge(c, "one_electron_integrals", worst, 1e-10);
}

/* The blocks are spread over the rows, and lie both on and near the diagonal and far from it. */
static void sample_fock(check *c)
{
    const scf_basis *basis = c->basis;
    const size_t n = basis->n_cartesian;
    scf_host_algebra.upload(c->fock, c->solution->fock, n * n);
    for (int k = 0; k < SAMPLED_BLOCKS; k++) {
        tc_progress((double)k / SAMPLED_BLOCKS, "verifying the Fock matrix");
        const int a = (int)(fmod(k * (sqrt(5) - 1) / 2, 1) * basis->n_shells);
        const int b = (int)(a + (k % 4 == 3 ? (long)k * basis->n_shells / SAMPLED_BLOCKS : k % 8)) %
                      basis->n_shells;
        scf_block g;
        scf_reference_block(c->engine, c->solution->density, c->neglect, a, b, g);
        for (int i = 0; i < SCF_OF_DEGREE(basis->shells[a].l); i++)
            for (int j = 0; j < SCF_OF_DEGREE(basis->shells[b].l); j++) {
                const size_t row = basis->shells[a].first + i, column = basis->shells[b].first + j;
                c->fock[row * n + column] = c->fock[column * n + row] =
                    c->operators[SCF_CORE][row * n + column] + g[i][j];
            }
    }
}

static void check_fock_and_energy(check *c)
{
    const scf_algebra *host = &scf_host_algebra;
    const scf_solution *solution = c->solution;
    const int n = c->basis->n_cartesian;
    const bool in_full = n <= MOST_FUNCTIONS_IN_FULL;
    if (in_full) {
        scf_reference_backend.two_electron(c->engine, solution->density,
                                           (scf_accuracy){c->neglect, 0}, c->fock);
        host->combine(n, 1, c->fock, 1, c->operators[SCF_CORE], c->fock);
    } else {
        sample_fock(c);
    }
    /* An element lacks many neglected contributions, whose signs vary. */
    const double element_error = 100 * n * solution->screening + 1e-12 * host->largest(n, c->fock);
    judge(c, in_full ? "fock_matrix" : "fock_matrix_samples",
          difference(c, solution->fock, c->fock), element_error);
    const double energy = (host->dot(n, solution->density, c->operators[SCF_CORE]) +
                           host->dot(n, solution->density, c->fock)) /
                              2 +
                          scf_nuclear_repulsion(c->basis->molecule);
    /* Elements that were not recomputed bring their errors along, weighted by the density. */
    const double weight =
        in_full ? 1 : sqrt(1 + host->dot(n, solution->density, solution->density)) / 2;
    judge(c, in_full ? "total_energy" : "energy_of_sampled_matrix", fabs(solution->energy - energy),
          weight * element_error + 1e-13 * fabs(energy));
}

/* The largest difference between C matrix C^T and a diagonal matrix. */
static double off_diagonal(const check *c, const double *orbitals, const double *matrix,
                           const double diagonal[])
{
    const size_t m = c->solution->n_orbitals;
    double *product = scf_transformed((int)m, c->basis->n_cartesian, orbitals, matrix);
    for (size_t k = 0; k < m; k++)
        product[k * m + k] -= diagonal[k];
    const double error = scf_host_algebra.largest((int)m, product);
    free(product);
    return error;
}

static void check_orbitals(check *c)
{
    const scf_algebra *host = &scf_host_algebra;
    const scf_solution *solution = c->solution;
    const int n = c->basis->n_cartesian, m = solution->n_orbitals;
    double *functions = scf_basis_functions(c->basis), *orbitals = host->allocate((size_t)m * n);
    double *duals = host->allocate((size_t)m * n), *diagonal = host->allocate(m);
    host->multiply(SCF_A_B, m, n, c->basis->n_functions, 1, solution->orbitals, functions,
                   orbitals);
    host->multiply(SCF_A_B, m, n, n, 1, orbitals, c->operators[SCF_OVERLAP], duals);

    const double rounding = 1e-11 / solution->smallest_kept_overlap;
    for (int k = 0; k < m; k++)
        diagonal[k] = 1;
    judge(c, "orthonormality", off_diagonal(c, orbitals, c->operators[SCF_OVERLAP], diagonal),
          rounding);
    judge(c, "orbital_energies",
          off_diagonal(c, orbitals, solution->fock, solution->orbital_energies),
          rounding * (1 + host->largest(n, solution->fock)));

    /* Self-consistency: the density fills the lowest orbitals of its own Fock matrix. A commutator
     * e leaves it off by about |e| / gap, where |e| is at most m times the largest element. */
    const int top = solution->n_occupied;
    const double *levels = solution->orbital_energies;
    const double gap = top > 0 && top < m ? levels[top] - levels[top - 1] : 1;
    for (int k = 0; k < m; k++)
        diagonal[k] = k < top ? 2 : 0;
    judge(c, "occupations", off_diagonal(c, duals, solution->density, diagonal),
          fmin(0.1, m * solution->commutator / gap + rounding));
    free(diagonal);
    free(duals);
    free(orbitals);
    free(functions);
}

bool scf_verify(const scf_basis *basis, const scf_solution *solution, const tc_run *run)
{
    tc_timer_start("verify");
    check c = {basis, solution, .neglect = solution->screening / 100, .passed = true};
    scf_one_electron_matrices(&scf_reference_backend, basis, c.operators);
    c.engine = scf_reference_backend.create(basis, run, c.neglect);
    c.fock = TC_NEW(double, (size_t)basis->n_cartesian * basis->n_cartesian);

    check_operators(&c);
    check_fock_and_energy(&c);
    check_orbitals(&c);

    free(c.fock);
    scf_reference_backend.destroy(c.engine);
    for (int op = 0; op < SCF_OPERATORS; op++)
        free(c.operators[op]);
    tc_timer_stop("verify");
    return c.passed;
}
