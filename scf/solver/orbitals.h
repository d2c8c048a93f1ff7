/* orbitals.h: what the SCF does with a set of orbitals in the place of diagonalising a whole
 * matrix.
 *
 * The orbitals stem from one diagonalisation, so a later Fock matrix is nearly diagonal in them. As
 * in pseudo-diagonalisation (Stewart, Csaszar and Pulay, J. Comput. Chem. 3, 227, 1982), its
 * occupied-virtual block is rotated away to first order. That fails across small gaps, so the
 * matrix is first diagonalised among the frontier orbitals: the highest occupied and the lowest
 * virtual ones. They are at most half of all, and an eighth in a large basis. All calls are
 * collective. */
#ifndef SCF_SOLVER_ORBITALS_H
#define SCF_SOLVER_ORBITALS_H

#include "scf/linalg/spins.h"

/* Over each spin's orthonormal functions, one a row. One of the two kinds may be missing. */
typedef struct {
    scf_spins occupied, virtuals;

    /* The diagonal of the last Fock matrix that was looked at: the occupied first, in any order. */
    double *energies[2];
} scf_orbitals;

static inline scf_spins *scf_orbitals_of(scf_orbitals *orbitals, bool virtuals)
{
    return virtuals ? &orbitals->virtuals : &orbitals->occupied;
}

static inline bool scf_are_complete(const scf_orbitals *orbitals)
{
    return orbitals->occupied.of[0] && orbitals->virtuals.of[0];
}

/* Take one spin's from the rows of a square matrix, the occupied first. */
void scf_orbitals_take(scf_orbitals *orbitals, int spin, const scf_matrix *all, int n_occupied);

/* The highest occupied and the lowest virtual orbital by those energies; -1 if there is none. Both
 * count from the first of their kind. */
void scf_find_frontier(const scf_orbitals *orbitals, int spin, int *homo, int *lumo);

/* The difference of their energies; infinite if one is missing. */
double scf_frontier_gap(const scf_orbitals *orbitals, int spin);

/* The smaller of the spins' gaps. */
double scf_smallest_gap(const scf_orbitals *orbitals);

/* Move one spin's orbitals until the occupied ones span the lowest eigenvectors of a Fock matrix,
 * to within a small part of the move. */
void scf_occupy_lowest(scf_orbitals *orbitals, int spin, const scf_matrix *fock);

/* Keep the occupied space, and make the matrix diagonal among the occupied frontier orbitals and
 * among the virtual ones; or, with `all`, among all of each kind. */
void scf_canonicalise(scf_orbitals *orbitals, int spin, const scf_matrix *fock, bool all);

#endif
