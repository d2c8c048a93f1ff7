/* reference.h: the non-bonded terms in plain double precision, straight from NAMD's formulas. It
 * shares no arithmetic, pair list or halo with the tuned back ends. */
#ifndef MD_REFERENCE_H
#define MD_REFERENCE_H

#include "namd-kernel/backend.h"

/* The sums, followed by what a comparison needs to know. */
enum {
    MD_REFERENCE_EDGE_PAIRS = MD_N_SUMS, /* pairs so near the cutoff that rounding may move them */
    MD_REFERENCE_N_SUMS
};

/* The forces on this rank's atoms and its share of the sums. An edge pair is one whose distance is
 * within `edge`, relatively, of the cutoff. Collective. */
void md_reference_evaluate(const md_system *system, const md_atoms *home, double edge,
                           md_vector forces[], double sums[MD_REFERENCE_N_SUMS]);

/* An energy and its derivative with respect to the distance. */
typedef struct {
    double energy, slope;
} md_potential;

/* Both hold below the cutoff. `charges` is the product of the two. */
md_potential md_reference_lennard_jones(const md_pair_model *model, md_lj_pair pair, double r);
md_potential md_reference_coulomb(const md_pair_model *model, double charges, double r);

#endif
