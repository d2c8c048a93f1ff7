#include "scf/solver/solver.h"

#include "common/base/counts.h"
#include "common/base/memory.h"
#include "common/base/progress.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "common/program/checkpoint.h"
#include "scf/solver/stability.h"
#include "scf/solver/start.h"

#include <math.h>

/* In hartree: the tolerance of the aufbau test on the sum of the occupied orbital energies. */
static const double max_excess = 1e-4;

/* In hartree. Across a smaller gap than the first, a diagonalisation may choose other orbitals than
 * a rotation. They have settled once the commutator is below the second, and the third will do. */
static const double min_first_gap = 0.15, settled = 0.05, min_settled_gap = 0.05;

/* ---- An iteration */

static void diagonalise(scf_iteration *it)
{
    scf_set_canonical_orbitals(it, scf_eigenvectors(it));
}

/* Whether the orbitals are still those of a file. */
static bool is_at_guess(const scf_iteration *it)
{
    return !it->x_is_orbitals && !scf_are_complete(&it->orbitals);
}

static void canonicalise(scf_iteration *it, bool all)
{
    scf_complete_orbitals(it);
    scf_spins fock = scf_orthonormal_fock(it);
    SCF_FOR_SPINS (s, fock)
        scf_canonicalise(&it->orbitals, s, fock.of[s], all);
    scf_spins_free(&fock);
}

/* The aufbau test: a stationary density may still leave a virtual orbital below an occupied one.
 * This form needs no diagonalisation, and serves until the run is sure to end. */
static bool frontier_obeys_aufbau(scf_iteration *it, double commutator)
{
    canonicalise(it, false);
    return -it->occupancy * scf_smallest_gap(&it->orbitals) < max_excess + it->m * commutator;
}

/* If this form passes, the orbitals are now the canonical ones. */
static bool obeys_aufbau(scf_iteration *it, double commutator)
{
    scf_spins products = scf_local_multiply(&it->fock.orbitals, it->fock.terms);
    double excess = scf_spins_dot(products, it->fock.orbitals.orbitals);
    scf_spins_free(&products);
    scf_spins eigenvectors = scf_eigenvectors(it);
    for (int s = 0; s < it->n_spins; s++)
        for (int k = 0; k < it->m; k++)
            if ((k >= it->n_occupied[s]) == it->fock.by_virtuals)
                excess -= it->orbitals.energies[s][k];
    excess *= it->fock.by_virtuals ? -1 : 1;
    if (it->occupancy * scf_grid_max(it->grid, excess) < max_excess + it->m * commutator) {
        scf_set_canonical_orbitals(it, eigenvectors);
        return true;
    }
    scf_spins_free(&eigenvectors);
    canonicalise(it, true);
    return false;
}

/* Roothaan's step: towards the lowest eigenvectors of a mix of Fock matrices. */
static void extrapolate(scf_iteration *it, scf_stage stage)
{
    scf_complete_orbitals(it);
    scf_spins fock = scf_orthonormal_fock(it), commutators = scf_commutators(it);
    scf_spins_move_to(it->histories, &fock);
    scf_spins_move_to(it->histories, &commutators);
    scf_diis_add(&it->diis, fock, commutators);
    scf_spins_free(&commutators);
    scf_spins density = {{NULL}};
    for (int s = 0; s < it->n_spins && stage != SCF_DIIS; s++) {
        const scf_matrix *c = it->orbitals.occupied.of[s];
        density.of[s] = scf_move_to(it->histories, scf_multiply(SCF_AT_B, it->occupancy, c, c));
    }
    if (stage == SCF_SHIFTED_EDIIS)
        scf_diis_add_density(&it->diis, density, it->fock.energy);
    scf_diis_mix(&it->diis, stage == SCF_SHIFTED_EDIIS, &fock);
    scf_spins_add(-SCF_LEVEL_SHIFT / it->occupancy, density, 1, &fock);
    scf_spins_free(&density);
    scf_spins_move_to(it->grid, &fock);
    SCF_FOR_SPINS (s, fock)
        scf_occupy_lowest(&it->orbitals, s, fock.of[s]);
    scf_spins_free(&fock);
}

static void descend(scf_iteration *it)
{
    scf_complete_orbitals(it);
    scf_spins fock = scf_orthonormal_fock(it), commutators = scf_commutators(it);
    scf_spins_move_to(it->histories, &commutators);
    scf_lbfgs_step(&it->lbfgs, &it->orbitals, fock, commutators, it->fock.energy,
                   scf_fock_energy_noise(&it->fock));
    scf_spins_free(&commutators);
    scf_spins_free(&fock);
}

/* Roothaan's steps cost several times as much as rotations, so they end when they are not needed.
 */
static bool returns_to_rotations(scf_iteration *it, double commutator)
{
    if (!it->convergence.may_return || it->convergence.stage != SCF_DIIS || commutator > settled ||
        !(scf_smallest_gap(&it->orbitals) > min_settled_gap))
        return false;
    it->convergence.stage = SCF_ROTATIONS;
    it->convergence.may_return = false;
    scf_diis_forget(&it->diis);
    scf_change_to_orbitals(it);
    return true;
}

static void move_orbitals(scf_iteration *it, double commutator, bool misled)
{
    scf_convergence *convergence = &it->convergence;
    if (convergence->restart || misled) {
        scf_diis_forget(&it->diis);
        it->rotations.diis.n_added = it->rotations.diis.n_rough = 0;
    }
    if (convergence->restart)
        scf_lbfgs_forget(&it->lbfgs);
    if (convergence->rebuild)
        scf_fock_renew(&it->fock);

    if (is_at_guess(it)) {
        scf_change_to_eigenvectors(it, true);
        return;
    }
    const double min_gap = returns_to_rotations(it, commutator) ? min_settled_gap : min_first_gap;
    if (convergence->stage == SCF_ROTATIONS && !scf_rotate_orbitals(it, min_gap))
        convergence->stage = SCF_DIIS;
    if (convergence->stage == SCF_LBFGS)
        descend(it);
    else if (convergence->stage != SCF_ROTATIONS)
        extrapolate(it, convergence->stage);
}

/* The last diagonalisation is put off if the run may still go on from this stationary point. */
static bool is_converged(scf_iteration *it, const scf_molecule *molecule,
                         const scf_solver_options *options, const scf_solution *solution)
{
    if (is_at_guess(it) && it->n_spins == 2 && options->stability != SCF_STABILITY_OFF)
        scf_change_to_eigenvectors(it, false); /* one diagonalisation in the place of two */
    const bool put_off =
        scf_are_complete(&it->orbitals) ||
        (it->x_is_orbitals && scf_stability_is_likely(it, molecule, options, solution));
    return (put_off ? frontier_obeys_aufbau : obeys_aufbau)(it, solution->commutator);
}

/* From the present orbitals to those of the last Fock matrices. `moved` says that there is progress
 * for a checkpoint to keep. */
static void iterate(scf_iteration *it, const scf_molecule *molecule,
                    const scf_solver_options *options, double repulsion, bool moved,
                    scf_solution *solution)
{
    static const char *const stages[] = {", Roothaan", ", EDIIS, level shift", ", level shift",
                                         ", descent", ""};
    tc_say("iteration           energy  commutator  seconds  Fock build");
    double start = tc_now();
    for (;; moved = true) {
        if (moved && tc_checkpoint_due())
            scf_checkpoint_write(it, solution);
        const double before = solution->commutator;
        const bool was_rough = it->fock.rough;
        const char *kind = scf_build_fock(it, before);
        const double error = solution->commutator = scf_form_residuals(it);
        tc_say("%9d %16.9f %11.2e %8.3f  %s%s", ++solution->iterations, it->fock.energy + repulsion,
               error, tc_now() - start, kind, stages[it->convergence.stage]);
        it->seconds += tc_now() - start;
        it->n_timed++;
        solution->matrix_bytes = it->grid->most_bytes;
        start = tc_now();
        const bool stationary = error <= options->tolerance && !it->fock.rough;
        solution->converged = stationary && is_converged(it, molecule, options, solution);
        if (solution->converged || solution->iterations >= options->max_iterations)
            break;
        tc_progress(fmax(0, fmin(log(error) / log(options->tolerance), 1)), "SCF iteration %d",
                    solution->iterations + 1);

        scf_convergence_update(&it->convergence, it->fock.energy, error, stationary);
        if (scf_is_fallback(it->convergence.stage) && !solution->fallback_from &&
            !solution->stability.n_followed)
            solution->fallback_from = solution->iterations;
        if (was_rough && !it->fock.rough)
            it->rotations.diis.n_rough = it->rotations.diis.n_added;
        /* If a full build raises the commutator tenfold, the DIIS history reflects the errors of
         * the earlier builds, and is dropped. */
        move_orbitals(it, error, it->fock.n_increments == 0 && error > 10 * before);
    }
    solution->seconds_per_iteration = it->seconds / it->n_timed;
    scf_diis_forget(&it->diis);
    scf_lbfgs_forget(&it->lbfgs);
    if (!solution->converged)
        diagonalise(it);
}

static double energy_of_orbitals(scf_iteration *it)
{
    scf_build_fock(it, 0);
    return it->fock.energy;
}

/* The eigenvector's sign is arbitrary and the two ways may lead to different minima, so the energy
 * chooses. Only L-BFGS goes on from there, since DIIS could climb back. A flat valley curves, so a
 * straight step raises the energy, and L-BFGS must not take it back. */
static void leave_saddle(scf_iteration *it, scf_spins step, double repulsion,
                         scf_solution *solution)
{
    const bool is_flat = solution->stability.verdict == SCF_FLAT;
    if (solution->stability.n_followed++ == 0)
        solution->stability.first_energy = it->fock.energy + repulsion;
    solution->stability.verdict = SCF_UNTESTED;
    solution->converged = false;
    it->convergence = (scf_convergence){.stage = SCF_LBFGS};
    scf_lbfgs_begin(&it->lbfgs, &it->orbitals, step, it->fock.energy);
    const double forwards = energy_of_orbitals(it);
    scf_lbfgs_reverse(&it->lbfgs, &it->orbitals);
    if (forwards < energy_of_orbitals(it))
        scf_lbfgs_reverse(&it->lbfgs, &it->orbitals);
    if (is_flat)
        scf_lbfgs_forget(&it->lbfgs);
}

/* From the orbitals of the guess, or from a checkpoint, through any saddle points. */
static void find_minimum(scf_iteration *it, const scf_molecule *molecule,
                         const scf_solver_options *options, double repulsion,
                         scf_solution *solution)
{
    bool moved = !options->resumed;
    if (moved && !options->guess)
        solution->stability.guess_gap = scf_frontier_gap(&it->orbitals, 0);
    for (;; moved = true) {
        if (!solution->converged) {
            iterate(it, molecule, options, repulsion, moved, solution);
            moved = true;
        }
        if (scf_stability_is_due(it, molecule, options, solution)) {
            scf_spins downhill = scf_test_stability(it, options->tolerance, moved, solution);
            if (downhill.of[0])
                leave_saddle(it, downhill, repulsion, solution);
            scf_spins_free(&downhill);
        } else if (!solution->converged || it->canonical) {
            break;
        } else if (!obeys_aufbau(it, solution->commutator)) {
            solution->converged = false;
            solution->stability.verdict = SCF_UNTESTED;
            if (solution->iterations >= options->max_iterations) {
                diagonalise(it);
                break;
            }
            it->convergence = (scf_convergence){.stage = SCF_LBFGS};
            scf_form_residuals(it);
            descend(it);
        }
    }
    scf_davidson_forget(&it->davidson);
    if (moved && solution->converged && options->more_follows && tc_checkpoint_due())
        scf_checkpoint_write(it, solution);
}

/* Each matrix is made when the one that it replaces can go. */
static void end_iteration(scf_iteration *it, const scf_basis *basis, scf_solution *solution)
{
    const scf_backend *backend = it->fock.backend;
    for (int s = 0; s < it->n_spins; s++) {
        scf_matrix *all = scf_stacked(it->orbitals.occupied.of[s], it->orbitals.virtuals.of[s]);
        solution->orbitals.of[s] = scf_multiply(SCF_A_B, 1, all, it->x.of[s]);
        solution->orbital_energies[s] = tc_copy_of(it->orbitals.energies[s], it->m, sizeof(double));
        scf_matrix_free(all);
    }
    scf_spins_free(&it->orbitals.occupied);
    scf_spins_free(&it->orbitals.virtuals);
    scf_grid_trim(it->grid);
    solution->density = scf_fock_densities(&it->fock, it->x.of[0]);
    scf_iteration_free(it);
    solution->fock = scf_fock_matrices(&it->fock);
    scf_fock_free(&it->fock);
    backend->destroy(it->fock.engine);
    scf_grid_trim(it->grid);

    scf_matrix **operators = solution->operators;
    scf_one_electron_matrices(backend, basis, basis, SCF_POSITION, SCF_POSITION + 2, operators);
    for (int axis = 0; axis < 3; axis++) {
        solution->mean_position[axis] =
            scf_dot(solution->density.of[SCF_CHARGE], operators[SCF_POSITION + axis]);
        scf_replace(&operators[SCF_POSITION + axis], NULL);
    }
    scf_one_electron_matrices(backend, basis, basis, SCF_OVERLAP, SCF_OVERLAP, operators);
    scf_grid_trim(it->grid);
}

scf_solution scf_solve(const scf_basis *basis, const scf_solver_options *options, const tc_run *run)
{
    const double repulsion = scf_nuclear_repulsion(basis->molecule);
    scf_solution solution = {.n_spins = options->n_spins,
                             .n_occupied = {options->n_occupied[0], options->n_occupied[1]},
                             .recontracted = basis->shells != basis->given_shells,
                             .commutator = INFINITY,
                             .stability = {.flat_energy = INFINITY, .guess_gap = NAN}};
    tc_timer_start("scf");
    tc_timed_part_begin();
    scf_iteration it = scf_start(basis, options, run, &solution);
    if (options->first_build)
        diagonalise(&it);
    else
        find_minimum(&it, basis->molecule, options, repulsion, &solution);
    solution.energy = it.fock.energy + repulsion;
    solution.n_full_builds = it.fock.n_full_builds;
    if (options->profile) {
        tc_timer_stop("scf");
        scf_fock_profile(&it.fock, it.x.of[0], (int)options->planned_ranks);
        tc_timer_start("scf");
    }
    end_iteration(&it, basis, &solution);
    tc_timed_part_end();
    tc_timer_stop("scf");
    return solution;
}

void scf_solution_free(scf_solution *solution)
{
    for (int op = 0; op < SCF_OPERATORS; op++)
        scf_matrix_free(solution->operators[op]);
    scf_spins_free(&solution->density);
    scf_spins_free(&solution->fock);
    scf_spins_free(&solution->orbitals);
    free(solution->orbital_energies[0]);
    free(solution->orbital_energies[1]);
}
