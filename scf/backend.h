/* backend.h: what the SCF loop needs from a back end. All matrices are over the working functions
 * of basis.h. */
#ifndef SCF_BACKEND_H
#define SCF_BACKEND_H

#include "common/run.h"
#include "scf/algebra.h"
#include "scf/basis.h"

TC_BEGIN_DECLARATIONS

/* The one-electron operators: the core Hamiltonian is kinetic energy plus nuclear attraction, and
 * the position is measured from the origin of the coordinates. */
enum { SCF_OVERLAP, SCF_CORE, SCF_POSITION, SCF_OPERATORS = SCF_POSITION + 3 };

typedef double scf_block[SCF_MAX_WIDTH][SCF_MAX_WIDTH];

/* Add the integrals between two shells to zeroed blocks. Any thread may call it. */
typedef void scf_one_electron(const scf_molecule *molecule, const scf_shell *a, const scf_shell *b,
                              scf_block blocks[SCF_OPERATORS]);

/* Both are bounds on what a quartet adds to an element of the Fock matrix, in hartree. */
typedef struct {
    double neglect;      /* smaller contributions are left out */
    double single_below; /* smaller ones may be computed in single precision */
} scf_accuracy;

typedef struct {
    double flops, bytes; /* this rank's */
} scf_work;

typedef struct {
    const scf_algebra *algebra;
    scf_one_electron *one_electron;

    /* Prepare builds that neglect no less than `screening`. The algebra of the cuda back end works
     * only while such an engine exists, and there may be one at a time. */
    void *(*create)(const scf_basis *basis, const tc_run *run, double screening);
    void (*destroy)(void *engine);

    /* g = J - K / 2 of a symmetric density, both in the algebra's memory. Collective. */
    scf_work (*two_electron)(void *engine, const double *density, scf_accuracy accuracy, double *g);
} scf_backend;

extern const scf_backend scf_reference_backend, scf_cpu_backend;
extern const scf_backend scf_cuda_backend TC_CUDA_ONLY;

/* New host matrices of all one-electron operators. Collective. */
void scf_one_electron_matrices(const scf_backend *backend, const scf_basis *basis,
                               double *matrices[SCF_OPERATORS]);

/* That of the cpu back end, which the cuda back end uses too. */
scf_one_electron scf_cpu_one_electron;

TC_END_DECLARATIONS

#endif
