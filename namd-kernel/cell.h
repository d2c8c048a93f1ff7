/* cell.h: the simulation cell, periodic along none, some or all of its axes. */
#ifndef MD_CELL_H
#define MD_CELL_H

#include "common/compiler.h"

typedef struct {
    double basis[3][3]; /* a row per axis; open axes get unit vectors normal to the others */
    double origin[3];   /* the centre of the cell */
    bool periodic[3];
    double reciprocal[3][3]; /* reciprocal[a] . basis[b] is 1 if a == b, else 0 */
    double width[3];         /* the distance between the two faces that an axis crosses */
} md_cell;

static inline double md_dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* Derive the rest from `basis`, where a zero vector stands for an open axis. Returns false if the
 * vectors that are given are not independent. */
bool md_cell_complete(md_cell *cell);

/* The coordinate along an axis in units of its basis vector; the cell spans 0 to 1. */
double md_cell_fraction(const md_cell *cell, const double position[3], int axis);

/* The lattice vector made of these numbers of basis vectors. */
void md_cell_translation(const md_cell *cell, const int steps[3], double translation[3]);

/* Move a position into the cell. Rounding may leave it a hair outside. */
void md_cell_wrap(const md_cell *cell, double position[3]);

#endif
