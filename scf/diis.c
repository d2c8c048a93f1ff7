#include "scf/diis.h"

#include <lapacke.h>
#include <math.h>

static void remember(scf_diis *diis, int place, const double *fock, const double *error)
{
    const scf_algebra *algebra = diis->algebra;
    if (!diis->fock[place]) {
        diis->fock[place] = algebra->allocate((size_t)diis->n * diis->n);
        diis->error[place] = algebra->allocate((size_t)diis->n * diis->n);
    }
    algebra->combine(diis->n, 1, fock, 0, fock, diis->fock[place]);
    algebra->combine(diis->n, 1, error, 0, error, diis->error[place]);
    diis->n_added++;
    for (int i = 0; i < TC_MIN(diis->n_added, SCF_DIIS_DEPTH); i++)
        diis->products[place][i] = diis->products[i][place] =
            algebra->dot(diis->n, error, diis->error[i]);
}

/* The weights of the matrices at places[0 .. count - 1], which add up to 1. Returns false if their
 * errors are too nearly dependent. With the errors scaled to unit length, and s their inverse
 * lengths over that of the first, the equations are  B y + lambda s = 0  and  s . y = 1. */
static bool find_weights(const scf_diis *diis, const int places[], int count, double weights[])
{
    enum { MOST = SCF_DIIS_DEPTH + 1 };
    const int order = count + 1;
    double matrix[MOST * MOST] = {0}, y[MOST] = {0}, length[MOST], singular[MOST];
    for (int i = 0; i < count; i++) {
        length[i] = sqrt(diis->products[places[i]][places[i]]);
        if (!(length[i] > 0 && isfinite(length[i])))
            return false;
        for (int j = 0; j <= i; j++)
            matrix[i * order + j] = matrix[j * order + i] =
                diis->products[places[i]][places[j]] / (length[i] * length[j]);
        matrix[i * order + count] = matrix[count * order + i] = length[0] / length[i];
    }
    y[count] = 1;
    lapack_int rank;
    if (LAPACKE_dgelss(LAPACK_COL_MAJOR, order, order, 1, matrix, order, y, order, singular, 1e-12,
                       &rank) != 0 ||
        rank < order)
        return false;
    for (int i = 0; i < count; i++)
        weights[i] = y[i] * length[0] / length[i];
    return true;
}

void scf_diis_extrapolate(scf_diis *diis, double *fock, const double *error)
{
    remember(diis, diis->n_added % SCF_DIIS_DEPTH, fock, error);
    int places[SCF_DIIS_DEPTH], count = TC_MIN(diis->n_added, SCF_DIIS_DEPTH);
    for (int age = 0; age < count; age++)
        places[age] = (diis->n_added - 1 - age) % SCF_DIIS_DEPTH;

    double weights[SCF_DIIS_DEPTH];
    while (count > 1 && !find_weights(diis, places, count, weights))
        count--;
    /* Adding differences from the newest keeps the sum of the weights exactly 1. */
    for (int age = 1; age < count; age++) {
        diis->algebra->combine(diis->n, 1, fock, weights[age], diis->fock[places[age]], fock);
        diis->algebra->combine(diis->n, 1, fock, -weights[age], diis->fock[places[0]], fock);
    }
}

void scf_diis_forget(scf_diis *diis)
{
    diis->n_added = 0;
}

void scf_diis_free(scf_diis *diis)
{
    for (int i = 0; i < SCF_DIIS_DEPTH; i++) {
        diis->algebra->release(diis->fock[i]);
        diis->algebra->release(diis->error[i]);
    }
}
