/* decomposition.h: how the ranks share the grid of smooth particle mesh Ewald, for the cpu and cuda
 * back ends. The method is that of Essmann et al., J. Chem. Phys. 103, 8577 (1995).
 *
 * A rank spreads its charges on its brick, the part of the grid around its atoms. The FFT works on
 * slabs, which are ranges of x, so each plane of the brick (a sheet) is sent to the rank whose slab
 * holds it. The slabs are transformed along y and z, transposed to ranges of y, and transformed
 * along x. After multiplication by the influence function, the potential returns the same way. */
#ifndef MD_DECOMPOSITION_H
#define MD_DECOMPOSITION_H

#include "namd-kernel/domain/domain.h"
#include "namd-kernel/domain/round_trip.h"
#include "namd-kernel/system/energies.h"

TC_BEGIN_DECLARATIONS

/* An atom's stencil begins at (floor(u) - lowest) mod size, and point 0 of the brick is point
 * lowest - order + 1 of the grid. Rows are padded for a stencil as wide as md_stencil_width(). */
typedef struct {
    int size[3], order;
    int lowest[3], extent[3];
    double to_grid[3][3], offset[3]; /* u = to_grid x + offset */

    /* The weight of a stencil's point j is the sum of spline[p][j] t^p, with t = u - floor(u). */
    double spline[MD_HIGHEST_ORDER][MD_HIGHEST_ORDER];
} md_brick;

/* The grid itself as a brick, on which stencils must wrap around. */
md_brick md_whole_brick(const md_system *system);

/* For atoms that will move by at most `margin`. */
md_brick md_brick_around(const md_system *system, const md_atoms *home, double margin);

/* The point of the grid on which the brick's point 0 lies. */
static inline int md_brick_corner(const md_brick *brick, int axis)
{
    const int size = brick->size[axis];
    return ((brick->lowest[axis] - brick->order + 1) % size + size) % size;
}

/* A new array with the rank whose slab holds each x. */
int *md_plane_owners(int n_planes, int n_ranks);

TC_INLINE int md_stencil_width(int order)
{
    return order == 4 ? 4 : MD_HIGHEST_ORDER;
}

/* Where an atom's stencil begins along an axis; *t gets the fraction. */
TC_INLINE int md_stencil_start(const md_brick *brick, const double position[3], int axis, double *t)
{
    const double u = md_dot(brick->to_grid[axis], position) + brick->offset[axis], below = floor(u);
    int start = (int)below - brick->lowest[axis];
    while (start >= brick->size[axis])
        start -= brick->size[axis];
    *t = u - below;
    return start;
}

typedef struct {
    size_t first;             /* its place among the reals that arrive */
    int plane;                /* of this rank's slab */
    int corner[2], extent[2]; /* along y and z; it may wrap around, even more than once */
} md_sheet;

/* This rank's brick, and the sheets that its slab receives. The sheets of plane p begin at
 * plane_first[p]. */
typedef struct {
    md_brick brick;
    md_round_trip round_trip;
    int n_sheets;
    md_sheet *sheets;
    int *plane_first;
} md_bricks;

/* Row (p, y) of a transformed slab goes to row first + p stride of those that are sent. */
typedef struct {
    int first, stride;
} md_row_place;

/* This rank's slab, which is fixed for the whole run. A row is `row_length` complex numbers along
 * z. After the transpose the rows are ordered by x and then by this rank's y; the influence
 * function is ordered by y and then x. */
typedef struct {
    int size[3], row_length;
    int n_x, first_y, n_y;
    double reciprocal[3][3], damping; /* pi^2 / beta^2 */
    md_row_place *row_places;         /* by y */
    void *influence;
    md_round_trip transpose;
} md_slabs;

/* All arrays but the buffers of the round trips are in host memory; reals are floats or doubles.
 * Collective. */
md_slabs md_slabs_make(const md_system *system, bool all_double, tc_memory_space space);
void md_slabs_free(md_slabs *slabs);

/* For home atoms that will move by at most `margin`. Collective. */
md_bricks md_bricks_make(const md_system *system, const md_atoms *home, double margin,
                         bool all_double, tc_memory_space space);
void md_bricks_free(md_bricks *bricks);

/* Count one evaluation in the phase `pme`. */
void md_pme_count_work(const md_slabs *slabs, const md_brick *brick, int n_atoms, bool all_double);

/* The wave vector of a point of the transform, without 2 pi. */
TC_INLINE void md_wave_vector(const md_slabs *slabs, const int point[3], double wave[3])
{
    for (int k = 0; k < 3; k++)
        wave[k] = 0;
    for (int axis = 0; axis < 3; axis++) {
        const int n = point[axis] - (2 * point[axis] > slabs->size[axis]) * slabs->size[axis];
        for (int k = 0; k < 3; k++)
            wave[k] += n * slabs->reciprocal[axis][k];
    }
}

/* Add a wave's energy and virial; `power` is the influence function times |FFT(Q)|^2. The transform
 * of real data stores half of the waves, so most count for their conjugates too. */
TC_INLINE void md_add_wave(const md_slabs *slabs, const int point[3], double power, double *energy,
                           double virial[MD_N_VIRIAL])
{
    if (power == 0)
        return;
    md_vector wave;
    md_wave_vector(slabs, point, wave);
    const double part = point[2] == 0 || 2 * point[2] == slabs->size[2] ? power / 2 : power;
    const double derivative = 2 * part * (1 / md_dot(wave, wave) + slabs->damping);
    *energy += part;
    for (int k = 0, c = 0; k < 3; k++)
        for (int l = 0; l <= k; l++)
            virial[c++] += (k == l ? part : 0) - derivative * wave[k] * wave[l];
}

TC_END_DECLARATIONS

#endif
