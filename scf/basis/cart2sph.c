#include "scf/basis/cart2sph.h"

#include "scf/linalg/node_shared.h"

#include <lapacke.h>

/* With T the matrix of scf_shell_functions(), a row is multiplied by T, by its transpose, or by its
 * pseudo-inverse. */
typedef enum { COEFFICIENTS_TO_WORKING, INTEGRALS_TO_USER, COEFFICIENTS_TO_USER } direction;

typedef struct {
    const scf_basis *basis;
    bool to_user;
    int count[SCF_MAX_L + 1];
    scf_shell_matrix of_degree[SCF_MAX_L + 1]; /* [AO][Cartesian AO] */
    const double *in;
    double *out;
    size_t row_stride, column_stride; /* of `out` */
} conversion;

/* T becomes (T T^T)^-1 T. */
static void invert(int count, int width, scf_shell_matrix t)
{
    scf_shell_matrix metric = {{0}};
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            for (int k = 0; k < width; k++)
                metric[i][j] += t[i][k] * t[j][k];
    LAPACKE_dposv(LAPACK_ROW_MAJOR, 'L', count, width, metric[0], SCF_MAX_WIDTH, t[0],
                  SCF_MAX_WIDTH);
}

static void convert_shell(const conversion *c, const scf_shell *shell, const double *in,
                          double *out)
{
    for (size_t i = 0; i < (size_t)c->count[shell->l]; i++)
        for (size_t k = 0; k < (size_t)SCF_OF_DEGREE(shell->l); k++) {
            const size_t ao = shell->first_function + i, cartesian = shell->first + k;
            out[(c->to_user ? ao : cartesian) * c->column_stride] +=
                c->of_degree[shell->l][i][k] * in[c->to_user ? cartesian : ao];
        }
}

static void convert_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const conversion *c = context;
    const size_t n_in = c->to_user ? c->basis->n_cartesian : c->basis->n_functions;
    for (size_t row = rows.begin; row < rows.end; row++)
        for (int s = 0; s < c->basis->n_shells; s++)
            convert_shell(c, &c->basis->shells[s], c->in + row * n_in,
                          c->out + row * c->row_stride);
}

static double *convert(const scf_basis *basis, direction way, size_t n_rows, const double *in,
                       bool transposed)
{
    conversion c = {basis, way != COEFFICIENTS_TO_WORKING, .in = in};
    for (int l = 0; l <= SCF_MAX_L; l++) {
        c.count[l] = scf_shell_functions(basis->cartesian, l, c.of_degree[l]);
        if (way == COEFFICIENTS_TO_USER)
            invert(c.count[l], SCF_OF_DEGREE(l), c.of_degree[l]);
    }
    const size_t n_out = c.to_user ? basis->n_functions : basis->n_cartesian;
    c.out = SCF_SHARED_NEW(double, n_rows *n_out);
    c.row_stride = transposed ? 1 : n_out;
    c.column_stride = transposed ? n_rows : 1;
    scf_shared_for(c.out, n_rows, 0, convert_rows, &c);
    return c.out;
}

static double *convert_both_sides(const scf_basis *basis, direction way, const double *in)
{
    double *half = convert(basis, way, basis->n_cartesian, in, true);
    double *out = convert(basis, way, basis->n_functions, half, false);
    scf_shared_free(half);
    return out;
}

double *scf_orbitals_to_cartesian(const scf_basis *basis, int count, const double *ao)
{
    return convert(basis, COEFFICIENTS_TO_WORKING, count, ao, false);
}

double *scf_orbitals_to_ao(const scf_basis *basis, int count, const double *cartesian)
{
    return convert(basis, COEFFICIENTS_TO_USER, count, cartesian, false);
}

double *scf_operator_to_ao(const scf_basis *basis, const double *cartesian)
{
    return convert_both_sides(basis, INTEGRALS_TO_USER, cartesian);
}

double *scf_density_to_ao(const scf_basis *basis, const double *cartesian)
{
    return convert_both_sides(basis, COEFFICIENTS_TO_USER, cartesian);
}
