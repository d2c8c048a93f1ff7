/* algebra.h: one rank's dense arithmetic, in the memory of one back end. Matrices lie row after
 * row. The calls are for the main thread, and none communicates; matrix.h builds on them. */
#ifndef SCF_LINALG_ALGEBRA_H
#define SCF_LINALG_ALGEBRA_H

#include "common/parallel/exchange.h"

#include <string.h>

TC_BEGIN_DECLARATIONS

typedef enum { SCF_A_B, SCF_A_BT, SCF_AT_B } scf_product_form; /* T: transposed */

/* Row i lies at data + i stride; or, with a list, at data + (rows[i] - first_row) stride. */
typedef struct {
    double *data;
    size_t stride;
    const int *rows;
    int first_row;
} scf_view;

TC_INLINE double *scf_row_of(scf_view view, size_t i)
{
    return view.data + (view.rows ? (size_t)(view.rows[i] - view.first_row) : i) * view.stride;
}

/* bfloat16, the upper half of a float, which keeps 8 significant bits. */
typedef uint16_t scf_bfloat;

TC_INLINE scf_bfloat scf_to_bfloat(double x)
{
    const float single = (float)x;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return (scf_bfloat)((bits + 0x8000) >> 16);
}

TC_INLINE double scf_from_bfloat(scf_bfloat x)
{
    const uint32_t bits = (uint32_t)x << 16;
    float single;
    memcpy(&single, &bits, sizeof single);
    return single;
}

/* An operand whose factor is 0 is not read. */
typedef struct {
    tc_memory_space space;

    /* The other calls work between these two, and are queued on the stream that open() returns. */
    tc_stream *(*open)(void);
    void (*close)(void);

    void *(*allocate)(size_t bytes);
    void (*release)(void *memory);
    void (*upload)(void *memory, const void *host, size_t bytes); /* these two wait */
    void (*download)(void *host, const void *memory, size_t bytes);

    /* c = alpha a b + beta c, of the size rows x columns, summed over `inner`. No size is 0, and no
     * view has a list. */
    void (*multiply)(scf_product_form form, int rows, int columns, int inner, double alpha,
                     scf_view a, scf_view b, double beta, scf_view c);

    /* z = alpha x + beta z; and the same with the transpose of x, without lists. */
    void (*add)(int rows, int columns, double alpha, scf_view x, double beta, scf_view z);
    void (*add_transposed)(int rows, int columns, double alpha, scf_view x, double beta,
                           scf_view z);

    /* The same sum where x is in bfloat16; and z = alpha x, rounded to that. */
    void (*add_bfloats)(size_t count, double alpha, const scf_bfloat *x, double beta, double *z);
    void (*round)(size_t count, double alpha, const double *x, scf_bfloat *z);

    /* Element by element: z = x z. */
    void (*weigh)(size_t count, const double *x, double *z);

    double (*dot)(size_t count, const double *x, const double *y);

    /* The largest magnitude; infinite if an element is not a number. */
    double (*largest)(size_t count, const double *x);

    /* Replace a symmetric matrix by its eigenvectors, one a row, by rising eigenvalue. The
     * eigenvalues go to host memory. Returns the library's status. */
    int (*diagonalise)(int n, double *matrix, double eigenvalues[]);

    /* Whether this rank should do that alone, when all could share the work by ScaLAPACK. */
    bool (*diagonalises_alone)(int n);

    /* Whether blocks of this size are so small that a history of them, and spare ones, may stay. */
    bool (*has_room)(size_t count);
} scf_algebra;

/* By the BLAS on the rank's threads. Its arrays are followed by so many readable numbers. */
enum { SCF_PADDING = 32 };
extern const scf_algebra scf_host_algebra;

/* Keep the BLAS from running threads of its own beside the pool and the other ranks. */
void scf_confine_blas(void);

/* Let it use the pool's cores, while the pool sleeps, for a matrix of this order. */
void scf_unleash_blas(int n);

TC_END_DECLARATIONS

#endif
