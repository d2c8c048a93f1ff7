/* smearing.h: build the fat and long links with the tuned kernels. */
#ifndef LQ_SMEARING_H
#define LQ_SMEARING_H

#include "lqcd/backend.h"
#include "lqcd/stencil.h"

/* The 16 links that D needs at each slot, by parity, with all signs and adjoints applied. The long
 * links lack their weight, so that no element exceeds 1. */
typedef struct {
    lq_link_copies fat[2], naik[2];
} lq_dirac_links;

/* Hop number `hop` of D. */
static inline lq_hop lq_dirac_hop(int hop)
{
    return (lq_hop){hop % LQ_KIND_HOPS / 2, (hop < LQ_KIND_HOPS ? 3 : 1) * (hop % 2 ? -1 : 1)};
}

/* New links in double precision, and if backend->mixed in single and compressed too; the work is
 * counted there. Collective. */
lq_dirac_links lq_smear_links(const lq_workspace *space, const lq_gauge *gauge,
                              const lq_action *action, lq_backend *backend);
void lq_dirac_links_free(const lq_workspace *space, lq_dirac_links *links);

#endif
