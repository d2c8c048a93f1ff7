/* shell_kinds.h: the kinds of shell that the optimised kernels know, and the terms of a shell pair:
 * the coefficients E with which the product of two Cartesian Gaussians expands into Hermite
 * Gaussians. The generator and the pair list both follow this file. */
#ifndef SCF_INTEGRALS_SHELL_KINDS_H
#define SCF_INTEGRALS_SHELL_KINDS_H

#include "scf/basis/monomials.h"

/* An s and a p shell with the same exponents count as one, and share all work on primitives. */
typedef enum { SCF_S, SCF_P, SCF_SP, SCF_D, SCF_F, SCF_KINDS } scf_kind;

/* A kind's functions are the monomials first, ..., first + width - 1. */
typedef struct {
    const char *name;
    int first, width, l;
} scf_kind_shape;

static inline scf_kind_shape scf_shape_of_kind(int kind)
{
    static const scf_kind_shape shapes[SCF_KINDS] = {
        {"s", 0, 1, 0}, {"p", 1, 3, 1}, {"sp", 0, 4, 1}, {"d", 4, 6, 2}, {"f", 10, 10, 3}};
    return shapes[kind];
}

/* The product of functions a and b has a term for each Hermite Gaussian whose powers do not exceed
 * those of the product. */
typedef struct {
    int a, b, h; /* h numbers `hermite` */
    scf_monomial of_a, of_b, hermite;
} scf_term;

enum { SCF_MAX_TERMS = 1920 }; /* of a pair of f shells */

/* List the terms in the order in which their coefficients are stored; returns their number. */
static inline int scf_list_terms(int kind_a, int kind_b, scf_term terms[SCF_MAX_TERMS])
{
    const scf_kind_shape first = scf_shape_of_kind(kind_a), second = scf_shape_of_kind(kind_b);
    int count = 0;
    for (int ab = 0; ab < first.width * second.width; ab++) {
        scf_term term;
        term.a = ab / second.width;
        term.b = ab % second.width;
        term.of_a = scf_monomial_at(first.first + term.a);
        term.of_b = scf_monomial_at(second.first + term.b);
        for (int h = 0; h < SCF_UP_TO_DEGREE(first.l + second.l); h++) {
            term.h = h;
            term.hermite = scf_monomial_at(h);
            int axis = 0;
            while (axis < 3 &&
                   term.hermite.power[axis] <= term.of_a.power[axis] + term.of_b.power[axis])
                axis++;
            if (axis == 3)
                terms[count++] = term;
        }
    }
    return count;
}

#endif
