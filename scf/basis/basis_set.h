/* basis_set.h: the shells of each element, from a bundled set or a Gaussian94 or NWChem file. */
#ifndef SCF_BASIS_BASIS_SET_H
#define SCF_BASIS_BASIS_SET_H

#include "scf/basis/molecule.h"

TC_BEGIN_DECLARATIONS

#define SCF_SHELL_LETTERS "spdfghik"

enum { SCF_MAX_PRIMITIVES = 64 };

/* One contraction, as the file has it: the coefficients are those of normalised primitives. */
typedef struct {
    int l, n_primitives;
    double exponents[SCF_MAX_PRIMITIVES], coefficients[SCF_MAX_PRIMITIVES];
} scf_contraction;

typedef struct {
    size_t n_shells, capacity;
    scf_contraction *shells; /* in the file's order; SP becomes an s and then a p shell */
    bool has_core_potential;
} scf_element_basis;

typedef struct {
    char *name;
    bool cartesian; /* what the file asks for */
    scf_element_basis of_element[SCF_ELEMENTS + 1];
} scf_basis_set;

/* `name` is that of a bundled set, in any letter case, or else a path, which is relative to the
 * file `config` unless that is NULL. Every fault ends the job as bad input. */
scf_basis_set *scf_basis_set_read(const char *name, const char *config);
void scf_basis_set_destroy(scf_basis_set *set);

TC_END_DECLARATIONS

#endif
