/* bisection.h: the split of the bras by recursive coordinate bisection (Berger and Bokhari, IEEE
 * Trans. Comput. C-36, 570, 1987).
 *
 * A bra meets only the rows of its two shells, and a part should need few rows. Each cut goes
 * through the positions either of the bras' more compact shells or of their more diffuse ones,
 * along the axis that leaves the halves the fewest rows. So in a large molecule a part has the rows
 * of one region, and a halo that is mostly of diffuse shells. */
#ifndef SCF_INTEGRALS_BISECTION_H
#define SCF_INTEGRALS_BISECTION_H

#include "scf/integrals/shell_pairs.h"

/* Give each slot an owner, or -1 if it is empty, so that all parts have the same cost. */
void scf_bisect_bras(const scf_shell_pairs *pairs, const double costs[], int n_parts, int owner[]);

#endif
