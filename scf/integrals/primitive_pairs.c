#include "scf/integrals/primitive_pairs.h"

#include "scf/integrals/hermite.h"

#include <math.h>
#include <string.h>

int scf_primitive_size(int type, bool with_derivatives)
{
    return (SCF_FIELD_TERMS + scf_shape_of(type).n_terms) * (with_derivatives ? 4 : 1);
}

typedef struct {
    const scf_shell_pairs *pairs;
    int type;
    const scf_kernel_shell *a, *b;
    double separation[3];
    bool with_derivatives;
} shell_pair;

/* The Schwarz bound sqrt((ab|ab)) is a norm of the product ab. By the triangle inequality it is
 * at most the sum of the norms of the product's Hermite terms. */
static double schwarz_bound(const shell_pair *pair, double exponent, const double e[])
{
    const scf_pair_shape shape = scf_shape_of(pair->type);
    const scf_term *terms = pair->pairs->terms[pair->type];
    double norm[SCF_PAIR_HERMITES], largest = 0, sum = 0;
    scf_hermite_norms(pair->pairs, shape.order, exponent, norm);
    for (int i = 0; i < shape.n_terms; i++) {
        sum = (terms[i].h ? sum : 0) + fabs(e[i]) * norm[terms[i].h]; /* 0 opens a function pair */
        largest = TC_MAX(largest, sum);
    }
    return largest;
}

/* The derivative of a term by the separation, at a fixed centre. `share` is beta / p. */
static double term_derivative(const shell_pair *pair, const scf_product *product,
                              const scf_term *term, double share, int axis)
{
    const int i = term->of_a.power[axis], j = term->of_b.power[axis], t = term->hermite.power[axis];
    double derivative = -2 * share * (1 - share) * product->exponent * pair->separation[axis] *
                        product->e[axis][i][j][t];
    if (t < i + j && i > 0)
        derivative += share * i * product->e[axis][i - 1][j][t];
    if (t < i + j && j > 0)
        derivative -= (1 - share) * j * product->e[axis][i][j - 1][t];
    for (int k = (axis + 1) % 3; k != axis; k = (k + 1) % 3)
        derivative *=
            product->e[k][term->of_a.power[k]][term->of_b.power[k]][term->hermite.power[k]];
    return derivative;
}

/* Add the terms of primitives i and j. */
static void add_primitives(const shell_pair *pair, int i, int j, double field[])
{
    const scf_shell *first = scf_leading_shell(pair->a), *second = scf_leading_shell(pair->b);
    scf_product product;
    scf_expand_product(first->exponents[i], second->exponents[j], pair->separation, first->l,
                       second->l, &product);
    const double p = product.exponent, share = second->exponents[j] / p;
    const double common = sqrt(2 * M_PI * M_PI * sqrt(M_PI) / (p * p * p)) * product.decay;
    const int n_fields = scf_primitive_size(pair->type, false);
    for (int f = SCF_FIELD_TERMS; f < n_fields; f++) {
        const scf_term *term = &pair->pairs->terms[pair->type][f - SCF_FIELD_TERMS];
        const double factor = common * pair->a->of_degree[scf_degree(term->of_a)]->coefficients[i] *
                              pair->b->of_degree[scf_degree(term->of_b)]->coefficients[j];
        field[f] += factor * scf_product_term(&product, term->of_a, term->of_b, term->hermite);
        for (int axis = 0; pair->with_derivatives && axis < 3; axis++)
            field[(1 + axis) * n_fields + f] +=
                factor * term_derivative(pair, &product, term, share, axis);
    }
    memcpy(field, product.from_a, sizeof product.from_a);
    field[SCF_FIELD_INVERSE_EXPONENT] = 1 / p;
    if (pair->with_derivatives)
        field[n_fields] = share;
}

/* Move the last of `count` primitives to its place, through the space after it. */
static void insert(double list[], size_t count, size_t size)
{
    double *last = list + (count - 1) * size, *place = last;
    while (place > list && (place - size)[SCF_FIELD_BOUND] < last[SCF_FIELD_BOUND])
        place -= size;
    if (place == last)
        return;
    memmove(place + size, place, (last + size - place) * sizeof(double));
    memcpy(place, last + size, size * sizeof(double));
}

int scf_list_primitives(const scf_shell_pairs *pairs, int type, const uint32_t kernel_shell[2],
                        double cutoff, bool with_derivatives, double list[])
{
    shell_pair pair = {pairs, type, &pairs->kernel_shells[kernel_shell[0]],
                       &pairs->kernel_shells[kernel_shell[1]],
                       .with_derivatives = with_derivatives};
    const scf_shell *a = scf_leading_shell(pair.a), *b = scf_leading_shell(pair.b);
    const double r2 = scf_separation(a->centre, b->centre, pair.separation);
    const double farthest = 8 - log(cutoff); /* the margin allows for powers of the distance */
    const size_t size = scf_primitive_size(type, with_derivatives);
    int count = 0;
    for (int i = 0; i < a->n_primitives; i++)
        for (int j = 0; j < (a == b ? i + 1 : b->n_primitives); j++) {
            const double p = a->exponents[i] + b->exponents[j];
            if (a->exponents[i] * b->exponents[j] * r2 > farthest * p)
                continue;
            double *field = memset(list + count * size, 0, size * sizeof(double));
            add_primitives(&pair, i, j, field);
            if (a == b && i != j) /* within one shell, i, j and j, i are the same Gaussian */
                add_primitives(&pair, j, i, field);
            field[SCF_FIELD_BOUND] = schwarz_bound(&pair, p, field + SCF_FIELD_TERMS);
            if (field[SCF_FIELD_BOUND] >= cutoff)
                insert(list, ++count, size);
        }
    return count;
}
