/* backend.h: what the SCF loop needs from a back end. All matrices are over the Cartesian AOs
 * of basis.h. */
#ifndef SCF_BACKEND_BACKEND_H
#define SCF_BACKEND_BACKEND_H

#include "common/program/run.h"
#include "scf/basis/basis.h"
#include "scf/linalg/local_rows.h"

TC_BEGIN_DECLARATIONS

/* The one-electron operators: the core Hamiltonian is kinetic energy plus nuclear attraction, and
 * the position is measured from the origin of the coordinates. */
enum { SCF_CORE, SCF_OVERLAP, SCF_POSITION, SCF_OPERATORS = SCF_POSITION + 3 };

/* The first shell may be the derivative of an f shell; on the CPU only if there are no nuclei. */
typedef double scf_block[SCF_OF_DEGREE(SCF_MAX_L + 1)][SCF_MAX_WIDTH];

/* Add the integrals between two shells to zeroed blocks. Any thread may call it. */
typedef void scf_one_electron(const scf_molecule *molecule, const scf_shell *a, const scf_shell *b,
                              scf_block blocks[SCF_OPERATORS]);

/* Bounds on what a quartet adds to an element of the Fock matrix, in hartree. */
typedef struct {
    double screening_threshold; /* smaller contributions are left out */
    double single_threshold;    /* smaller ones may be computed in single precision */
    double coulomb_share;       /* Coulomb terms are held to both bounds times this */
} scf_accuracy;

/* That share in a build whose errors count in the energy. Neglected Coulomb terms mostly have one
 * sign and do not fall with distance, so their sum grows as the square of the size. Bounds that
 * fall with the number of functions keep the error per atom level. */
static inline double scf_coulomb_share(int n_cartesian)
{
    return TC_MIN(1, 100.0 / n_cartesian);
}

/* What an engine is made for. */
typedef struct {
    double screening;     /* no build will use a lower threshold */
    bool mixed, gradient; /* an engine serves either two_electron() or gradient() */
} scf_engine_options;

typedef struct {
    double flops, bytes; /* this rank's */
    double planned;      /* the predicted cost of its tasks (cost.h) */
} scf_work;

/* A closed shell has a density alone. An open one has also a spin density, alpha less beta, which
 * feels only exchange. */
typedef enum { SCF_CHARGE, SCF_SPIN } scf_channel;

/* What the counts of common/base/counts.h call its build. */
static inline const char *scf_kind_of_step(scf_channel channel)
{
    return channel == SCF_CHARGE ? "fock" : "spin_fock";
}

/* One-electron matrices to fill; those that are not wanted are NULL. */
typedef struct {
    const scf_molecule *nuclei;
    const scf_basis *rows, *columns;
    scf_matrix *matrices[SCF_OPERATORS];

    /* The shells that meet this rank's block. If it is symmetric, the pairs with b <= a suffice. */
    scf_box shells;
    bool symmetric;
} scf_operator_task;

/* Matrices lie on the algebra's grid. The operations from create() on are collective. */
typedef struct {
    const scf_algebra *algebra;
    scf_one_electron *one_electron;
    void (*add_operators)(const scf_operator_task *task); /* NULL: by one_electron() on the host */
    int batch_width;                                      /* of its pair list; 0 if it has none */

    void *(*create)(const scf_basis *basis, const tc_run *run, scf_engine_options options);
    void (*destroy)(void *engine);

    /* The rows that its builds meet. */
    const scf_row_split *(*split)(void *engine);

    /* Add J - K / 2 of a symmetric density, or -K / 2 of a spin density, to the terms. */
    scf_work (*two_electron)(void *engine, scf_channel channel, scf_local_rows density,
                             scf_accuracy accuracy, scf_local_rows terms);

    /* Add this rank's part of the derivative of tr(density g) / 2 at a fixed density.
     * The charge channel includes the attraction and repulsion of the nuclei. */
    void (*gradient)(void *engine, scf_channel channel, const scf_matrix *density,
                     scf_accuracy accuracy, double (*gradient)[3]);

    /* Time one build by class and by task, and report that; NULL if it cannot. With planned ranks,
     * also report the balance that those times would give them. */
    void (*profile)(void *engine, const scf_matrix *density, scf_accuracy accuracy,
                    int planned_ranks);
} scf_backend;

extern const scf_backend scf_reference_backend, scf_cpu_backend;
extern const scf_backend scf_cuda_backend TC_CUDA_ONLY;

/* New: the two-electron matrix of a whole density. */
scf_matrix *scf_two_electron_matrix(const scf_backend *backend, void *engine, scf_channel channel,
                                    const scf_matrix *density, scf_accuracy accuracy);

/* New matrices of the operators from `first` to `last`, between the Cartesian AOs of two bases. */
void scf_one_electron_matrices(const scf_backend *backend, const scf_basis *rows,
                               const scf_basis *columns, int first, int last,
                               scf_matrix *matrices[SCF_OPERATORS]);

/* They leave out a product of primitives whose decay is below exp(-40). */
TC_INLINE bool scf_product_matters(double alpha, double beta, double r2)
{
    return alpha * beta * r2 < 40 * (alpha + beta);
}

/* Add to element i, j of a block, and to its mirror image, if those lie in this rank's `mine`. */
TC_INLINE void scf_add_to_operator(double *block, scf_box mine, bool mirrored, size_t i, size_t j,
                                   double integral)
{
    const size_t width = mine.columns.end - mine.columns.begin;
    if (i < mine.rows.begin || i >= mine.rows.end || j < mine.columns.begin ||
        j >= mine.columns.end)
        return;
    block[(i - mine.rows.begin) * width + (j - mine.columns.begin)] += integral;
    if (mirrored)
        block[(j - mine.rows.begin) * width + (i - mine.columns.begin)] += integral;
}

/* derivatives[op][axis] = the sum over the block of shells a and b of matrices[op] times the
 * operator's derivative by the centre of a. Operators whose matrix is NULL get 0. */
void scf_one_electron_derivatives(scf_one_electron *integrals, const scf_molecule *nuclei,
                                  const scf_basis *basis, const scf_shell *a, const scf_shell *b,
                                  const double *const matrices[SCF_OPERATORS],
                                  double derivatives[SCF_OPERATORS][3]);

/* That of the cpu back end, which the cuda back end uses for its gradient. */
scf_one_electron scf_cpu_one_electron;

TC_END_DECLARATIONS

#endif
