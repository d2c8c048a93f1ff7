/* reference.h: every force term in plain double precision, straight from NAMD's formulas. It shares
 * no arithmetic, pair list or halo with the tuned back ends. */
#ifndef MD_REFERENCE_H
#define MD_REFERENCE_H

#include "namd-kernel/backend.h"

/* The sums, followed by what a comparison needs to know. */
enum {
    MD_REFERENCE_EDGE_PAIRS = MD_N_SUMS, /* pairs so near the cutoff that rounding may move them */
    MD_REFERENCE_N_SUMS
};

/* Each sets the forces on this rank's atoms, and adds its share to the sums. All are collective.
 * An edge pair is one whose distance is within `edge`, relatively, of the cutoff. */
void md_reference_pairs(const md_system *system, const md_atoms *home, double edge,
                        md_vector forces[], double sums[MD_REFERENCE_N_SUMS]);
void md_reference_mesh(const md_system *system, const md_atoms *home, md_vector forces[],
                       double sums[MD_N_SUMS]);

/* The same, but it adds to the forces. Every rank holds all positions meanwhile. */
void md_reference_add_bonded(const md_system *system, const md_atoms *home, md_vector forces[],
                             double sums[MD_N_SUMS]);

/* a - b. Rounding the cell fractions finds any image that is nearer than half the least width. */
void md_reference_separation(const md_cell *cell, const double a[3], const double b[3],
                             double apart[3]);

/* An energy and its derivative with respect to the distance. */
typedef struct {
    double energy, slope;
} md_potential;

/* All hold below the cutoff. `charges` is the product of the two. */
md_potential md_reference_lennard_jones(const md_pair_model *model, md_lj_pair pair, double r);
md_potential md_reference_coulomb(const md_pair_model *model, double charges, double r);

/* Minus what the mesh gives a pair. */
md_potential md_reference_screen(const md_pair_model *model, double charges, double r);

#endif
