/* spins.h: a matrix for each spin or channel, as one vector. A restricted run has only the first,
 * and the second is NULL. All calls are collective. */
#ifndef SCF_LINALG_SPINS_H
#define SCF_LINALG_SPINS_H

#include "scf/linalg/matrix.h"

typedef struct {
    scf_matrix *of[2];
} scf_spins;

#define SCF_FOR_SPINS(s, x) for (int s = 0; s < 2 && (x).of[s]; s++) // NOLINT(*-parentheses)

static inline void scf_spins_free(scf_spins *x)
{
    for (int s = 0; s < 2; s++)
        scf_replace(&x->of[s], NULL);
}

/* z = alpha x + beta z; z is made if it is missing. */
static inline void scf_spins_add(double alpha, scf_spins x, double beta, scf_spins *z)
{
    SCF_FOR_SPINS (s, x)
        if (z->of[s])
            scf_add(alpha, x.of[s], beta, z->of[s]);
        else
            z->of[s] = scf_scaled(alpha, x.of[s]);
}

static inline scf_spins scf_spins_scaled(double alpha, scf_spins x)
{
    scf_spins z = {{NULL, NULL}};
    scf_spins_add(alpha, x, 0, &z);
    return z;
}

/* As scf_move_to(), in place. */
static inline void scf_spins_move_to(scf_grid *grid, scf_spins *x)
{
    SCF_FOR_SPINS (s, *x)
        x->of[s] = scf_move_to(grid, x->of[s]);
}

/* Replace two matrices by their sum and their difference; one stays as it is. */
static inline void scf_to_sum_and_difference(scf_spins x)
{
    if (x.of[1]) {
        scf_add(1, x.of[1], 1, x.of[0]);
        scf_add(1, x.of[0], -2, x.of[1]);
    }
}

static inline double scf_spins_partial_dot(scf_spins x, scf_spins y)
{
    double sum = 0;
    SCF_FOR_SPINS (s, x)
        sum += scf_partial_dot(x.of[s], y.of[s]);
    return sum;
}

static inline double scf_spins_dot(scf_spins x, scf_spins y)
{
    double sum = scf_spins_partial_dot(x, y);
    scf_grid_sum(x.of[0]->grid, &sum, 1);
    return sum;
}

#endif
