/* cluster.h: put like things side by side, so that the lanes of a vector need the same work. */
#ifndef SCF_CLUSTER_H
#define SCF_CLUSTER_H

#include "common/compiler.h"

enum { SCF_CLUSTER_AXES = 7 };

typedef struct {
    float at[SCF_CLUSTER_AXES]; /* unused axes are 0 */
    uint32_t item;
} scf_point;

/* Reorder the points as the leaves of a k-d tree: each run of `width`, and each run of such runs,
 * is compact. The result depends only on the input. */
void scf_cluster(scf_point points[], size_t count, size_t width);

#endif
