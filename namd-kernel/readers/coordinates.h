/* coordinates.h: read positions and cells. Each rank gets a new array with the positions of its
 * md_share_of_ids(), and those calls are collective. A file that does not have `n_atoms` of them is
 * bad input. */
#ifndef MD_COORDINATES_H
#define MD_COORDINATES_H

#include "namd-kernel/system/system.h"

/* PDB, or CHARMM's CRD, which begins with a '*' title or its count. */
md_vector *md_read_text_coordinates(const char *path, int n_atoms);

/* A column of a PDB file: x, y, z, the occupancy or the temperature factor. */
typedef enum { MD_COLUMN_X, MD_COLUMN_Y, MD_COLUMN_Z, MD_COLUMN_O, MD_COLUMN_B } md_column;

enum { MD_N_COLUMNS = MD_COLUMN_B + 1 };

enum { MD_POSITION_COLUMNS = 1 << MD_COLUMN_X | 1 << MD_COLUMN_Y | 1 << MD_COLUMN_Z };

/* A PDB or CRD file that this rank reads alone, atom by atom. Each call of md_columns_next() sets
 * the columns of `row` whose bits are in `wanted`. Close it after `n_atoms` calls. */
typedef struct md_columns md_columns;
md_columns *md_columns_open(const char *path, int n_atoms, unsigned wanted);
void md_columns_next(md_columns *file, double row[MD_N_COLUMNS]);
void md_columns_close(md_columns *file);

/* The same for the positions of Amber's restart file in text. Its velocities and box are not used.
 */
md_columns *md_columns_open_amber(const char *path, int n_atoms);

/* Rank 0 calls next() for each atom in turn, and sends the vectors that it sets to their ranks. */
typedef void md_next_vector(void *context, int id, md_vector vector);
md_vector *md_scatter_vectors(int n_atoms, md_next_vector *next, void *context);

/* NAMD's .coor or .vel, in either byte order. */
md_vector *md_read_binary_coordinates(const char *path, int n_atoms);

/* Set the origin, and those basis vectors and strain rates that NAMD's .xsc file has. */
void md_read_extended_system(const char *path, md_cell *cell);

#endif
