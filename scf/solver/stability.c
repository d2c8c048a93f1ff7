/* A vector holds, for each spin, the angles X[virtual][occupied] by which the orbitals turn. The
 * Hessian's product is F_vv X - X F_oo plus the change of F_vo that the rotation causes. The
 * orbitals need not be canonical: their energies only steer the search. */
#include "scf/solver/stability.h"

#include "common/base/progress.h"
#include "common/base/random.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "common/program/checkpoint.h"
#include "scf/basis/geometry.h"

#include <math.h>

enum { MAX_PRODUCTS = 300, MAX_EASY_ITERATIONS = 25 };

/* Signs of risk, in hartree. The second gap serves where there is no SAD guess to look at. */
static const double small_gap = 0.2, modest_gap = 0.35, small_guess_gap = 0.12;

/* In hartree. A mode is flat if its eigenvalue is within the first of zero. It belongs to a broken
 * symmetry if a step along it leads to the same energy, within the second. */
static const double flat = 2e-5, same_energy = 1e-7;

/* The eigenvalue has converged when the residual is this share of it. */
static const double residual_share = 0.02;

static const double first_step = 0.3; /* radians, along each mode */

/* Whether a closed shell is worth testing. The HOMO-LUMO gap alone does not tell: it may be wide
 * even where two configurations compete, since exchange lowers the occupied orbital. The SAD
 * guess occupies such orbitals evenly, so its gap shows them. Neither gap shows a stretched
 * multiple bond early enough, so the bond lengths are looked at too. */
static bool shows_risk(const scf_iteration *it, const scf_molecule *molecule,
                       const scf_solution *solution)
{
    const double guess_gap = solution->stability.guess_gap;
    return solution->stability.n_followed || solution->fallback_from ||
           solution->iterations > MAX_EASY_ITERATIONS || guess_gap < small_guess_gap ||
           scf_frontier_gap(&it->orbitals, 0) < (isnan(guess_gap) ? modest_gap : small_gap) ||
           scf_has_open_d_shell(molecule) || scf_lacks_bonds(molecule);
}

static bool is_wanted(const scf_iteration *it, const scf_molecule *molecule,
                      const scf_solver_options *options, const scf_solution *solution)
{
    return options->stability != SCF_STABILITY_OFF &&
           (options->stability == SCF_STABILITY_ON || it->n_spins == 2 ||
            shows_risk(it, molecule, solution));
}

bool scf_stability_is_due(const scf_iteration *it, const scf_molecule *molecule,
                          const scf_solver_options *options, const scf_solution *solution)
{
    return solution->converged && solution->stability.verdict == SCF_UNTESTED &&
           is_wanted(it, molecule, options, solution);
}

/* The energies are still those of the first iteration, which overstate the gap. */
bool scf_stability_is_likely(const scf_iteration *it, const scf_molecule *molecule,
                             const scf_solver_options *options, const scf_solution *solution)
{
    return is_wanted(it, molecule, options, solution) ||
           scf_frontier_gap(&it->orbitals, 0) < 1.5 * small_gap;
}

typedef struct {
    scf_iteration *it;
    double smallest_overlap;
    scf_factors working; /* the iteration's kind of orbitals, over the AOs */
    scf_spins others;
    scf_spins among_occupied, among_virtuals; /* blocks of the Fock matrix */
    scf_spins preconditioner;                 /* with the histories */
} hessian;

typedef enum { PRECONDITIONER, RANDOM } table;

typedef struct {
    table which;
    const double *mo_energy;
    size_t n_occupied, first_rotation;
    double min_gap;
    uint32_t search; /* each has another random vector */
} table_of_spin;

/* The random vector has a part in every symmetry, and most in the rotations across small gaps. The
 * Hessian's diagonal lies well below the gaps, by the attraction of electron and hole, so the
 * preconditioner measures them from the smallest. */
static double element_of(const void *context, size_t a, size_t i)
{
    const table_of_spin *t = context;
    const double gap = t->mo_energy[t->n_occupied + a] - t->mo_energy[i], excess = gap - t->min_gap;
    if (t->which != RANDOM)
        return 1 / (excess + 0.25);
    double uniform[2];
    tc_random_pair(0, t->first_rotation + a * t->n_occupied + i, t->search, 0, uniform);
    return copysign(0.5 + uniform[0], uniform[1] - 0.5) / pow(excess + 0.5, 2);
}

static scf_spins tabulate(const scf_iteration *it, table which)
{
    scf_spins vector = {{NULL}};
    table_of_spin t = {which, .min_gap = scf_smallest_gap(&it->orbitals),
                       .search = it->davidson.n_locked};
    for (int s = 0; s < it->n_spins; s++) {
        const int n_virtual = it->m - it->n_occupied[s];
        t.mo_energy = it->orbitals.energies[s];
        t.n_occupied = it->n_occupied[s];
        vector.of[s] = scf_tabulate(it->histories, n_virtual, it->n_occupied[s], element_of, &t);
        t.first_rotation += n_virtual * t.n_occupied;
    }
    return vector;
}

static hessian open_hessian(scf_iteration *it, const scf_solution *solution)
{
    hessian h = {it, solution->smallest_kept_overlap,
                 .preconditioner = tabulate(it, PRECONDITIONER)};
    scf_spins fock = scf_orthonormal_fock(it);
    SCF_FOR_SPINS (s, fock) {
        const scf_matrix *u = it->orbitals.occupied.of[s], *v = it->orbitals.virtuals.of[s];
        h.among_occupied.of[s] = scf_transform(u, fock.of[s]);
        h.among_virtuals.of[s] = scf_transform(v, fock.of[s]);
        h.working.orbitals.of[s] = scf_multiply(SCF_A_B, 1, it->by_virtuals ? v : u, it->x.of[s]);
        h.others.of[s] = scf_multiply(SCF_A_B, 1, it->by_virtuals ? u : v, it->x.of[s]);
    }
    scf_spins_free(&fock);
    scf_grid_trim(it->grid);
    return h;
}

static void close_hessian(hessian *h)
{
    scf_factors_free(&h->working);
    scf_spins *all[] = {&h->others, &h->among_occupied, &h->among_virtuals, &h->preconditioner};
    for (size_t i = 0; i < TC_COUNT(all); i++)
        scf_spins_free(all[i]);
}

/* The next three return new vectors or matrices, which lie with the histories. */
static scf_spins weighted(scf_spins factors, scf_spins x)
{
    const scf_spins z = scf_spins_scaled(1, x);
    SCF_FOR_SPINS (s, z)
        scf_weigh(factors.of[s], z.of[s]);
    return z;
}

static scf_spins step_along_lowest(const scf_iteration *it, int n_modes)
{
    scf_spins step = {{NULL}};
    scf_davidson_sum_lowest(&it->davidson, n_modes, &step);
    scf_spins_move_to(it->grid, &step);
    SCF_FOR_SPINS (s, step)
        scf_replace(&step.of[s], scf_expand_angles(first_step, it->orbitals.virtuals.of[s],
                                                   step.of[s], it->orbitals.occupied.of[s]));
    scf_spins_move_to(it->histories, &step);
    return step;
}

static scf_spins apply_hessian(hessian *h, scf_spins trial)
{
    const bool by_virtuals = h->it->by_virtuals;
    scf_spins x = {{NULL}}, change = {{NULL}};
    SCF_FOR_SPINS (s, trial) {
        x.of[s] = scf_copy_to(h->it->grid, trial.of[s]);
        change.of[s] = scf_multiply(by_virtuals ? SCF_A_B : SCF_AT_B, 1, x.of[s], h->others.of[s]);
    }
    scf_spins product = scf_fock_respond(&h->it->fock, &h->working, change, h->smallest_overlap);
    SCF_FOR_SPINS (s, x) {
        scf_matrix **p = &product.of[s];
        scf_replace(p, by_virtuals ? scf_multiply(SCF_A_BT, 1, *p, h->others.of[s])
                                   : scf_multiply(SCF_A_BT, 1, h->others.of[s], *p));
        scf_add_product(SCF_A_B, 1, h->among_virtuals.of[s], x.of[s], *p);
        scf_add_product(SCF_A_B, -1, x.of[s], h->among_occupied.of[s], *p);
    }
    scf_spins_free(&change);
    scf_spins_free(&x);
    scf_spins_move_to(h->it->histories, &product);
    return product;
}

/* A search cannot tell eigenvalues apart that are closer than its residual, so a zero one may hide
 * a negative one. Flat modes are therefore locked, and the search starts again beside them. Returns
 * whether it converged to within `noise`, or a share of the eigenvalue. */
static bool find_lowest(hessian *h, double noise, bool moved, scf_solution *solution)
{
    scf_davidson *davidson = &h->it->davidson;
    scf_spins residual = {{NULL}};
    double norm = INFINITY;
    bool converged = false;
    for (;; moved = true) {
        if (davidson->count > davidson->n_locked) {
            const double value = scf_davidson_lowest(davidson, &residual, &norm);
            converged = norm < fmax(noise, residual_share * fabs(value));
            if (converged && value > -noise && value < flat)
                converged = !scf_davidson_lock(davidson);
        }
        const bool starts = davidson->count == davidson->n_locked;
        if (converged || davidson->n_added >= MAX_PRODUCTS)
            break;
        if (moved && tc_checkpoint_due())
            scf_checkpoint_write(h->it, solution);
        tc_progress(0, "stability, product %d", davidson->n_added + 1);
        scf_spins trial = starts ? tabulate(h->it, RANDOM) : weighted(h->preconditioner, residual);
        if (!scf_davidson_orthonormalise(davidson, &trial)) {
            scf_spins_free(&trial);
            converged = starts;
            break;
        }
        scf_davidson_add(davidson, trial, apply_hessian(h, trial));
        solution->stability.n_products++;
    }
    scf_spins_free(&residual);
    return converged;
}

/* Sets the verdict, and returns the step that it calls for. */
static scf_spins analyse_hessian(scf_iteration *it, bool moved, scf_solution *solution)
{
    scf_stability *stability = &solution->stability;
    scf_spins step = {{NULL}};
    tc_timer_start("stability");
    hessian h = open_hessian(it, solution);
    /* Away from the stationary point the Hessian is off in first order. */
    const double noise = fmax(flat, 10 * solution->commutator);
    const bool converged = find_lowest(&h, noise, moved, solution);
    stability->eigenvalue = scf_davidson_sum_lowest(&it->davidson, 0, NULL);

    /* A Ritz value is an upper bound, so a negative one needs no convergence. */
    stability->verdict = converged ? SCF_STABLE : SCF_UNDECIDED;
    const char *finding = "";
    if (stability->eigenvalue < -noise) {
        stability->verdict = SCF_UNSTABLE;
        finding = ": a saddle point";
        step = step_along_lowest(it, 1);
    } else if (converged && it->davidson.n_locked && it->fock.energy < stability->flat_energy) {
        stability->verdict = SCF_FLAT;
        stability->flat_energy = it->fock.energy;
        finding = ": flat, so a step must tell";
        step = step_along_lowest(it, it->davidson.n_locked);
    }
    tc_say("the orbital Hessian's lowest eigenvalue is %.6f, after %d products%s",
           stability->eigenvalue, it->davidson.n_added, finding);
    close_hessian(&h);
    scf_davidson_forget(&it->davidson);
    tc_timer_stop("stability");
    return step;
}

scf_spins scf_test_stability(scf_iteration *it, double tolerance, bool moved,
                             scf_solution *solution)
{
    scf_stability *stability = &solution->stability;
    const double fall = stability->flat_energy - it->fock.energy;
    const double margin = fmax(same_energy, 10 * tolerance * tolerance);
    scf_spins step = {{NULL}};
    if (isinf(scf_smallest_gap(&it->orbitals))) {
        stability->verdict = SCF_STABLE;
        stability->eigenvalue = INFINITY;
    } else if (fabs(fall) < margin) {
        stability->verdict = SCF_STABLE;
    } else {
        step = analyse_hessian(it, moved, solution);
    }
    if (!step.of[0] && fall < margin) { /* the last flat modes were no instability */
        stability->n_followed--;
        stability->flat_energy = INFINITY;
    }
    return step;
}
