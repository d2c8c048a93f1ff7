/* Smooth particle mesh Ewald, as in Essmann et al., J. Chem. Phys. 103, 8577 (1995). Every rank
 * holds and transforms the whole mesh. */
#include "namd-kernel/reference/reference.h"

#include "common/memory.h"
#include "common/ranks.h"

#include <complex.h>
#include <fftw3.h>

/* The cardinal B-spline of order n. */
static double spline(int n, double x)
{
    if (x <= 0 || x >= n)
        return 0;
    if (n == 2)
        return 1 - fabs(x - 1);
    return (x * spline(n - 1, x) + (n - x) * spline(n - 1, x - 1)) / (n - 1);
}

/* The points that an atom touches along each axis, with their weights and slopes by u. */
typedef struct {
    size_t point[3][MD_HIGHEST_ORDER];
    double weight[3][MD_HIGHEST_ORDER], slope[3][MD_HIGHEST_ORDER];
} stencil;

static stencil stencil_of(const md_system *system, const double position[3])
{
    const int order = system->mesh.order;
    stencil s = {0};
    for (int axis = 0; axis < 3; axis++) {
        const int size = system->mesh.size[axis];
        const double fraction = md_cell_fraction(&system->cell, position, axis) - 0.5;
        const double u = size * (fraction - floor(fraction));
        for (int j = 0; j < order; j++) {
            const int n = (int)u - j;
            s.point[axis][j] = (n + size) % size;
            s.weight[axis][j] = spline(order, u - n);
            s.slope[axis][j] = spline(order - 1, u - n) - spline(order - 1, u - n - 1);
        }
    }
    return s;
}

static double *point_of(const md_mesh *mesh, double values[], const stencil *s, int i, int j, int k)
{
    return &values[(s->point[0][i] * mesh->size[1] + s->point[1][j]) * mesh->size[2] +
                   s->point[2][k]];
}

/* A new array of 1 / |b(m)|^2; it is 0 for the one wave that a spline of odd order cannot carry. */
static double *spline_factors(int order, int size)
{
    double *factors = TC_NEW(double, size);
    for (int m = 0; m < size; m++) {
        double complex b = 0;
        for (int n = 1; n < order; n++)
            b += spline(order, n) * cexp(2 * M_PI * I * m * n / size);
        factors[m] = cabs(b) > 1e-9 ? 1 / (cabs(b) * cabs(b)) : 0;
    }
    return factors;
}

/* Turn one wave of the charges into that of the potential. `share` of its sums are this rank's. */
static void solve_wave(const md_system *system, const int n[3], double factor, double share,
                       double complex *wave, double sums[MD_N_SUMS])
{
    md_vector m = {0};
    for (int axis = 0; axis < 3; axis++)
        for (int k = 0; k < 3; k++)
            m[k] += (n[axis] > system->mesh.size[axis] / 2 ? n[axis] - system->mesh.size[axis]
                                                           : n[axis]) *
                    system->cell.reciprocal[axis][k];
    const double m2 = md_dot(m, m), exponent = pow(M_PI / system->model.beta, 2) * m2;
    if (m2 == 0) {
        *wave = 0;
        return;
    }
    const double influence = system->model.coulomb / (M_PI * md_cell_volume(&system->cell)) *
                             exp(-exponent) / m2 * factor;
    const double energy = share * influence * creal(*wave * conj(*wave)) / 2;
    double *virial = &sums[MD_SUM_VIRIAL];
    sums[MD_SUM_ELEC] += energy;
    for (int k = 0; k < 3; k++)
        for (int l = 0; l <= k; l++)
            *virial++ += energy * ((k == l) - 2 * (1 + exponent) * m[k] * m[l] / m2);
    *wave *= influence;
}

static void solve(const md_system *system, double values[], double sums[MD_N_SUMS])
{
    const int *size = system->mesh.size, half = size[2] / 2 + 1;
    double complex *waves = TC_NEW(double complex, (size_t)size[0] * size[1] * half), *wave = waves;
    fftw_plan forward = fftw_plan_dft_r2c(3, size, values, waves, FFTW_ESTIMATE);
    fftw_plan backward = fftw_plan_dft_c2r(3, size, waves, values, FFTW_ESTIMATE);
    double *factors[3];
    for (int axis = 0; axis < 3; axis++)
        factors[axis] = spline_factors(system->mesh.order, size[axis]);

    fftw_execute(forward);
    for (int x = 0; x < size[0]; x++)
        for (int y = 0; y < size[1]; y++)
            for (int z = 0; z < half; z++) {
                const double mirrored = z > 0 && 2 * z < size[2] ? 2 : 1;
                solve_wave(system, (int[]){x, y, z}, factors[0][x] * factors[1][y] * factors[2][z],
                           tc_rank() == 0 ? mirrored : 0, wave++, sums);
            }
    fftw_execute(backward);

    for (int axis = 0; axis < 3; axis++)
        free(factors[axis]);
    fftw_destroy_plan(forward);
    fftw_destroy_plan(backward);
    free(waves);
}

void md_reference_mesh(const md_system *system, const md_atoms *home, md_vector forces[],
                       double sums[MD_N_SUMS])
{
    const md_mesh *mesh = &system->mesh;
    const int order = mesh->order;
    const size_t n_points = (size_t)mesh->size[0] * mesh->size[1] * mesh->size[2];
    double *values = TC_NEW(double, n_points);
    for (int atom = 0; atom < home->count; atom++) {
        const stencil s = stencil_of(system, home->position[atom]);
        for (int i = 0; i < order; i++)
            for (int j = 0; j < order; j++)
                for (int k = 0; k < order; k++)
                    *point_of(mesh, values, &s, i, j, k) +=
                        system->structure.charge[home->id[atom]] * s.weight[0][i] * s.weight[1][j] *
                        s.weight[2][k];
    }
    tc_ranks_sum(values, n_points);
    solve(system, values, sums);

    for (int atom = 0; atom < home->count; atom++) {
        const stencil s = stencil_of(system, home->position[atom]);
        md_vector by_u = {0};
        for (int i = 0; i < order; i++)
            for (int j = 0; j < order; j++)
                for (int k = 0; k < order; k++) {
                    const double potential = *point_of(mesh, values, &s, i, j, k);
                    by_u[0] += potential * s.slope[0][i] * s.weight[1][j] * s.weight[2][k];
                    by_u[1] += potential * s.weight[0][i] * s.slope[1][j] * s.weight[2][k];
                    by_u[2] += potential * s.weight[0][i] * s.weight[1][j] * s.slope[2][k];
                }
        for (int k = 0; k < 3; k++) {
            forces[atom][k] = 0;
            for (int axis = 0; axis < 3; axis++)
                forces[atom][k] -= system->structure.charge[home->id[atom]] * by_u[axis] *
                                   mesh->size[axis] * system->cell.reciprocal[axis][k];
        }
    }
    free(values);
}
