/* constraints.h: hold the lengths in one group fixed, in double, for all back ends. Where that
 * fails the positions become NaN. */
#ifndef MD_CONSTRAINTS_H
#define MD_CONSTRAINTS_H

#include "namd-kernel/system.h"

enum { MD_MOST_CONSTRAINTS = MD_LARGEST_GROUP - 1 };

/* Constraint c joins the parent to atom c + 1; in water, the third joins the hydrogens. */
typedef struct {
    int n_atoms, n_constraints;
    double mass[MD_LARGEST_GROUP], over_mass[MD_LARGEST_GROUP];
    const double *length; /* by atom, as in md_groups */
} md_shape;

TC_INLINE int md_constraint_end(const md_shape *shape, int c, int end)
{
    return c == shape->n_atoms - 1 ? 1 + end : end * (c + 1);
}

/* The difference of the vectors at the two ends of each constraint. */
TC_INLINE void md_across_constraints(const md_shape *shape, md_vector vectors[], md_vector apart[])
{
    for (int c = 0; c < shape->n_constraints; c++)
        for (int k = 0; k < 3; k++)
            apart[c][k] = vectors[md_constraint_end(shape, c, 0)][k] -
                          vectors[md_constraint_end(shape, c, 1)][k];
}

/* How a unit push along constraint d changes the difference across constraint c. */
TC_INLINE double md_coupling(const md_shape *shape, int c, int d)
{
    double coupling = 0;
    for (int end = 0; end < 2; end++)
        for (int other = 0; other < 2; other++)
            if (md_constraint_end(shape, c, end) == md_constraint_end(shape, d, other))
                coupling +=
                    (end == other ? 1 : -1) * shape->over_mass[md_constraint_end(shape, c, end)];
    return coupling;
}

/* Push `vectors` along `directions` so that each difference across a constraint, projected on its
 * `bonds`, falls by its `excess`. That array returns the multipliers. */
TC_INLINE void md_push(const md_shape *shape, md_vector bonds[], md_vector directions[],
                       double excess[], md_vector vectors[])
{
    const int n = shape->n_constraints;
    double matrix[MD_MOST_CONSTRAINTS][MD_MOST_CONSTRAINTS];
    for (int c = 0; c < n; c++)
        for (int d = 0; d < n; d++)
            matrix[c][d] = md_coupling(shape, c, d) * md_dot(bonds[c], directions[d]);
    for (int c = 0; c < n; c++) {
        matrix[c][c] = 1 / matrix[c][c];
        for (int row = c + 1; row < n; row++) {
            const double factor = matrix[row][c] * matrix[c][c];
            for (int d = c + 1; d < n; d++)
                matrix[row][d] -= factor * matrix[c][d];
            excess[row] -= factor * excess[c];
        }
    }
    for (int c = n - 1; c >= 0; c--) {
        for (int d = c + 1; d < n; d++)
            excess[c] -= matrix[c][d] * excess[d];
        excess[c] *= matrix[c][c];
        const int i = md_constraint_end(shape, c, 0), j = md_constraint_end(shape, c, 1);
        for (int k = 0; k < 3; k++) {
            vectors[i][k] -= excess[c] * shape->over_mass[i] * directions[c][k];
            vectors[j][k] += excess[c] * shape->over_mass[j] * directions[c][k];
        }
    }
}

/* SHAKE by Newton's method: move `to` along the bonds of `from` until the lengths are right. */
TC_INLINE void md_shake(const md_shape *shape, md_vector from[], md_vector to[], double tolerance,
                        int most_iterations)
{
    md_vector directions[MD_MOST_CONSTRAINTS], bonds[MD_MOST_CONSTRAINTS];
    md_across_constraints(shape, from, directions);
    for (int iteration = 0; iteration <= most_iterations; iteration++) {
        double excess[MD_MOST_CONSTRAINTS];
        bool is_done = true;
        md_across_constraints(shape, to, bonds);
        for (int c = 0; c < shape->n_constraints; c++) {
            const double length = shape->length[c == shape->n_atoms - 1 ? 0 : c + 1];
            excess[c] = (md_dot(bonds[c], bonds[c]) - length * length) / 2;
            is_done &= fabs(excess[c]) <= tolerance * length;
        }
        if (is_done)
            return;
        md_push(shape, bonds, directions, excess, to);
    }
    to[0][0] = NAN;
}

/* The same in closed form, for a water whose hydrogens are alike. The symbols are those of Miyamoto
 * and Kollman, J. Comput. Chem. 13, 952 (1992). */
TC_INLINE void md_settle(const md_shape *shape, md_vector from[3], md_vector to[3])
{
    const double share = shape->mass[1] / (shape->mass[0] + 2 * shape->mass[1]);
    const double rc = shape->length[0] / 2;
    const double height = sqrt(shape->length[1] * shape->length[1] - rc * rc);
    const double ra = 2 * share * height, rb = height - ra;
    md_vector centre, b0, c0, a1, b1, c1, x, y, z;
    for (int k = 0; k < 3; k++) {
        b0[k] = from[1][k] - from[0][k];
        c0[k] = from[2][k] - from[0][k];
        a1[k] = share * ((to[0][k] - to[1][k]) + (to[0][k] - to[2][k]));
        b1[k] = a1[k] + (to[1][k] - to[0][k]);
        c1[k] = a1[k] + (to[2][k] - to[0][k]);
        centre[k] = to[0][k] - a1[k];
    }
    md_cross(b0, c0, z);
    md_cross(a1, z, x);
    md_cross(z, x, y);
    const double over_x = 1 / sqrt(md_dot(x, x)), over_z = 1 / sqrt(md_dot(z, z));
    for (int k = 0; k < 3; k++) {
        x[k] *= over_x;
        y[k] *= over_x * over_z;
        z[k] *= over_z;
    }

    const double xb0 = md_dot(x, b0), yb0 = md_dot(y, b0), xc0 = md_dot(x, c0), yc0 = md_dot(y, c0);
    const double heights[3] = {md_dot(z, a1), md_dot(z, b1), md_dot(z, c1)};
    const double sin_phi = heights[0] / ra, cos_phi = sqrt(1 - sin_phi * sin_phi);
    const double rc_sin_psi = (heights[1] - heights[2]) / (2 * cos_phi);
    const double xb2 = -sqrt(rc * rc - rc_sin_psi * rc_sin_psi);
    const double x2[3] = {0, xb2, -xb2};
    const double y2[3] = {ra * cos_phi, -rb * cos_phi - rc_sin_psi * sin_phi,
                          -rb * cos_phi + rc_sin_psi * sin_phi};
    const double alpha = xb2 * (xb0 - xc0) + yb0 * y2[1] + yc0 * y2[2];
    const double beta = xb2 * (yc0 - yb0) + xb0 * y2[1] + xc0 * y2[2];
    const double gamma =
        xb0 * md_dot(y, b1) - yb0 * md_dot(x, b1) + xc0 * md_dot(y, c1) - yc0 * md_dot(x, c1);
    const double norm2 = alpha * alpha + beta * beta;
    const double sin_theta = (alpha * gamma - beta * sqrt(norm2 - gamma * gamma)) / norm2;
    const double cos_theta = sqrt(1 - sin_theta * sin_theta);
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            to[i][k] =
                centre[k] + ((x2[i] * cos_theta - y2[i] * sin_theta) * x[k] +
                             (x2[i] * sin_theta + y2[i] * cos_theta) * y[k] + heights[i] * z[k]);
}

/* RATTLE: take from `rates` the part that would change a length. With `velocity` NULL they are
 * velocities. Otherwise they are accelerations, which must also bend those velocities, and the
 * virial of the forces that do so is returned. */
TC_INLINE double md_rattle(const md_shape *shape, md_vector position[], md_vector *velocity,
                           md_vector rates[])
{
    md_vector bonds[MD_MOST_CONSTRAINTS], change[MD_MOST_CONSTRAINTS];
    double excess[MD_MOST_CONSTRAINTS], virial = 0;
    md_across_constraints(shape, position, bonds);
    md_across_constraints(shape, rates, change);
    for (int c = 0; c < shape->n_constraints; c++)
        excess[c] = md_dot(bonds[c], change[c]);
    if (velocity) {
        md_across_constraints(shape, velocity, change);
        for (int c = 0; c < shape->n_constraints; c++)
            excess[c] += md_dot(change[c], change[c]);
    }
    md_push(shape, bonds, bonds, excess, rates);
    for (int c = 0; c < shape->n_constraints; c++)
        virial -= excess[c] * md_dot(bonds[c], bonds[c]);
    return virial;
}

#endif
