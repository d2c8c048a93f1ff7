/* primitive_pairs.h: the product of two shells as a list of Hermite expansions, one for each pair
 * of primitives that matters. For shell_pairs.c, which describes the fields. */
#ifndef SCF_INTEGRALS_PRIMITIVE_PAIRS_H
#define SCF_INTEGRALS_PRIMITIVE_PAIRS_H

#include "scf/integrals/shell_pairs.h"

/* The numbers in one primitive of the list: its fields, with the centre measured from the first
 * atom and the bound for itself alone; then, if wanted, those of the derivatives along each axis.
 */
int scf_primitive_size(int type, bool with_derivatives);

/* Write the primitives whose bound reaches `cutoff`, by falling bound; returns their number.
 * `list` has space for one more than all. */
int scf_list_primitives(const scf_shell_pairs *pairs, int type, const uint32_t kernel_shell[2],
                        double cutoff, bool with_derivatives, double list[]);

#endif
