#include "scf/solver/diis.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { MAX_EQUATIONS = SCF_DIIS_DEPTH + 2 };

static int depth_of(const scf_diis *diis)
{
    return diis->grid ? SCF_STEP_DEPTH : SCF_DIIS_DEPTH;
}

/* Where the step of this age is kept in a history of this depth. */
static int place_of(const scf_diis *diis, int age, int depth)
{
    return (diis->n_added - 1 - age) % depth;
}

/* Take in the products of the newest error with itself and with the others of unit length. Returns
 * the inverse of its length. */
static double add_cosines(scf_diis *diis, scf_grid *grid, double dots[SCF_DIIS_DEPTH])
{
    const int place = place_of(diis, 0, depth_of(diis));
    scf_grid_sum(grid, dots, SCF_DIIS_DEPTH);
    diis->length[place] = sqrt(dots[place]);
    const double scale = diis->length[place] > 0 ? 1 / diis->length[place] : 0;
    for (int i = 0; i < SCF_DIIS_DEPTH; i++)
        diis->cosines[place][i] = diis->cosines[i][place] = i == place ? 1 : scale * dots[i];
    return scale;
}

void scf_diis_add(scf_diis *diis, scf_spins fock, scf_spins commutator)
{
    const int place = diis->n_added++ % SCF_DIIS_DEPTH;
    double dots[SCF_DIIS_DEPTH] = {0};
    for (int i = 0; i < TC_MIN(diis->n_added, SCF_DIIS_DEPTH); i++)
        dots[i] = scf_spins_partial_dot(commutator, i == place ? commutator : diis->sums[i]);
    const double scale = add_cosines(diis, fock.of[0]->grid, dots);
    scf_spins_add(1, fock, 0, &diis->sums[place]);
    scf_spins_add(scale, commutator, 1, &diis->sums[place]);
}

void scf_diis_add_density(scf_diis *diis, scf_spins density, double energy)
{
    const int new = place_of(diis, 0, SCF_EDIIS_DEPTH);
    scf_spins_add(1, density, 0, &diis->densities[new]);
    diis->energies[new] = energy;
    diis->n_densities = TC_MIN(diis->n_densities + 1, SCF_EDIIS_DEPTH);
    for (int age = 0; age < diis->n_densities; age++) {
        const int old = place_of(diis, age, SCF_EDIIS_DEPTH);
        diis->traces[new][old] =
            scf_spins_dot(density, diis->sums[place_of(diis, age, SCF_DIIS_DEPTH)]);
        diis->traces[old][new] =
            scf_spins_dot(diis->densities[old], diis->sums[place_of(diis, 0, SCF_DIIS_DEPTH)]);
    }
}

/* Solve a symmetric system in place; returns false if it is nearly singular. */
static bool solve(int order, double matrix[MAX_EQUATIONS][MAX_EQUATIONS], double y[])
{
    double singular[MAX_EQUATIONS];
    lapack_int rank;
    return LAPACKE_dgelss(LAPACK_COL_MAJOR, order, order, 1, matrix[0], MAX_EQUATIONS, y,
                          MAX_EQUATIONS, singular, 1e-12, &rank) == 0 &&
           rank == order;
}

/* The weights, by age, of the last `count` steps. Returns false if their errors are too nearly
 * dependent. With s the inverse lengths over that of the first, the equations are
 * cosines y + lambda s = 0  and  s . y = 1. The rough steps have a multiplier of their own, and
 * their part of that sum is 0. */
static bool weigh_by_error(const scf_diis *diis, int count, double weights[])
{
    double matrix[MAX_EQUATIONS][MAX_EQUATIONS] = {{0}}, y[MAX_EQUATIONS] = {0}, s[MAX_EQUATIONS];
    const int n_accurate = diis->n_added - diis->n_rough;
    for (int i = 0; i < count; i++) {
        const int place = place_of(diis, i, depth_of(diis));
        s[i] = diis->length[place_of(diis, 0, depth_of(diis))] / diis->length[place];
        if (!(s[i] > 0 && isfinite(s[i])))
            return false;
        for (int j = 0; j < count; j++)
            matrix[i][j] = diis->cosines[place][place_of(diis, j, depth_of(diis))];
        const int sum = count + (i >= n_accurate);
        matrix[i][sum] = matrix[sum][i] = s[i];
    }
    y[count] = 1;
    if (!solve(count + 1 + (count > n_accurate), matrix, y))
        return false;
    for (int i = 0; i < count; i++)
        weights[i] = y[i] * s[i];
    return true;
}

/* The energy of a mix is  sum c_i E_i + sum c_i c_j A_ij / 2,  A_ij = -tr (D_i - D_j)(F_i - F_j)
 * / 2. Sets the weights at which it is stationary among the ages in the set `face`, and returns it,
 * from the newest energy; or infinity if there is no such point within the face. */
static double stationary_mix(const scf_diis *diis, unsigned face, double weights[MAX_EQUATIONS])
{
    double a[MAX_EQUATIONS][MAX_EQUATIONS] = {{0}}, matrix[MAX_EQUATIONS][MAX_EQUATIONS],
           energies[MAX_EQUATIONS];
    const int count = diis->n_densities;
    for (int i = 0; i < count; i++) {
        const int p = place_of(diis, i, SCF_EDIIS_DEPTH);
        const bool inside = face >> i & 1;
        energies[i] = diis->energies[p] - diis->energies[place_of(diis, 0, SCF_EDIIS_DEPTH)];
        for (int j = 0; j < count; j++) {
            const int q = place_of(diis, j, SCF_EDIIS_DEPTH);
            const double(*t)[SCF_EDIIS_DEPTH] = diis->traces;
            a[i][j] =
                inside && (face >> j & 1) ? (t[p][q] + t[q][p] - t[p][p] - t[q][q]) / 2 : i == j;
        }
        a[i][count] = a[count][i] = inside;
        weights[i] = inside ? -energies[i] : 0;
    }
    weights[count] = 1;
    memcpy(matrix, a, sizeof a);
    if (!solve(count + 1, matrix, weights))
        return INFINITY;
    double energy = 0;
    for (int i = 0; i < count; i++) {
        if (weights[i] < -1e-12)
            return INFINITY;
        for (int j = 0; j < count; j++)
            energy += weights[i] * weights[j] * (energies[i] + a[i][j] / 2);
    }
    return energy;
}

/* EDIIS minimises a quadratic over the simplex of weights. The minimum is a stationary point on
 * one of its faces, so all faces are tried, except those without the newest step, which would
 * only repeat an earlier iteration. */
static void weigh_by_energy(const scf_diis *diis, double weights[])
{
    double minimum = 0, trial[MAX_EQUATIONS];
    for (unsigned face = 1; face < 1u << diis->n_densities; face += 2) {
        const double energy = stationary_mix(diis, face, trial);
        if (energy < minimum) {
            minimum = energy;
            memcpy(weights, trial, diis->n_densities * sizeof(double));
        }
    }
}

/* Sets the weights by age, and returns their number. */
static int weigh(const scf_diis *diis, bool by_energy, scf_grid *grid,
                 double weights[SCF_DIIS_DEPTH])
{
    const int count = TC_MIN(diis->n_added, depth_of(diis));
    if (by_energy)
        weigh_by_energy(diis, weights);
    else
        for (int used = count; used > 1 && !weigh_by_error(diis, used, weights);)
            used--;
    weights[0] = 1;
    for (int age = 1; age < count; age++)
        weights[0] -= weights[age];
    scf_grid_agree(grid, weights, SCF_DIIS_DEPTH);
    return count;
}

void scf_diis_mix(const scf_diis *diis, bool by_energy, scf_spins *fock)
{
    double weights[SCF_DIIS_DEPTH] = {0};
    const int count = weigh(diis, by_energy, fock->of[0]->grid, weights);
    for (int age = 0; age < count; age++)
        scf_spins_add(weights[age], diis->sums[place_of(diis, age, SCF_DIIS_DEPTH)], age > 0, fock);
    SCF_FOR_SPINS (s, *fock)
        scf_add_transposed(0.5, fock->of[s], 0.5, fock->of[s]);
}

/* ---- Steps */

void scf_diis_reserve(scf_diis *diis, scf_spins like, scf_grid *grid)
{
    diis->grid = grid;
    SCF_FOR_SPINS (s, like)
        for (int i = 0; i < SCF_STEP_DEPTH; i++) {
            diis->errors[i][s] = scf_bfloats_for(grid, like.of[s]);
            diis->moves[i][s] = scf_bfloats_for(grid, like.of[s]);
        }
}

static void add_bfloats(double alpha, scf_buffer *const bfloats[2], double beta, scf_spins z)
{
    SCF_FOR_SPINS (s, z)
        scf_add_bfloats(alpha, bfloats[s], beta, z.of[s]);
}

static void round_to(scf_buffer *const bfloats[2], double alpha, scf_spins x)
{
    SCF_FOR_SPINS (s, x)
        scf_round(alpha, x.of[s], bfloats[s]);
}

/* The cosines are those of the rounded errors, so that nearly dependent ones keep their meaning. */
static void add_step(scf_diis *diis, scf_spins step)
{
    const int place = diis->n_added++ % SCF_STEP_DEPTH;
    const double length = sqrt(scf_spins_dot(step, step));
    round_to(diis->errors[place], length > 0 ? 1 / length : 0, step);
    add_bfloats(length, diis->errors[place], 0, step);
    scf_spins other = scf_spins_scaled(0, step);
    double dots[SCF_DIIS_DEPTH] = {0};
    for (int i = 0; i < TC_MIN(diis->n_added, SCF_STEP_DEPTH); i++) {
        add_bfloats(i == place ? length : 1, diis->errors[i], 0, other);
        dots[i] = scf_spins_partial_dot(step, other);
    }
    scf_spins_free(&other);
    add_cosines(diis, diis->grid, dots);
}

/* An earlier step began where the present one does, less all moves since. */
void scf_diis_improve_step(scf_diis *diis, scf_spins *step)
{
    scf_grid *home = step->of[0]->grid;
    scf_spins_move_to(diis->grid, step);
    add_step(diis, *step);
    double weights[SCF_DIIS_DEPTH] = {0}, of_older = 0;
    const int count = weigh(diis, false, diis->grid, weights);
    scf_spins_add(0, *step, weights[0], step);
    for (int age = count - 1; age > 0; age--) {
        const int place = place_of(diis, age, SCF_STEP_DEPTH);
        of_older += weights[age];
        add_bfloats(weights[age] * diis->length[place], diis->errors[place], 1, *step);
        add_bfloats(-of_older, diis->moves[place], 1, *step);
    }
    round_to(diis->moves[place_of(diis, 0, SCF_STEP_DEPTH)], 1, *step);
    scf_spins_move_to(home, step);
}

void scf_diis_forget(scf_diis *diis)
{
    for (int i = 0; i < SCF_DIIS_DEPTH; i++)
        scf_spins_free(&diis->sums[i]);
    for (int i = 0; i < SCF_STEP_DEPTH; i++)
        for (int s = 0; s < 2 && diis->errors[i][s]; s++) {
            scf_grid_give_back(diis->grid, diis->errors[i][s]);
            scf_grid_give_back(diis->grid, diis->moves[i][s]);
        }
    for (int i = 0; i < SCF_EDIIS_DEPTH; i++)
        scf_spins_free(&diis->densities[i]);
    *diis = (scf_diis){0};
}
