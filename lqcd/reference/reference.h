/* reference.h: the plain back end: the textbook formulas, site by site, in double precision, on one
 * thread. It shares no arithmetic with the tuned back ends. */
#ifndef LQ_REFERENCE_H
#define LQ_REFERENCE_H

#include "lqcd/backend.h"

/* F and L without signs, as padded fields whose rim is three cells deep. */
typedef struct {
    const lq_lattice *lattice;
    lq_padding padding;
    lq_matrix *fat[LQ_DIMS], *naik[LQ_DIMS];
} lq_reference_links;

lq_reference_links lq_reference_links_build(const lq_gauge *gauge, const lq_action *action);
void lq_reference_links_free(lq_reference_links *links);

lq_backend *lq_reference_create(const lq_gauge *gauge, const lq_action *action);

#endif
