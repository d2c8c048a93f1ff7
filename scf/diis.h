/* diis.h: Pulay's extrapolation: the mix of recent Fock matrices whose mixed error is least. */
#ifndef SCF_DIIS_H
#define SCF_DIIS_H

#include "scf/algebra.h"

enum { SCF_DIIS_DEPTH = 10 };

/* Start from {algebra, n} with the rest zero. */
typedef struct {
    const scf_algebra *algebra;
    int n; /* the order of the matrices */
    int n_added;
    double *fock[SCF_DIIS_DEPTH], *error[SCF_DIIS_DEPTH];
    double products[SCF_DIIS_DEPTH][SCF_DIIS_DEPTH];
} scf_diis;

/* Remember a Fock matrix and its error, in place of the oldest, and replace `fock` by the best mix.
 */
void scf_diis_extrapolate(scf_diis *diis, double *fock, const double *error);
void scf_diis_forget(scf_diis *diis);
void scf_diis_free(scf_diis *diis);

#endif
