#include "scf/linalg/spectrum.h"

#include "common/base/memory.h"
#include "common/base/random.h"

#include <lapacke.h>
#include <math.h>

enum { MAX_LANCZOS_STEPS = 1000 };

/* Of the Ritz value, whose error is about the square of this. */
static const double residual_share = 1e-6;

static double random_element(const void *context, size_t row, size_t column)
{
    (void)context;
    double uniform[2];
    tc_random_pair(0, column, (uint32_t)row, 0, uniform);
    return uniform[0] - 0.5;
}

/* The largest eigenvalue of a tridiagonal matrix, and the last element of its eigenvector. */
static void find_ritz_pair(int order, const double alpha[], const double beta[], double pair[2])
{
    double *diagonal = tc_copy_of(alpha, order, sizeof(double)), *values = TC_NEW(double, order);
    double *beside = tc_copy_of(beta, order, sizeof(double)), *vector = TC_NEW(double, order);
    lapack_int n_found, *failed = TC_NEW(lapack_int, order);
    const int status = LAPACKE_dstevx(LAPACK_COL_MAJOR, 'V', 'I', order, diagonal, beside, 0, 0,
                                      order, order, 0, &n_found, values, vector, order, failed);
    pair[0] = status ? NAN : values[0];
    pair[1] = vector[order - 1];
    void *arrays[] = {diagonal, values, beside, vector, failed};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
}

double scf_largest_squared_singular_value(const scf_matrix *x)
{
    double alpha[MAX_LANCZOS_STEPS], beta[MAX_LANCZOS_STEPS], found = NAN;
    scf_matrix *before = scf_zeros(x->grid, 1, x->columns);
    scf_matrix *vector = scf_tabulate(x->grid, 1, x->columns, random_element, NULL);
    double norm = sqrt(scf_dot(vector, vector));
    for (int k = 0; k < MAX_LANCZOS_STEPS && isnan(found); k++) {
        scf_add(0, vector, 1 / norm, vector);
        scf_matrix *next = scf_multiply(SCF_A_BT, 1, vector, x);
        scf_replace(&next, scf_multiply(SCF_A_B, 1, next, x));
        scf_add(-norm, before, 1, next);
        alpha[k] = scf_dot(vector, next);
        scf_add(-alpha[k], vector, 1, next);
        beta[k] = norm = sqrt(scf_dot(next, next));
        scf_replace(&before, vector);
        vector = next;

        double ritz[2];
        find_ritz_pair(k + 1, alpha, beta, ritz);
        ritz[1] = norm * fabs(ritz[1]) / ritz[0];
        scf_grid_agree(x->grid, ritz, 2);
        if (ritz[1] < residual_share)
            found = ritz[0];
    }
    scf_matrix_free(vector);
    scf_matrix_free(before);
    return found;
}
