/* lattice.h: the periodic lattice and this rank's box of it.
 * Each axis is divided among the ranks in pairs of layers, so boxes may differ in size but all
 * their extents and origins are even, and a site has the same parity in local as in global
 * coordinates. Ranks that the grid does not use hold an empty box. Sites are numbered with x
 * running fastest. */
#ifndef LQ_LATTICE_H
#define LQ_LATTICE_H

#include "common/parallel/grid.h"

enum { LQ_DIMS = 4, LQ_T = 3, LQ_EVEN = 0, LQ_ODD = 1, LQ_BOTH = 2, LQ_MAX_EXTENT = 4096 };

typedef struct {
    int x[LQ_DIMS];
} lq_point;

typedef struct {
    int extent[LQ_DIMS]; /* of the whole lattice */
    tc_grid grid;
    int origin[LQ_DIMS], local[LQ_DIMS];
    size_t n_sites; /* of this rank */
} lq_lattice;

/* Whether a lattice may have this extent. */
bool lq_extent_is_valid(long extent);

/* One rank's box in a job of n_ranks, on the grid `shape`, or on the best one if that is NULL.
 * A grid that does not fit ends the job as bad input. */
lq_lattice lq_lattice_share(const int extent[LQ_DIMS], const long shape[LQ_DIMS], int n_ranks,
                            int rank);

/* The ranks that hold sites, and the lattice as another rank of the same job has it. */
int lq_ranks_used(const lq_lattice *lattice);
lq_lattice lq_lattice_of_rank(const lq_lattice *of_any, int rank);

int64_t lq_global_volume(const lq_lattice *lattice);

/* This rank's sites on one of its time slices; they follow one another. */
static inline size_t lq_slice_sites(const lq_lattice *lattice)
{
    return (size_t)lattice->local[0] * (size_t)lattice->local[1] * (size_t)lattice->local[2];
}

/* Between a site of this rank and its local coordinates. */
lq_point lq_point_of(const lq_lattice *lattice, size_t site);
size_t lq_site_at(const lq_lattice *lattice, lq_point point);

/* The global number of the site at these local coordinates, which may lie outside the box. */
int64_t lq_global_number(const lq_lattice *lattice, lq_point point);

/* The rank that holds a global site, and the site's number there (for that rank to ask). */
int lq_owner(const lq_lattice *lattice, int64_t global_number);
size_t lq_local_site(const lq_lattice *lattice, int64_t global_number);

/* For messages: lq_size_of(extent).text is such as "24x24x24x64". */
typedef struct {
    char text[48];
} lq_size;
lq_size lq_size_of(const int extent[LQ_DIMS]);

static inline char lq_axis_name(int mu)
{
    return "xyzt"[mu];
}

static inline int lq_parity(lq_point point)
{
    return (point.x[0] + point.x[1] + point.x[2] + point.x[3]) & 1;
}

/* x modulo a positive extent, also for negative x. */
static inline int lq_wrap(int x, int extent)
{
    return x >= 0 && x < extent ? x : (x % extent + extent) % extent;
}

#endif
