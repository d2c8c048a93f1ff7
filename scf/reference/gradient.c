/* gradient.c: the derivative of the electrostatic and exchange energy, by differentiating the first
 * shell of every integral. */
#include "scf/reference/reference.h"

#include "common/ranks.h"
#include "scf/gradient.h"

#include <math.h>
#include <stdlib.h>

/* The factor of (ij|kl) in the energy, times the four places in which i can stand. */
static double pair_density(const scf_reference_engine *e, size_t i, size_t j, size_t k, size_t l)
{
    const size_t n = e->basis->n_cartesian;
    const double *d = e->density;
    return (e->channel == SCF_CHARGE ? 2 * d[i * n + j] * d[k * n + l] : 0) -
           (d[i * n + k] * d[j * n + l] + d[i * n + l] * d[j * n + k]) / 2;
}

static void add_quartet(const scf_reference_engine *e, const scf_shell *s[4], bool raised,
                        double weight, double gradient[3])
{
    double coefficients[SCF_MAX_PRIMITIVES];
    const scf_shell part = scf_shell_derivative(s[0], raised, coefficients);
    scf_quartet_block v;
    scf_reference_repulsion(&part, s[1], s[2], s[3], e->neglect, v);
    for (int axis = 0; axis < 3; axis++)
        for (int a = 0; a < SCF_OF_DEGREE(s[0]->l); a++) {
            double factor;
            const int moved = scf_derivative_component(s[0]->l, a, axis, raised, &factor);
            for (int b = 0; b < SCF_OF_DEGREE(s[1]->l); b++)
                for (int c = 0; c < SCF_OF_DEGREE(s[2]->l); c++)
                    for (int d = 0; d < SCF_OF_DEGREE(s[3]->l); d++)
                        gradient[axis] += weight * factor * v[moved][b][c][d] *
                                          pair_density(e, s[0]->first + a, s[1]->first + b,
                                                       s[2]->first + c, s[3]->first + d);
        }
}

static void add_bras(void *context, tc_range pairs, int thread)
{
    const scf_reference_engine *e = context;
    const scf_shell *shells = e->basis->shells;
    const size_t n_shells = e->basis->n_shells;
    for (size_t ab = pairs.begin; ab < pairs.end; ab++) {
        if ((int)(ab % tc_rank_count()) != tc_rank())
            continue;
        const scf_shell *a = &shells[ab / n_shells], *b = &shells[ab % n_shells];
        double *gradient = e->sums + 3 * ((size_t)thread * e->basis->molecule->n_atoms + a->atom);
        for (size_t c = 0; c < n_shells; c++)
            for (size_t d = 0; d <= c; d++) {
                /* The margin allows for the derivative and the density. */
                if (e->schwarz[ab] * e->schwarz[c * n_shells + d] < e->neglect / 100)
                    continue;
                const scf_shell *s[4] = {a, b, &shells[c], &shells[d]};
                for (int raised = a->l == 0; raised < 2; raised++)
                    add_quartet(e, s, raised, c == d ? 1 : 2, gradient);
            }
    }
}

/* A nucleus feels the opposite of what its attraction does to the functions. The core Hamiltonian
 * with no nucleus is the kinetic energy, which is taken off. */
static void add_nucleus(const scf_basis *basis, const double *density, int atom,
                        double (*gradient)[3])
{
    const scf_molecule *molecule = basis->molecule;
    const scf_molecule nucleus = {1, molecule->element + atom, molecule->position + atom},
                       none = {0};
    for (const scf_shell *a = basis->shells; a < basis->shells + basis->n_shells; a++)
        for (const scf_shell *b = basis->shells; b < basis->shells + basis->n_shells; b++) {
            double with[SCF_OPERATORS][3], without[SCF_OPERATORS][3];
            const double *matrices[SCF_OPERATORS] = {[SCF_CORE] = density};
            scf_one_electron_slopes(scf_reference_one_electron, &nucleus, basis, a, b, matrices,
                                    with);
            scf_one_electron_slopes(scf_reference_one_electron, &none, basis, a, b, matrices,
                                    without);
            for (int axis = 0; axis < 3; axis++) {
                gradient[a->atom][axis] += 2 * (with[SCF_CORE][axis] - without[SCF_CORE][axis]);
                gradient[atom][axis] -= 2 * (with[SCF_CORE][axis] - without[SCF_CORE][axis]);
            }
        }
    for (int other = 0; other < molecule->n_atoms; other++) {
        double r[3];
        const double r2 = scf_separation(molecule->position[atom], molecule->position[other], r);
        for (int axis = 0; axis < 3 && other != atom; axis++)
            gradient[atom][axis] +=
                molecule->element[atom] * molecule->element[other] * r[axis] / (r2 * sqrt(r2));
    }
}

void scf_reference_gradient(void *engine, scf_channel channel, const double *density,
                            scf_accuracy accuracy, double (*gradient)[3])
{
    scf_reference_engine *e = engine;
    const int n_atoms = e->basis->molecule->n_atoms;
    scf_reference_take_density(e, channel, density, accuracy.neglect);
    double *sums = scf_reference_sum(e, add_bras, 3 * (size_t)n_atoms);
    for (int i = 0; i < 3 * n_atoms; i++)
        gradient[i / 3][i % 3] += sums[i];
    free(sums);
    for (int atom = tc_rank(); atom < n_atoms && channel == SCF_CHARGE; atom += tc_rank_count())
        add_nucleus(e->basis, density, atom, gradient);
}
