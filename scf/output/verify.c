/* verify.c: --verify. The reference path recomputes the integrals at the final density; identities
 * then show that the orbitals and the density solve the equations that those integrals define. */
#include "scf/output/results.h"

#include "common/base/memory.h"
#include "common/base/progress.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "scf/linalg/node_shared.h"
#include "scf/linalg/transfer.h"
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
    const scf_solution *solution; /* with its matrices on the host */
    double *density[2], *fock[2]; /* whole, for the reference path */
    scf_reference_engine *engine;
    double screening_threshold;
    double rounding; /* of a product of matrices, as the orthonormal basis magnifies it */
    const scf_matrix *core, *overlap; /* the reference path's, unless the matrices are sampled */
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
static double dot(const scf_matrix *x, const scf_matrix *y)
{
    long double mine = 0;
    for (size_t i = 0; i < scf_area(x->mine); i++)
        mine += x->data[i] * y->data[i];
    double sum = (double)mine;
    tc_allreduce_sum(&sum, 1);
    return sum;
}

static void compare_matrices(const scf_matrix *got, const scf_matrix *want, double scale,
                             double *worst)
{
    for (size_t i = 0; i < scf_area(got->mine); i++)
        compare(got->data[i], want->data[i], scale, worst);
}

/* tr D (H + F) / 2, with the spin channel, which has no H, if there is one. */
static double energy_of(const check *c, scf_spins fock)
{
    const scf_spins density = c->solution->density;
    double twice = dot(density.of[SCF_CHARGE], c->core);
    SCF_FOR_SPINS (channel, density)
        twice += dot(density.of[channel], fock.of[channel]);
    return twice / 2 + scf_nuclear_repulsion(c->basis->molecule);
}

static void check_in_full(check *c, scf_matrix *const operators[])
{
    const scf_solution *solution = c->solution;
    for (int op = 0; op < SCF_OPERATORS; op++)
        compare_matrices(solution->operators[op], operators[op], 1 + scf_largest(operators[op]),
                         &c->operator_error);
    scf_spins fock = {{NULL}};
    SCF_FOR_SPINS (channel, solution->fock) {
        scf_reference_take_density(c->engine, channel, c->density[channel], c->screening_threshold);
        fock.of[channel] = scf_reference_matrix(c->engine);
        scf_add(channel == SCF_CHARGE, c->core, 1, fock.of[channel]);
        compare_matrices(solution->fock.of[channel], fock.of[channel], 1, &c->fock_error);
    }
    const double energy = energy_of(c, fock);
    judge(c, "one_electron_integrals", c->operator_error, operator_tolerance);
    judge(c, "fock_matrix", c->fock_error, c->fock_tolerance);
    judge(c, "total_energy", fabs(solution->energy - energy),
          c->fock_tolerance + 1e-13 * fabs(energy));
    scf_spins_free(&fock);
}

/* Compare the block of shells[0] and shells[1] in a whole matrix with the sum of two blocks. */
static void compare_block(const scf_basis *basis, const int shells[2], const double *got,
                          scf_block want, scf_block more, double scale, double *worst)
{
    const scf_shell *rows = &basis->shells[shells[0]], *columns = &basis->shells[shells[1]];
    for (int i = 0; i < SCF_OF_DEGREE(rows->l); i++)
        for (int j = 0; j < SCF_OF_DEGREE(columns->l); j++)
            compare(got[(size_t)(rows->first + i) * basis->n_cartesian + columns->first + j],
                    want[i][j] + (more ? more[i][j] : 0), scale, worst);
}

/* One operator at a time is whole. */
static void compare_operator_samples(check *c, const scf_sample *sample,
                                     scf_block (*want)[SCF_OPERATORS])
{
    for (size_t k = tc_rank(); k < sample->count; k += tc_rank_count())
        scf_reference_one_electron(c->basis->molecule, &c->basis->shells[sample->shells[k][0]],
                                   &c->basis->shells[sample->shells[k][1]], want[k]);
    for (int op = 0; op < SCF_OPERATORS; op++) {
        const double scale = 1 + scf_largest(c->solution->operators[op]);
        double *got = scf_whole(c->solution->operators[op]);
        for (size_t k = tc_rank(); k < sample->count; k += tc_rank_count())
            compare_block(c->basis, sample->shells[k], got, want[k][op], NULL, scale,
                          &c->operator_error);
        scf_shared_free(got);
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
    for (int channel = 0; channel < c->solution->n_spins; channel++) {
        const double *density = c->density[channel];
        const int focus = channel == SCF_SPIN ? densest_atom(c->basis, density) : -1;
        const scf_sample sample = scf_choose_sample(c->basis, all_pairs, focus);
        scf_block(*operators)[SCF_OPERATORS] = tc_allocate(sample.count, sizeof *operators);
        if (channel == SCF_CHARGE)
            compare_operator_samples(c, &sample, operators);
        scf_reference_take_density(c->engine, channel, density, c->screening_threshold);
        for (size_t k = tc_rank(); k < sample.count; k += tc_rank_count()) {
            tc_progress((double)k / (double)sample.count, "verifying the Fock matrix");
            scf_block g;
            scf_reference_block(c->engine, sample.shells[k][0], sample.shells[k][1], g);
            compare_block(c->basis, sample.shells[k], c->fock[channel], g, operators[k][SCF_CORE],
                          1, &c->fock_error);
        }
        free(operators);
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
        density_norm2 += dot(solution->density.of[channel], solution->density.of[channel]);
    judge(c, "energy_of_sampled_matrix", fabs(solution->energy - energy),
          0.3 * c->fock_tolerance * sqrt(1 + density_norm2 / 2) + 1e-13 * fabs(energy));
}

/* The largest difference between C matrix C^T and a diagonal matrix, in this rank's block. */
static double off_diagonal(const scf_matrix *orbitals, const scf_matrix *matrix,
                           const double diagonal[])
{
    scf_matrix *product = scf_transform(orbitals, matrix);
    const double *next = product->data;
    double error = 0;
    for (size_t i = product->mine.rows.begin; i < product->mine.rows.end; i++)
        for (size_t j = product->mine.columns.begin; j < product->mine.columns.end; j++)
            compare(*next++, i == j ? diagonal[i] : 0, 1, &error);
    scf_matrix_free(product);
    return error;
}

static void check_orbitals(check *c, int spin)
{
    const scf_solution *solution = c->solution;
    const scf_matrix *orbitals = solution->orbitals.of[spin];
    double *ones = TC_NEW(double, orbitals->rows);
    for (int k = 0; k < orbitals->rows; k++)
        ones[k] = 1;
    judge(c, spin ? "beta_orthonormality" : "orthonormality",
          off_diagonal(orbitals, c->overlap, ones), c->rounding);
    scf_matrix *fock = scf_of_spin(solution->fock, spin);
    const double scale = 1 + scf_largest(fock);
    judge(c, spin ? "beta_orbital_energies" : "orbital_energies",
          off_diagonal(orbitals, fock, solution->orbital_energies[spin]), c->rounding * scale);
    scf_matrix_free(fock);
    free(ones);
}

/* Self-consistency: the density fills the lowest orbitals of its own Fock matrix. A commutator e
 * leaves it off by about |e| / gap, where |e| is at most m times the largest element. */
static void check_occupations(check *c, int spin)
{
    const scf_solution *solution = c->solution;
    const int m = solution->n_orbitals, top = solution->n_occupied[spin];
    const double *mo_energy = solution->orbital_energies[spin];
    double *diagonal = TC_NEW(double, m);
    const double gap = top > 0 && top < m ? mo_energy[top] - mo_energy[top - 1] : 1;
    for (int k = 0; k < top; k++)
        diagonal[k] = 2;
    scf_matrix *duals = scf_multiply(SCF_A_B, 1, solution->orbitals.of[spin], c->overlap);
    scf_matrix *density = scf_of_spin(solution->density, spin);
    judge(c, spin ? "beta_occupations" : "occupations", off_diagonal(duals, density, diagonal),
          fmin(0.1, solution->n_spins * m * solution->commutator / gap + c->rounding));
    scf_matrix_free(density);
    scf_matrix_free(duals);
    free(diagonal);
}

/* Two checks that need no other result, at any size: tr D S counts the electrons, and F D S - S D F
 * is as small as the SCF says. Its norm does not depend on the orthonormal basis, in which the
 * root mean square of its elements stays below the commutator. */
static void check_density(check *c, int spin)
{
    const scf_solution *solution = c->solution;
    scf_matrix *x = scf_of_spin(solution->density, spin), *fock = scf_of_spin(solution->fock, spin);
    judge(c, spin ? "beta_electron_count" : "electron_count",
          fabs(dot(x, c->overlap) - 2 * solution->n_occupied[spin]), c->rounding);

    const double scale = 1 + scf_largest(fock);
    scf_replace(&x, scf_multiply(SCF_A_B, 1.0 / solution->n_spins, x, c->overlap));
    scf_replace(&x, scf_multiply(SCF_A_B, 1, fock, x));
    scf_add_transposed(-1, x, 1, x);
    scf_replace(&x, scf_transform(solution->orbitals.of[spin], x));
    judge(c, spin ? "beta_commutator" : "commutator", sqrt(dot(x, x)) / solution->n_orbitals,
          solution->commutator + 1e-2 * c->rounding * scale);
    scf_matrix_free(fock);
    scf_matrix_free(x);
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
    const scf_reference_solution matrices = {c->solution->n_spins, c->density, c->fock};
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

static void move_to_host(scf_solution *solution)
{
    scf_grid *host = scf_host_grid();
    scf_spins *all[] = {&solution->density, &solution->fock, &solution->orbitals};
    for (size_t i = 0; i < TC_COUNT(all); i++)
        SCF_FOR_SPINS (s, *all[i])
            all[i]->of[s] = scf_move_to(host, all[i]->of[s]);
    for (int op = 0; op < SCF_OPERATORS; op++)
        solution->operators[op] = scf_move_to(host, solution->operators[op]);
}

bool scf_verify(const scf_basis *basis, scf_solution *solution, const double *gradient,
                const tc_run *run)
{
    tc_timer_start("verify");
    const int n = basis->n_cartesian;
    const bool in_full = n <= MAX_FUNCTIONS_IN_FULL;
    if (!solution->operators[SCF_CORE]) {
        scf_matrix *overlap = solution->operators[SCF_OVERLAP];
        scf_one_electron_matrices(scf_backend_of(run), basis, basis, 0, SCF_OPERATORS - 1,
                                  solution->operators);
        scf_replace(&solution->operators[SCF_OVERLAP], overlap);
    }
    move_to_host(solution);
    scf_matrix *recomputed[SCF_OPERATORS] = {NULL};
    if (in_full)
        scf_one_electron_matrices(&scf_reference_backend, basis, basis, 0, SCF_OPERATORS - 1,
                                  recomputed);
    scf_matrix *const *operators = in_full ? recomputed : solution->operators;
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
    c.fock_tolerance =
        100 * n * solution->screening + 1e-12 * scf_largest(solution->fock.of[SCF_CHARGE]);
    SCF_FOR_SPINS (channel, solution->density) {
        c.density[channel] = scf_whole(solution->density.of[channel]);
        c.fock[channel] = scf_whole(solution->fock.of[channel]);
    }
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
        scf_matrix_free(recomputed[op]);
    SCF_FOR_SPINS (channel, solution->density) {
        scf_shared_free(c.density[channel]);
        scf_shared_free(c.fock[channel]);
    }
    tc_timer_stop("verify");
    return c.passed;
}
