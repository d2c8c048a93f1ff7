#include "scf/rhf.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/progress.h"
#include "common/ranks.h"
#include "common/report.h"
#include "common/timers.h"
#include "scf/diis.h"
#include "scf/fock.h"
#include "scf/guess.h"

#include <math.h>
#include <string.h>

/* There are n working functions and m orthonormal combinations of the user's functions. */
typedef struct {
    const scf_algebra *algebra;
    int n, m, n_occupied;
    scf_fock fock;
    scf_diis diis;
    double *host_vectors, *levels; /* [m][m] and [m], from the last diagonalisation */

    /* In the back end's memory. */
    double *x;              /* [m][n]: the orthonormal functions */
    double *occupied;       /* [n_occupied][m]: the occupied orbitals in terms of them */
    double *density;        /* [n][n] */
    double *f, *commutator; /* [m][m]: the orthonormal Fock matrix, and F D - D F */
    double *scratch;        /* [m][n] */
} iteration;

static const scf_backend *backend_of(const tc_run *run)
{
    return run->backend == TC_BACKEND_CUDA  ? &scf_cuda_backend
           : run->backend == TC_BACKEND_CPU ? &scf_cpu_backend
                                            : &scf_reference_backend;
}

/* A new matrix [n_orbitals][n_functions] of orthonormal functions. */
static double *orthonormal_functions(const scf_basis *basis, const double *functions,
                                     const scf_goal *goal, scf_solution *solution)
{
    const int n = basis->n_functions;
    solution->user_overlap =
        scf_transformed(n, basis->n_cartesian, functions, solution->operators[SCF_OVERLAP]);
    double *overlap = TC_NEW(double, (size_t)n *n), *eigenvalues = TC_NEW(double, n);
    memcpy(overlap, solution->user_overlap, (size_t)n * n * sizeof(double));
    double *x =
        scf_orthonormalise(n, overlap, goal->overlap_cutoff, &solution->n_orbitals, eigenvalues);
    if (solution->n_orbitals < TC_MAX(goal->n_occupied, 1))
        tc_fail(TC_EXIT_BAD_INPUT,
                "%d electrons do not fit in the %d independent functions of the "
                "basis; check --charge, --basis and --overlap-cutoff",
                2 * goal->n_occupied, solution->n_orbitals);
    solution->smallest_overlap = eigenvalues[0];
    solution->smallest_kept_overlap = eigenvalues[n - solution->n_orbitals];
    free(eigenvalues);
    free(overlap);
    return x;
}

/* Errors of the Fock matrix grow in the orthonormal basis, and must stay below the tolerance. */
static double default_screening(const scf_goal *goal, const scf_solution *solution)
{
    const double wanted = goal->tolerance * fmin(1e-4, solution->smallest_kept_overlap / 8);
    return fmax(1e-18, fmin(wanted, 1e-9));
}

static iteration begin_iteration(const scf_basis *basis, const scf_goal *goal, const tc_run *run,
                                 scf_solution *solution, double **user_x)
{
    const scf_backend *backend = backend_of(run);
    const scf_algebra *algebra = backend->algebra;
    tc_timer_start("one_electron");
    scf_one_electron_matrices(backend, basis, solution->operators);
    double *functions = scf_basis_functions(basis);
    *user_x = orthonormal_functions(basis, functions, goal, solution);
    const size_t n = basis->n_cartesian, m = solution->n_orbitals;
    double *x = TC_NEW(double, m *n);
    scf_host_algebra.multiply(SCF_A_B, (int)m, (int)n, basis->n_functions, 1, *user_x, functions,
                              x);
    free(functions);
    tc_timer_stop("one_electron");

    tc_timer_start("guess");
    double *guess = scf_atomic_guess(basis, run);
    tc_timer_stop("guess");

    solution->screening = goal->screening > 0 ? goal->screening : default_screening(goal, solution);
    iteration it = {algebra, (int)n, (int)m, goal->n_occupied, .diis = {algebra, (int)m}};
    tc_timer_start("pairs");
    it.fock = scf_fock_create(backend, basis, run, solution->operators[SCF_CORE],
                              solution->screening, solution->smallest_kept_overlap);
    tc_timer_stop("pairs");
    it.host_vectors = TC_NEW(double, m *m);
    it.levels = TC_NEW(double, m);
    it.x = algebra->allocate(m * n);
    it.occupied = algebra->allocate(goal->n_occupied * m);
    it.density = algebra->allocate(n * n);
    it.f = algebra->allocate(m * m);
    it.commutator = algebra->allocate(m * m);
    it.scratch = algebra->allocate(m * n);
    algebra->upload(it.x, x, m * n);
    algebra->upload(it.density, guess, n * n);
    free(guess);
    free(x);
    return it;
}

static void end_iteration(iteration *it)
{
    double *matrices[] = {it->x, it->occupied, it->density, it->f, it->commutator, it->scratch};
    for (size_t i = 0; i < TC_COUNT(matrices); i++)
        it->algebra->release(matrices[i]);
    scf_diis_free(&it->diis);
    scf_fock_free(&it->fock);
    free(it->host_vectors);
    free(it->levels);
}

static void diagonalise(iteration *it)
{
    tc_timer_start("diagonalise");
    it->algebra->download(it->host_vectors, it->f, (size_t)it->m * it->m);
    scf_diagonalise(it->m, it->host_vectors, it->levels);
    tc_timer_stop("diagonalise");
}

static void occupy_lowest(iteration *it)
{
    const scf_algebra *algebra = it->algebra;
    algebra->upload(it->occupied, it->host_vectors, (size_t)it->n_occupied * it->m);
    algebra->multiply(SCF_A_B, it->n_occupied, it->n, it->m, 1, it->occupied, it->x, it->scratch);
    algebra->multiply(SCF_AT_B, it->n, it->n, it->n_occupied, 2, it->scratch, it->scratch,
                      it->density);
}

static const char *build_fock(iteration *it, double error)
{
    const char *kind = scf_fock_update(&it->fock, it->density, error);
    scf_transform(it->algebra, it->m, it->n, it->x, it->fock.matrix, it->scratch, it->f);
    return kind;
}

/* Returns its largest element, on which all ranks agree. */
static double form_commutator(iteration *it)
{
    const scf_algebra *algebra = it->algebra;
    algebra->multiply(SCF_A_B, it->n_occupied, it->m, it->m, 1, it->occupied, it->f,
                      it->commutator);
    algebra->multiply(SCF_AT_B, it->m, it->m, it->n_occupied, 2, it->commutator, it->occupied,
                      it->scratch);
    algebra->add_transpose(it->m, it->scratch, -1, it->commutator);
    double largest = algebra->largest(it->m, it->commutator);
    tc_ranks_max(&largest, 1);
    return largest;
}

static void iterate(iteration *it, const scf_goal *goal, double repulsion, scf_solution *solution)
{
    tc_progress(0, "Fock matrix of the guess");
    solution->commutator = INFINITY;
    build_fock(it, solution->commutator);
    tc_say("iteration           energy  commutator  seconds  Fock build");
    while (true) {
        const double start = tc_now(), before = solution->commutator;
        diagonalise(it);
        occupy_lowest(it);
        const char *kind = build_fock(it, solution->commutator);
        solution->commutator = form_commutator(it);
        solution->energy = it->fock.energy + repulsion;
        solution->converged = solution->commutator <= goal->tolerance && !it->fock.rough;
        tc_say("%9d %16.9f %11.2e %8.3f  %s", ++solution->iterations, solution->energy,
               solution->commutator, tc_now() - start, kind);
        if (solution->converged || solution->iterations == goal->max_iterations)
            return;
        const double done = log(solution->commutator) / log(goal->tolerance);
        tc_progress(fmax(0, fmin(done, 1)), "SCF iteration %d", solution->iterations + 1);
        /* If a full build undoes the progress, the history had converged on the errors of others.
         */
        if (it->fock.n_increments == 0 && solution->commutator > 10 * before)
            scf_diis_forget(&it->diis);
        scf_diis_extrapolate(&it->diis, it->f, it->commutator);
    }
}

static void collect_solution(iteration *it, int n_functions, const double *user_x,
                             scf_solution *solution)
{
    const scf_algebra *host = &scf_host_algebra;
    const size_t size = (size_t)it->n * it->n;
    solution->density = TC_NEW(double, size);
    solution->fock = TC_NEW(double, size);
    it->algebra->download(solution->density, it->density, size);
    it->algebra->download(solution->fock, it->fock.matrix, size);

    /* The density is that of the last iteration's orbitals; only then are they replaced. */
    double *orbitals = solution->orbitals = TC_NEW(double, (size_t)it->m *n_functions);
    solution->user_density = TC_NEW(double, (size_t)n_functions *n_functions);
    host->multiply(SCF_A_B, it->n_occupied, n_functions, it->m, 1, it->host_vectors, user_x,
                   orbitals);
    host->multiply(SCF_AT_B, n_functions, n_functions, it->n_occupied, 2, orbitals, orbitals,
                   solution->user_density);
    diagonalise(it);
    host->multiply(SCF_A_B, it->m, n_functions, it->m, 1, it->host_vectors, user_x, orbitals);
    solution->orbital_energies = it->levels;
    it->levels = NULL;
}

scf_solution scf_solve_rhf(const scf_basis *basis, const scf_goal *goal, const tc_run *run)
{
    tc_timer_start("scf");
    scf_solution solution = {.n_occupied = goal->n_occupied};
    double *user_x;
    iteration it = begin_iteration(basis, goal, run, &solution, &user_x);
    iterate(&it, goal, scf_nuclear_repulsion(basis->molecule), &solution);
    collect_solution(&it, basis->n_functions, user_x, &solution);
    end_iteration(&it);
    free(user_x);
    tc_timer_stop("scf");
    return solution;
}

void scf_solution_free(scf_solution *solution)
{
    for (int op = 0; op < SCF_OPERATORS; op++)
        free(solution->operators[op]);
    free(solution->density);
    free(solution->fock);
    free(solution->user_overlap);
    free(solution->user_density);
    free(solution->orbitals);
    free(solution->orbital_energies);
}
