/* boys_table.h: the tables from which kernel/boys.h evaluates the Boys function.
 * Each order has a row per grid point T0: the coefficients of a polynomial in T0 - T, lowest first,
 * and then exp(-T0). From its limit on, an order equals its asymptotic form to working precision.
 */
#ifndef SCF_INTEGRALS_BOYS_TABLE_H
#define SCF_INTEGRALS_BOYS_TABLE_H

#include "common/base/compiler.h"
#include "scf/basis/monomials.h"

TC_BEGIN_DECLARATIONS

/* `bits` is 32 or 64. */
#define SCF_BOYS_COLUMNS(bits) ((bits) / 8)
#define SCF_BOYS_STEPS(bits) ((bits) == 32 ? 32 : 16) /* rows per unit of T */
#define SCF_BOYS_LIMIT(bits, order) ((bits) == 32 ? 17 + 2 * (order) : 36 + 3 * (order))
#define SCF_BOYS_ROWS(bits) (SCF_BOYS_LIMIT(bits, SCF_MAX_ORDER) * SCF_BOYS_STEPS(bits) + 1)
#define SCF_BOYS_SIZE(bits) ((SCF_MAX_ORDER + 1) * SCF_BOYS_ROWS(bits) * SCF_BOYS_COLUMNS(bits))

/* Filled at the first call, by any thread. */
const float *scf_boys_table_f32(void);
const double *scf_boys_table_f64(void);

TC_END_DECLARATIONS

#endif
