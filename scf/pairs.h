/* pairs.h: the significant shell pairs of a basis, sorted and laid out for lanes.
 *
 * Pairs of one type, with like contractions and like Schwarz bounds, fill the `width` slots of a
 * batch: the lanes of a SIMD vector or the threads of a warp. A Fock build takes each pair as the
 * bra against all batches up to its own. That meets every unique quartet once, except those within
 * the bra's own batch, which it meets twice and counts half.
 *
 * With v the integrals so weighted, the sums
 *     J_ab += v D_cd,  J_cd += v D_ab,  K_ac += v D_bd,  K_ad += v D_bc,  K_bc += ...,  K_bd += ...
 * give the two-electron matrix as M + M^T, where M = SCF_COULOMB J + SCF_EXCHANGE K. */
#ifndef SCF_PAIRS_H
#define SCF_PAIRS_H

#include "scf/basis.h"
#include "scf/pair_types.h"

TC_BEGIN_DECLARATIONS

#define SCF_COULOMB 2.0f
#define SCF_EXCHANGE (-0.5f)

/* The fields of a primitive pair; each holds one number per slot. Fields 0 to 2 are its centre,
 * from the pair's origin. The terms (kinds.h) include all constant factors, and 1/2 if the two
 * shells are the same. A slot's primitives come by falling size, and those that it lacks are zero.
 * The bound covers a primitive together with all later ones, since those are left out with it. */
enum { SCF_FIELD_INVERSE_EXPONENT = 3, SCF_FIELD_BOUND, SCF_FIELD_TERMS };

/* A shell of the kernels: one shell of the basis, or an s and a p shell together. */
typedef struct {
    int kind, first, width;
    const scf_shell *of_degree[SCF_MAX_L + 1];
} scf_group;

typedef struct {
    int type, n_primitives; /* the most that any slot has */
    float bound;            /* the largest */
    size_t primitives;      /* where its [primitive][field][slot] start */
    size_t elements;        /* where it starts in an array of [a][b][slot] for all batches */
} scf_batch;

/* An array over all slots, batch after batch. Empty slots repeat a pair, with a bound of 0. */
typedef struct {
    uint32_t *group[2], *first[2]; /* of each shell: its number, and its first function */
    int *n_primitives;
    float *bound;     /* no (ab|cd) exceeds the product of two of these */
    float *origin[3]; /* floats subtract without loss, however far out the molecule lies */
} scf_slots;

typedef struct {
    int width, n_groups, n_functions, most_primitives;
    scf_group *groups;
    size_t n_batches, first_batch[SCF_PAIR_TYPES + 1];
    scf_batch *batches;
    scf_slots slots;
    size_t n_values, n_elements;
    double *values_f64; /* the primitive pairs */
    float *values_f32;  /* the same; NULL unless wanted and within the range of a float */
} scf_pairs;

/* Keeps what can matter to a build that neglects contributions below `screening`. */
scf_pairs *scf_pairs_create(const scf_basis *basis, int width, double screening, bool with_floats);
void scf_pairs_destroy(scf_pairs *pairs);

/* The flops of one lane in kernel/quartet.h. */
typedef struct {
    double per_primitive_quartet, per_bra_primitive, per_quartet;
} scf_cost;

scf_cost scf_class_cost(int bra_type, int ket_type);

/* A new array that gives each slot, as a bra, to one of `n_parts` of nearly equal predicted cost;
 * an empty slot has the owner -1. */
int *scf_pairs_split(const scf_pairs *pairs, double screening, int n_parts);

TC_END_DECLARATIONS

#endif
