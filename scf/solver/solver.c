#include "scf/solver/solver.h"

#include "common/base/counts.h"
#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/progress.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "common/program/checkpoint.h"
#include "scf/basis/cart2sph.h"
#include "scf/solver/guess_file.h"
#include "scf/solver/guess_sad.h"
#include "scf/solver/stability.h"

#include <math.h>

/* In hartree: the range of the default screening, and how far the sum of the occupied levels may
 * lie above that of the lowest. */
static const double least_screening = 1e-18, most_screening = 1e-9, most_excess = 1e-4;

/* Errors of the Fock matrix grow in the orthonormal basis, and must stay below the tolerance. */
static double screening_for(const scf_goal *goal, double smallest_overlap)
{
    if (goal->screening > 0)
        return goal->screening;
    const double wanted = goal->tolerance * fmin(1e-4, smallest_overlap / 8);
    return fmax(least_screening, fmin(wanted, most_screening));
}

/* A new host matrix [n_orbitals][n_cartesian]. */
static double *orthonormal_functions(const scf_algebra *algebra, const scf_basis *basis,
                                     const scf_goal *goal, scf_solution *solution)
{
    const int n = basis->n_functions;
    double *rows = scf_user_operator(basis, solution->operators[SCF_OVERLAP]);
    double *eigenvalues = TC_NEW(double, n);
    solution->n_orbitals = scf_orthonormalise(algebra, n, rows, goal->overlap_cutoff, eigenvalues);
    if (solution->n_orbitals < TC_MAX(goal->n_occupied[0], 1))
        tc_fail(TC_EXIT_BAD_INPUT,
                "%d electrons do not fit in the %d independent functions of the "
                "basis; check --charge, --multiplicity, --basis and --overlap-cutoff",
                goal->n_occupied[0] + goal->n_occupied[1], solution->n_orbitals);
    solution->smallest_overlap = eigenvalues[0];
    solution->smallest_kept_overlap = eigenvalues[n - solution->n_orbitals];
    double *x = scf_working_orbitals(basis, solution->n_orbitals, rows);
    scf_host_algebra.release(rows);
    free(eigenvalues);
    return x;
}

double scf_screening(const scf_basis *basis, const scf_goal *goal, const scf_backend *backend)
{
    if (goal->screening > 0)
        return goal->screening;
    scf_solution solution = {.operators[SCF_OVERLAP] = scf_cross_overlap(backend, basis, basis)};
    scf_host_algebra.release(orthonormal_functions(&scf_host_algebra, basis, goal, &solution));
    scf_host_algebra.release(solution.operators[SCF_OVERLAP]);
    return screening_for(goal, solution.smallest_kept_overlap);
}

static void allocate_matrices(scf_iteration *it)
{
    const size_t n = it->n, m = it->m;
    it->diis = (scf_diis){.algebra = it->algebra, .n = it->m, .n_spins = it->n_spins};
    it->descent = scf_descent_create(it->algebra, it->m, it->n_spins, it->n_occupied);
    it->davidson = (scf_davidson){it->algebra, .side = scf_side_of_rotations(it)};
    it->scratch = it->algebra->allocate(n * n);
    for (int s = 0; s < it->n_spins; s++) {
        it->levels[s] = TC_NEW(double, m);
        it->vectors[s] = it->algebra->allocate(m * m);
        it->f[s] = it->algebra->allocate(m * m);
        it->work[s] = it->algebra->allocate(n * n);
    }
}

/* Leaves the atoms' density in `work`; or, from an earlier run, matrices in `f` whose lowest
 * eigenvectors are its orbitals. `x` is still a host matrix. */
static void load_guess(scf_iteration *it, const scf_basis *basis, const tc_run *run,
                       const scf_earlier *earlier, const double *x)
{
    if (!earlier) {
        double *density = scf_atomic_guess(basis, run);
        it->algebra->upload(it->work[SCF_CHARGE], density, (size_t)it->n * it->n);
        scf_host_algebra.release(density);
        return;
    }
    for (int s = 0; s < it->n_spins; s++) {
        double *projector = scf_earlier_project(earlier, s, scf_backend_of(run), basis, it->m, x);
        it->algebra->upload(it->f[s], projector, (size_t)it->m * it->m);
        scf_host_algebra.release(projector);
    }
}

/* The state with its guess, or all as it was at a checkpoint. */
static scf_iteration begin_iteration(const scf_basis *basis, const scf_goal *goal,
                                     const tc_run *run, const scf_earlier *earlier,
                                     scf_solution *solution)
{
    const scf_backend *backend = scf_backend_of(run);
    const scf_algebra *algebra = backend->algebra;
    tc_timer_start("one_electron");
    tc_progress(0, "one-electron integrals");
    scf_one_electron_matrices(backend, basis, solution->operators);
    double *x = goal->resumed ? scf_checkpoint_read_functions(goal->resumed, basis, solution)
                              : orthonormal_functions(algebra, basis, goal, solution);
    tc_timer_stop("one_electron");

    scf_iteration it = {.algebra = algebra,
                        .n = basis->n_cartesian,
                        .m = solution->n_orbitals,
                        .n_spins = solution->n_spins,
                        .n_occupied = goal->n_occupied,
                        .occupancy = 2.0 / solution->n_spins};
    allocate_matrices(&it);
    tc_timer_start("guess");
    if (!goal->resumed)
        load_guess(&it, basis, run, earlier, x);
    tc_timer_stop("guess");
    it.x = scf_from_host(algebra, x, (size_t)it.m * it.n);

    /* An earlier result in this basis may be better than a rough build. */
    const bool start_in_full =
        goal->first_build || (earlier && earlier->basis.n_functions == basis->n_functions);
    solution->screening = screening_for(goal, solution->smallest_kept_overlap);
    tc_timer_start("pairs");
    it.fock =
        scf_fock_create(backend, basis, run, it.n_spins, solution->operators[SCF_CORE],
                        solution->screening, start_in_full ? 0 : solution->smallest_kept_overlap);
    tc_timer_stop("pairs");
    if (goal->resumed) {
        scf_checkpoint_read(goal->resumed, &it, solution);
        tc_hdf5_close(goal->resumed);
        tc_report_integer("resumed_after", solution->iterations);
    }
    return it;
}

static void swap_orbitals_and_fock(scf_iteration *it, int spin)
{
    double *fock = it->f[spin];
    it->f[spin] = it->vectors[spin];
    it->vectors[spin] = fock;
}

/* Leaves the earlier orbitals in `f`. */
static void diagonalise(scf_iteration *it)
{
    tc_timer_start("diagonalise");
    for (int s = 0; s < it->n_spins; s++) {
        swap_orbitals_and_fock(it, s);
        it->algebra->diagonalise(it->m, it->vectors[s], it->levels[s]);
    }
    tc_timer_stop("diagonalise");
}

static void occupy_lowest(scf_iteration *it)
{
    const scf_algebra *algebra = it->algebra;
    for (int s = 0; s < it->n_spins; s++) {
        algebra->multiply(SCF_A_B, it->n_occupied[s], it->n, it->m, 1, it->vectors[s], it->x,
                          it->scratch);
        algebra->multiply(SCF_AT_B, it->n, it->n, it->n_occupied[s], it->occupancy, it->scratch,
                          it->scratch, it->work[s]);
    }
    scf_spins_to_channels(algebra, it->n, it->n_spins, it->work);
}

static void transform_fock(scf_iteration *it)
{
    for (int s = 0; s < it->n_spins; s++) {
        scf_of_spin(it->algebra, it->n, it->n_spins, s, it->fock.matrix, it->work[s]);
        scf_transform(it->algebra, it->m, it->n, it->x, it->work[s], it->scratch, it->f[s]);
    }
}

static const char *build_fock(scf_iteration *it, double error)
{
    const char *kind = scf_fock_update(&it->fock, it->work, error);
    transform_fock(it);
    return kind;
}

/* Returns their largest element, on which all ranks agree. */
static double form_commutators(scf_iteration *it)
{
    const scf_algebra *algebra = it->algebra;
    double largest = 0;
    for (int s = 0; s < it->n_spins; s++) {
        /* The empty orbitals give the same but for the sign, and may be fewer. */
        const bool by_empty = 2 * it->n_occupied[s] > it->m;
        const int count = by_empty ? it->m - it->n_occupied[s] : it->n_occupied[s];
        const double *orbitals =
            it->vectors[s] + (by_empty ? (size_t)it->n_occupied[s] * it->m : 0);
        algebra->multiply(SCF_A_B, count, it->m, it->m, 1, orbitals, it->f[s], it->work[s]);
        algebra->multiply(SCF_AT_B, it->m, it->m, count, by_empty ? -it->occupancy : it->occupancy,
                          it->work[s], orbitals, it->scratch);
        algebra->add_transpose(it->m, it->scratch, -1, it->work[s]);
        largest = fmax(largest, algebra->largest(it->m, it->work[s]));
    }
    tc_allreduce_max(&largest, 1);
    return largest;
}

/* A stationary density may still leave a lower level empty. If it does not, the orbitals are now
 * those of its Fock matrix; otherwise nothing has changed. */
static bool fills_lowest_levels(scf_iteration *it, double commutator)
{
    double excess = 0;
    diagonalise(it);
    for (int s = 0; s < it->n_spins; s++) {
        excess += it->algebra->dot(it->n, it->fock.density[s], it->fock.matrix[s]);
        for (int k = 0; k < it->n_occupied[s]; k++)
            excess -= it->occupancy * it->levels[s][k];
    }
    tc_allreduce_max(&excess, 1);
    if (excess < most_excess + it->m * commutator)
        return true;
    for (int s = 0; s < it->n_spins; s++)
        swap_orbitals_and_fock(it, s);
    transform_fock(it);
    form_commutators(it);
    return false;
}

/* Replace `f` by the matrices to diagonalise next. */
static void extrapolate(scf_iteration *it, scf_stage stage)
{
    scf_diis_add(&it->diis, it->f, it->work);
    if (stage == SCF_DIIS) {
        scf_diis_mix(&it->diis, false, it->f, it->scratch);
        return;
    }
    for (int s = 0; s < it->n_spins; s++) /* the densities, by which the levels are shifted */
        it->algebra->multiply(SCF_AT_B, it->m, it->m, it->n_occupied[s], it->occupancy,
                              it->vectors[s], it->vectors[s], it->work[s]);
    if (stage == SCF_SHIFTED_EDIIS)
        scf_diis_add_density(&it->diis, it->work, it->fock.energy);
    scf_diis_mix(&it->diis, stage == SCF_SHIFTED_EDIIS, it->f, it->scratch);
    for (int s = 0; s < it->n_spins; s++)
        it->algebra->combine(it->m, 1, it->f[s], -SCF_LEVEL_SHIFT / it->occupancy, it->work[s],
                             it->f[s]);
}

static void move_orbitals(scf_iteration *it, bool misled)
{
    const scf_steering *steering = &it->steering;
    if (steering->restart || misled)
        scf_diis_forget(&it->diis);
    if (steering->restart)
        scf_descent_forget(&it->descent);
    if (steering->stage == SCF_DESCENT) {
        scf_descend(&it->descent, it->vectors, it->f, it->work, it->fock.energy,
                    scf_fock_energy_noise(&it->fock), it->scratch);
    } else {
        extrapolate(it, steering->stage);
        diagonalise(it);
    }
    if (steering->rebuild)
        scf_fock_renew(&it->fock);
}

/* From the present orbitals to those of the last Fock matrices. `moved` says that there is progress
 * for a checkpoint to keep. */
static void iterate(scf_iteration *it, const scf_goal *goal, double repulsion, bool moved,
                    scf_solution *solution)
{
    static const char *const stages[] = {"", ", EDIIS, level shift", ", level shift", ", descent"};
    tc_say("iteration           energy  commutator  seconds  Fock build");
    double start = tc_now();
    for (;; moved = true) {
        if (moved && tc_checkpoint_due())
            scf_checkpoint_write(it, solution);
        const double before = solution->commutator;
        occupy_lowest(it);
        const char *kind = build_fock(it, before);
        const double error = solution->commutator = form_commutators(it);
        tc_say("%9d %16.9f %11.2e %8.3f  %s%s", ++solution->iterations, it->fock.energy + repulsion,
               error, tc_now() - start, kind, stages[it->steering.stage]);
        it->seconds += tc_now() - start;
        it->n_timed++;
        start = tc_now();
        const bool stationary = error <= goal->tolerance && !it->fock.rough;
        solution->converged = stationary && fills_lowest_levels(it, error);
        if (solution->converged || solution->iterations >= goal->max_iterations)
            break;
        tc_progress(fmax(0, fmin(log(error) / log(goal->tolerance), 1)), "SCF iteration %d",
                    solution->iterations + 1);

        scf_steer(&it->steering, it->fock.energy, error, stationary);
        if (it->steering.stage != SCF_DIIS && !solution->fallback_from &&
            !solution->stability.n_followed)
            solution->fallback_from = solution->iterations;
        /* If a full build undoes the progress, DIIS had converged on the errors of others. */
        move_orbitals(it, it->fock.n_increments == 0 && error > 10 * before);
    }
    solution->seconds_per_iteration = it->seconds / it->n_timed;
    scf_diis_forget(&it->diis);
    scf_descent_forget(&it->descent);
    if (!solution->converged)
        diagonalise(it);
}

static double energy_of_orbitals(scf_iteration *it)
{
    occupy_lowest(it);
    scf_fock_update(&it->fock, it->work, 0);
    return it->fock.energy;
}

/* The eigenvector's sign is arbitrary and the two ways may lead to different minima, so the energy
 * chooses. Only the descent goes on from there, since DIIS could climb back. */
static void leave_saddle(scf_iteration *it, double repulsion, scf_solution *solution)
{
    if (solution->stability.n_followed++ == 0)
        solution->stability.first_energy = it->fock.energy + repulsion;
    solution->stability.verdict = SCF_UNTESTED;
    solution->converged = false;
    it->steering = (scf_steering){.stage = SCF_DESCENT};
    scf_descent_begin(&it->descent, it->vectors, it->f, it->fock.energy, it->scratch);
    const double forwards = energy_of_orbitals(it);
    scf_descent_reverse(&it->descent, it->vectors, it->f, it->scratch);
    if (forwards < energy_of_orbitals(it))
        scf_descent_reverse(&it->descent, it->vectors, it->f, it->scratch);
}

/* From the Fock matrices of the guess, or from a checkpoint, through any saddle points. */
static void find_minimum(scf_iteration *it, const scf_molecule *molecule, const scf_goal *goal,
                         double repulsion, scf_solution *solution)
{
    bool moved = !goal->resumed;
    if (moved)
        diagonalise(it);
    if (moved && !goal->guess)
        solution->stability.guess_gap = scf_frontier_gap(it);
    for (;; moved = true) {
        if (!solution->converged) {
            iterate(it, goal, repulsion, moved, solution);
            moved = true;
        }
        if (!scf_stability_is_due(it, molecule, goal, solution))
            break;
        scf_test_stability(it, moved, solution);
        if (solution->stability.verdict == SCF_UNSTABLE)
            leave_saddle(it, repulsion, solution);
    }
    scf_davidson_forget(&it->davidson);
    if (moved && solution->converged && goal->more_follows && tc_checkpoint_due())
        scf_checkpoint_write(it, solution);
}

static void end_iteration(scf_iteration *it, scf_solution *solution)
{
    const scf_algebra *algebra = it->algebra;
    const size_t n = it->n;
    scf_fock_close(&it->fock);
    for (int s = 0; s < it->n_spins; s++) {
        algebra->multiply(SCF_A_B, it->m, it->n, it->m, 1, it->vectors[s], it->x, it->work[s]);
        algebra->release(it->vectors[s]);
        algebra->release(it->f[s]);
        solution->orbitals[s] = scf_to_host(algebra, it->work[s], it->m * n);
        solution->orbital_energies[s] = it->levels[s];
        solution->density[s] = scf_to_host(algebra, it->fock.density[s], n * n);
        solution->fock[s] = scf_to_host(algebra, it->fock.matrix[s], n * n);
    }
    algebra->release(it->scratch);
    algebra->release(it->x);
}

scf_solution scf_solve(const scf_basis *basis, const scf_goal *goal, const tc_run *run)
{
    const scf_algebra *algebra = scf_backend_of(run)->algebra;
    const double repulsion = scf_nuclear_repulsion(basis->molecule);
    scf_solution solution = {.n_spins = scf_count_spins(goal),
                             .n_occupied = {goal->n_occupied[0], goal->n_occupied[1]},
                             .commutator = INFINITY,
                             .stability.guess_gap = NAN};
    const bool guessed = goal->guess && !goal->resumed;
    tc_timer_start("scf");
    tc_timed_part_begin();
    scf_earlier *earlier =
        guessed ? scf_earlier_read(goal->guess, basis->molecule, goal->n_occupied) : NULL;
    algebra->open();
    scf_iteration it = begin_iteration(basis, goal, run, earlier, &solution);
    if (earlier)
        scf_earlier_destroy(earlier);
    if (guessed && goal->first_build) {
        diagonalise(&it);
        occupy_lowest(&it);
    }
    if (!goal->resumed && (!guessed || goal->first_build)) {
        tc_progress(0, "Fock matrix of the guess");
        build_fock(&it, INFINITY);
    }
    if (goal->first_build)
        diagonalise(&it);
    else
        find_minimum(&it, basis->molecule, goal, repulsion, &solution);
    solution.energy = it.fock.energy + repulsion;
    solution.n_full_builds = it.fock.n_full_builds;
    if (goal->profile) {
        tc_timer_stop("scf");
        scf_fock_profile(&it.fock, (int)goal->planned_ranks);
        tc_timer_start("scf");
    }
    end_iteration(&it, &solution);
    algebra->close();
    tc_timed_part_end();
    tc_timer_stop("scf");
    return solution;
}

void scf_solution_free(scf_solution *solution)
{
    for (int op = 0; op < SCF_OPERATORS; op++)
        scf_host_algebra.release(solution->operators[op]);
    for (int s = 0; s < solution->n_spins; s++) {
        scf_host_algebra.release(solution->density[s]);
        scf_host_algebra.release(solution->fock[s]);
        scf_host_algebra.release(solution->orbitals[s]);
        free(solution->orbital_energies[s]);
    }
}
