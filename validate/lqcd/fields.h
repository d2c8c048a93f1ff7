/* fields.h: fields for the C tests. They are keyed by global site, so alike on any ranks. */
#ifndef LQ_TEST_FIELDS_H
#define LQ_TEST_FIELDS_H

#include "lqcd/backend.h"

/* Gaussian entries. */
lq_matrix random_matrix(const lq_lattice *lattice, lq_point point, int seed);

/* A new array with one of them for each site of this rank. */
lq_matrix *random_field(const lq_lattice *lattice, int seed);

/* Links far from the identity; `disorder` scales their random part. */
lq_gauge *random_gauge(const int extent[LQ_DIMS], double disorder);

/* A new array: D applied to both parities of `in`, in the given precision. */
lq_matrix *apply_dirac(lq_backend *backend, const lq_matrix in[], lq_precision precision);

/* Over all ranks: the sum of tr(a^ b), and |a - b| / |b|. */
double complex inner_product(const lq_lattice *lattice, const lq_matrix a[], const lq_matrix b[]);
double relative_distance(const lq_lattice *lattice, const lq_matrix a[], const lq_matrix b[]);

#endif
