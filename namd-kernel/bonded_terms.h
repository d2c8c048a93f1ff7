/* bonded_terms.h: the arithmetic of one bonded term, in double, for the cpu and cuda back ends. */
#ifndef MD_BONDED_TERMS_H
#define MD_BONDED_TERMS_H

#include "namd-kernel/sums.h"

/* A term's atoms as a chain of nearest images from the first, which lies at 0, and their forces. */
typedef struct {
    md_vector at[MD_MOST_TERM_ATOMS], force[MD_MOST_TERM_ATOMS];
} md_term;

/* Roughly, for the report. */
TC_INLINE int md_term_flops(md_term_kind kind)
{
    return kind == MD_CMAP ? 500 : kind >= MD_DIHEDRAL ? 170 : kind == MD_ANGLE ? 100 : 25;
}

TC_INLINE void md_difference(const double a[3], const double b[3], double apart[3])
{
    for (int k = 0; k < 3; k++)
        apart[k] = a[k] - b[k];
}

TC_INLINE double md_bond(md_spring spring, md_term *term)
{
    const double r = sqrt(md_dot(term->at[1], term->at[1])), stretch = r - spring.rest;
    const double pull = r > 0 ? 2 * spring.k * stretch / r : 0;
    for (int k = 0; k < 3; k++) {
        term->force[0][k] = pull * term->at[1][k];
        term->force[1][k] = -term->force[0][k];
    }
    return spring.k * stretch * stretch;
}

/* A straight angle has no plane to bend in, and gets no force. */
TC_INLINE double md_angle(md_spring spring, md_term *term)
{
    md_vector a, b, normal, across_a, across_b;
    md_difference(term->at[0], term->at[1], a);
    md_difference(term->at[2], term->at[1], b);
    md_cross(a, b, normal);
    md_cross(normal, a, across_a);
    md_cross(b, normal, across_b);
    const double area = sqrt(md_dot(normal, normal)), along = md_dot(a, b);
    const double bend = (area > 0    ? M_PI / 2 - atan(along / area)
                         : along < 0 ? M_PI
                                     : 0) -
                        spring.rest;
    const double torque = 2 * spring.k * bend;
    const double on_a = area > 0 ? torque / (area * md_dot(a, a)) : 0;
    const double on_b = area > 0 ? torque / (area * md_dot(b, b)) : 0;
    for (int k = 0; k < 3; k++) {
        term->force[0][k] = on_a * across_a[k];
        term->force[2][k] = on_b * across_b[k];
        term->force[1][k] = -term->force[0][k] - term->force[2][k];
    }
    return spring.k * bend * bend;
}

typedef struct {
    double cos_phi, sin_phi;
    md_vector gradient[4];
} md_dihedral;

/* Blondel and Karplus, J. Comput. Chem. 17, 1132 (1996). Three atoms in a line leave the angle
 * undefined; it is then 0 and has no gradient. */
TC_INLINE md_dihedral md_dihedral_of(md_vector at[4])
{
    md_vector first, axis, last, m, n;
    md_difference(at[1], at[0], first);
    md_difference(at[2], at[1], axis);
    md_difference(at[3], at[2], last);
    md_cross(first, axis, m);
    md_cross(axis, last, n);
    const double m2 = md_dot(m, m), n2 = md_dot(n, n), axis2 = md_dot(axis, axis);
    const bool is_defined = m2 * n2 > 0;
    const double over_both = is_defined ? 1 / (m2 * n2) : 0,
                 over_axis2 = is_defined ? 1 / axis2 : 0;
    const double length = sqrt(axis2), scale = sqrt(over_both);
    const double of_first = md_dot(first, axis) * over_axis2,
                 of_last = md_dot(last, axis) * over_axis2;
    md_dihedral d;
    d.cos_phi = is_defined ? md_dot(m, n) * scale : 1;
    d.sin_phi = length * md_dot(first, n) * scale;
    for (int k = 0; k < 3; k++) {
        d.gradient[0][k] = -length * n2 * over_both * m[k];
        d.gradient[3][k] = length * m2 * over_both * n[k];
        const double passed_on = of_last * d.gradient[3][k] - of_first * d.gradient[0][k];
        d.gradient[1][k] = passed_on - d.gradient[0][k];
        d.gradient[2][k] = -passed_on - d.gradient[3][k];
    }
    return d;
}

TC_INLINE void md_twist(const md_dihedral *d, double slope, md_vector force[4])
{
    for (int i = 0; i < 4; i++)
        for (int k = 0; k < 3; k++)
            force[i][k] = -slope * d->gradient[i][k];
}

/* Turning n times by phi from -phase gives n phi - phase without a call to cos. */
TC_INLINE double md_torsions(const md_torsion *torsion, md_term *term)
{
    const md_dihedral d = md_dihedral_of(term->at);
    double energy = 0, slope = 0;
    do {
        double c = torsion->cos_phase, s = -torsion->sin_phase;
        for (int turn = 0; turn < TC_MAX(torsion->n, 1); turn++) {
            const double turned = c * d.cos_phi - s * d.sin_phi;
            s = s * d.cos_phi + c * d.sin_phi;
            c = turned;
        }
        if (torsion->n > 0) {
            energy += torsion->k * (1 + c);
            slope -= torsion->k * torsion->n * s;
        } else {
            const double away = atan2(s, c);
            energy += torsion->k * away * away;
            slope += 2 * torsion->k * away;
        }
    } while (!(torsion++)->is_last);
    md_twist(&d, slope, term->force);
    return energy;
}

/* The cubic Hermite basis at an angle: by end of the interval, for the value and for the slope. */
typedef struct {
    int node[2];
    double weight[2][2], derivative[2][2];
} md_hermite;

TC_INLINE md_hermite md_hermite_at(const md_dihedral *d)
{
    const double place =
        fmax((atan2(d->sin_phi, d->cos_phi) / M_PI + 1) * (MD_CMAP_SIZE / 2.0), 0.0);
    const int below = (int)place;
    const double t = place - below, u = 1 - t;
    const md_hermite basis = {{below % MD_CMAP_SIZE, (below + 1) % MD_CMAP_SIZE},
                              {{u * u * (1 + 2 * t), t * u * u}, {t * t * (1 + 2 * u), -t * t * u}},
                              {{-6 * t * u, u * (u - 2 * t)}, {6 * t * u, t * (t - 2 * u)}}};
    return basis;
}

TC_INLINE double md_cross_term(const md_cmap *map, md_term *term)
{
    const md_dihedral phi = md_dihedral_of(term->at), psi = md_dihedral_of(term->at + 4);
    const md_hermite p = md_hermite_at(&phi), q = md_hermite_at(&psi);
    double energy = 0, by_phi = 0, by_psi = 0;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            for (int a = 0; a < 2; a++)
                for (int b = 0; b < 2; b++) {
                    const double value = map->node[p.node[i]][q.node[j]][a][b];
                    energy += value * p.weight[i][a] * q.weight[j][b];
                    by_phi += value * p.derivative[i][a] * q.weight[j][b];
                    by_psi += value * p.weight[i][a] * q.derivative[j][b];
                }
    md_twist(&phi, by_phi * (MD_CMAP_SIZE / (2 * M_PI)), term->force);
    md_twist(&psi, by_psi * (MD_CMAP_SIZE / (2 * M_PI)), term->force + 4);
    return energy;
}

/* Fill in `term` for a tuple of local atoms, and return the energy. */
TC_INLINE double md_term_evaluate(md_term_kind kind, const md_bonded_tables *tables,
                                  const md_cell *cell, const int tuple[], md_vector position[],
                                  md_term *term)
{
    const int arity = md_term_arity(kind), tag = tuple[arity];
    for (int k = 0; k < 3; k++)
        term->at[0][k] = 0;
    for (int i = 1; i < arity; i++) {
        md_vector link;
        md_cell_separation(cell, position[tuple[i]], position[tuple[i - 1]], link);
        for (int k = 0; k < 3; k++)
            term->at[i][k] = term->at[i - 1][k] + link[k];
    }
    return kind == MD_CMAP       ? md_cross_term(&tables->cmaps[tag], term)
           : kind >= MD_DIHEDRAL ? md_torsions(&tables->torsions[tag], term)
           : kind == MD_ANGLE    ? md_angle(tables->springs[tag], term)
                                 : md_bond(tables->springs[tag], term);
}

TC_INLINE void md_term_add_virial(md_term_kind kind, const md_term *term,
                                  double virial[MD_N_VIRIAL])
{
    for (int i = 1; i < md_term_arity(kind); i++)
        for (int k = 0, c = 0; k < 3; k++)
            for (int l = 0; l <= k; l++)
                virial[c++] += term->at[i][k] * term->force[i][l];
}

#endif
