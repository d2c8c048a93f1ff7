/* shell_pairs.h: the shell pairs that survive Schwarz screening, sorted and laid out for SIMD
 * lanes.
 *
 * Pairs of one type, with similar contractions, similar Schwarz bounds and nearby atoms, fill
 * the `width` slots of a batch: the lanes of a SIMD vector or the threads of a warp. Density
 * screening then keeps or drops a batch as a whole. An exchange build takes each pair as the bra
 * against all batches up to its own. That visits every unique quartet once, except those within
 * the bra's own batch, which it visits twice and counts half.
 *
 * With v the electron repulsion integrals (ERIs) so weighted, the sums
 *     K_ac += v D_bd,  K_ad += v D_bc,  K_bc += v D_ad,  K_bd += v D_ac
 * give the exchange part of the Fock matrix as M + M^T, where M = SCF_EXCHANGE K. */
#ifndef SCF_INTEGRALS_SHELL_PAIRS_H
#define SCF_INTEGRALS_SHELL_PAIRS_H

#include "scf/backend/backend.h"
#include "scf/integrals/shell_kinds.h"
#include "scf/pair_types.h"

#include <math.h>

TC_BEGIN_DECLARATIONS

#define SCF_EXCHANGE (-0.5f)

enum { SCF_PAIR_HERMITES = SCF_UP_TO_DEGREE(2 * SCF_MAX_L) };

/* The fields of a primitive pair; each holds one number per slot. Fields 0 to 2 are its centre,
 * from the pair's origin. The terms (shell_kinds.h) include all constant factors, and 1/2 if the
 * two shells are the same. A slot's primitives come by falling size, and those that it lacks are
 * zero. The bound covers a primitive together with all later ones, since those are left out with
 * it. */
enum { SCF_FIELD_INVERSE_EXPONENT = 3, SCF_FIELD_BOUND, SCF_FIELD_TERMS };

/* A shell as the kernels see it: one shell of the basis, or an SP shell. */
typedef struct {
    int kind, first, width;
    const scf_shell *of_degree[SCF_MAX_L + 1];
} scf_kernel_shell;

typedef struct {
    int type, n_primitives; /* the most that any slot has */
    size_t primitives;      /* where its [primitive][field][slot] start */
} scf_batch;

/* An array over all slots, batch after batch. Empty slots repeat a pair, with a bound of 0. */
typedef struct {
    uint32_t *kernel_shell[2], *first[2]; /* of each shell: its number, and its first function */
    int *n_primitives;
    size_t *block;    /* where its [a][b] start among the pair blocks; a plan (plan.h) sets it */
    float *bound;     /* no (ab|cd) exceeds the product of two of these */
    float *origin[3]; /* floats subtract without loss, however far out the molecule lies */
} scf_slots;

typedef struct {
    const scf_basis *basis;
    int width, n_kernel_shells, n_functions;
    scf_kernel_shell *kernel_shells;
    scf_term *terms[SCF_PAIR_TYPES];
    double unit_norms[SCF_PAIR_HERMITES];
    size_t n_batches, first_batch[SCF_PAIR_TYPES + 1];
    scf_batch *batches;
    scf_slots slots;
    size_t n_block_values; /* of the pair blocks: a matrix's elements between each slot's shells */

    /* These are shared by the ranks of a node. */
    size_t n_values, max_slot_values; /* the second when packed */
    double *values_f64;               /* the primitive pairs */
    float *values_f32; /* the same; NULL unless wanted and within the range of a float */

    /* For a gradient, else NULL: [axis][n_values], the derivatives of the terms by the separation
     * B - A at a fixed centre P. Field 0 of axis 0 is dP/dB. */
    double *derivatives;
} scf_shell_pairs;

/* Both are collective. */
scf_shell_pairs *scf_shell_pairs_create(const scf_basis *basis, int width,
                                        scf_engine_options options);
void scf_shell_pairs_destroy(scf_shell_pairs *pairs);

/* Where field 0 of a slot's primitive lies among the values. */
TC_INLINE size_t scf_primitive_at(const scf_shell_pairs *pairs, size_t slot, int primitive)
{
    const scf_batch *batch = &pairs->batches[slot / pairs->width];
    const size_t n_fields = SCF_FIELD_TERMS + scf_shape_of(batch->type).n_terms;
    return batch->primitives + primitive * n_fields * pairs->width + slot % pairs->width;
}

/* Copy a slot's block of a matrix to the pair blocks, or add a share of it from there. `rows` are
 * those of its first shell. */
TC_INLINE void scf_move_pair_block(const scf_shell_pairs *pairs, size_t slot, bool to_blocks,
                                   double share, double *rows, double *blocks)
{
    const scf_pair_shape shape = scf_shape_of(pairs->batches[slot / pairs->width].type);
    double *block = blocks + pairs->slots.block[slot];
    rows += pairs->slots.first[1][slot];
    for (int a = 0; a < shape.n_a; a++, rows += pairs->n_functions, block += shape.n_b)
        for (int b = 0; b < shape.n_b; b++)
            if (to_blocks)
                block[b] = rows[b];
            else
                rows[b] += share * block[b];
}

/* As a bra, a slot is packed: its fields follow each other, and each primitive starts at a multiple
 * of four. `from` is laid out like the values, and both arrays may be of either precision. */
TC_INLINE int scf_packed_size(int type)
{
    return TC_CEIL_DIV(SCF_FIELD_TERMS + scf_shape_of(type).n_terms, 4) * 4;
}

#define SCF_PACK_BRA(pairs, slot, from, to)                                                        \
    do {                                                                                           \
        const int type_ = (pairs)->batches[(slot) / (pairs)->width].type;                          \
        const int n_fields_ = SCF_FIELD_TERMS + scf_shape_of(type_).n_terms;                       \
        size_t at_ = scf_primitive_at(pairs, slot, 0);                                             \
        for (int k_ = 0; k_ < (pairs)->slots.n_primitives[slot]; k_++)                             \
            for (int f_ = 0; f_ < n_fields_; f_++, at_ += (pairs)->width)                          \
                (to)[k_ * scf_packed_size(type_) + f_] = (from)[at_];                              \
    } while (0)

/* The shell whose exponents the kernel shell has. */
static inline const scf_shell *scf_leading_shell(const scf_kernel_shell *kernel_shell)
{
    return kernel_shell->of_degree[scf_shape_of_kind(kernel_shell->kind).l];
}

static inline const scf_shell *scf_shell_of_slot(const scf_shell_pairs *pairs, size_t slot,
                                                 int side)
{
    return scf_leading_shell(&pairs->kernel_shells[pairs->slots.kernel_shell[side][slot]]);
}

/* The Schwarz bound sqrt((h|h)) of each Hermite Gaussian h, in the units of the terms. */
TC_INLINE void scf_hermite_norms(const scf_shell_pairs *pairs, int order, double exponent,
                                 double norms[])
{
    const double root = sqrt(exponent);
    double scale = sqrt(root);
    for (int degree = 0, h = 0; degree <= order; degree++, scale *= root)
        for (; h < SCF_UP_TO_DEGREE(degree); h++)
            norms[h] = pairs->unit_norms[h] * scale;
}

TC_END_DECLARATIONS

#endif
