#include "scf/basis/basis.h"

#include "common/base/fail.h"
#include "common/base/memory.h"

#include <math.h>
#include <string.h>

enum { MAX_SHELLS = 200000, HELIUM = 2, KRYPTON = 36 };

static const double min_core_share = 0.7;

/* The overlap of two s contractions, as the file has them. */
static double s_overlap(const scf_contraction *x, const scf_contraction *y)
{
    double sum = 0;
    for (int i = 0; i < x->n_primitives; i++)
        for (int j = 0; j < y->n_primitives; j++) {
            const double a = x->exponents[i], b = y->exponents[j];
            sum += x->coefficients[i] * y->coefficients[j] * pow(2 * sqrt(a * b) / (a + b), 1.5);
        }
    return sum;
}

/* The share of the atom's 1s orbital, taken as one Gaussian, that the s shells span. Eliminating
 * them from the overlap matrix of all leaves the rest in its last element. */
static double core_share(const scf_element_basis *basis, int element)
{
    const scf_contraction core = {0, 1, {0.27 * element * element}, {1}};
    const scf_contraction **s = TC_NEW(const scf_contraction *, basis->n_shells + 1);
    size_t n = 0;
    for (size_t k = 0; k < basis->n_shells; k++)
        if (basis->shells[k].l == 0)
            s[n++] = &basis->shells[k];
    s[n++] = &core;
    double *overlap = TC_NEW(double, n *n);
    for (size_t k = 0; k < n * n; k++)
        overlap[k] = s_overlap(s[k / n], s[k % n]);
    for (size_t k = 0; k + 1 < n; k++) {
        if (!(overlap[k * n + k] > 1e-10 * s_overlap(s[k], s[k]))) /* the earlier ones span it */
            continue;
        for (size_t i = k + 1; i < n; i++)
            for (size_t j = k + 1; j < n; j++)
                overlap[i * n + j] -= overlap[i * n + k] * overlap[k * n + j] / overlap[k * n + k];
    }
    const double share = 1 - overlap[n * n - 1];
    free(overlap);
    free((void *)s);
    return share;
}

static void check_element(const scf_basis_set *set, int element)
{
    const scf_element_basis *basis = &set->of_element[element];
    const char *symbol = scf_element_symbol(element);
    if (basis->has_core_potential)
        tc_fail(TC_EXIT_BAD_INPUT,
                "the basis %s has a core potential for %s; only all-electron "
                "sets are supported",
                set->name, symbol);
    if (basis->n_shells == 0)
        tc_fail(TC_EXIT_BAD_INPUT, "the basis %s has no shells for %s%s", set->name, symbol,
                element > KRYPTON ? " (core potentials are not supported; of the bundled sets, "
                                    "STO-3G and 3-21G reach Xe, and 6-311G** has I)"
                                  : "");
    for (size_t s = 0; s < basis->n_shells; s++)
        if (basis->shells[s].l > SCF_MAX_L)
            tc_fail(TC_EXIT_BAD_INPUT,
                    "the basis %s has %c shells for %s; only s, p, d and f shells "
                    "are supported",
                    set->name, SCF_SHELL_LETTERS[basis->shells[s].l], symbol);
    if (element > HELIUM && core_share(basis, element) < min_core_share)
        tc_fail(TC_EXIT_BAD_INPUT,
                "the basis %s cannot hold the core electrons of %s: it is a valence set, made "
                "for a core potential, and those are not supported; give an all-electron set",
                set->name, symbol);
}

/* Returns false if the contraction has no norm to divide by. */
static bool normalise(const scf_contraction *from, double coefficients[])
{
    const double *a = from->exponents, *c = from->coefficients;
    double norm2 = 0, without_cancellation = 0;
    for (int i = 0; i < from->n_primitives; i++)
        for (int j = 0; j < from->n_primitives; j++) {
            const double term =
                c[i] * c[j] * pow(2 * sqrt(a[i] * a[j]) / (a[i] + a[j]), from->l + 1.5);
            norm2 += term;
            without_cancellation += fabs(term);
        }
    for (int i = 0; i < from->n_primitives; i++)
        coefficients[i] = c[i] * scf_primitive_norm(from->l, a[i]) / sqrt(norm2);
    return norm2 > 1e-10 * without_cancellation;
}

void scf_basis_append(scf_basis *basis, int atom, int l, int n_primitives, const double *exponents,
                      double *coefficients)
{
    const double *centre = basis->molecule->position[atom];
    basis->shells[basis->n_shells++] = (scf_shell){.atom = atom,
                                                   .l = l,
                                                   .n_primitives = n_primitives,
                                                   .first = basis->n_cartesian,
                                                   .first_function = basis->n_functions,
                                                   .centre = {centre[0], centre[1], centre[2]},
                                                   .exponents = exponents,
                                                   .coefficients = coefficients};
    basis->n_cartesian += SCF_OF_DEGREE(l);
    basis->n_functions += basis->cartesian ? SCF_OF_DEGREE(l) : 2 * l + 1;
}

static void place_atom(scf_basis *basis, int atom)
{
    const int element = basis->molecule->element[atom];
    const scf_element_basis *of_element = &basis->set->of_element[element];
    for (size_t s = 0; s < of_element->n_shells; s++) {
        const scf_contraction *from = &of_element->shells[s];
        double *coefficients = TC_NEW(double, from->n_primitives);
        if (!normalise(from, coefficients))
            tc_fail(TC_EXIT_BAD_INPUT,
                    "shell %zu of %s in the basis %s cannot be normalised; check "
                    "its coefficients",
                    s + 1, scf_element_symbol(element), basis->set->name);
        scf_basis_append(basis, atom, from->l, from->n_primitives, from->exponents, coefficients);
    }
}

scf_basis scf_basis_place(const scf_basis_set *set, const scf_molecule *molecule, bool cartesian)
{
    size_t n_shells = 0;
    bool checked[SCF_ELEMENTS + 1] = {false};
    for (int atom = 0; atom < molecule->n_atoms; atom++) {
        if (!checked[molecule->element[atom]])
            check_element(set, molecule->element[atom]);
        checked[molecule->element[atom]] = true;
        n_shells += set->of_element[molecule->element[atom]].n_shells;
        if (n_shells > MAX_SHELLS)
            tc_fail(TC_EXIT_BAD_INPUT, "%d atoms in the basis %s have more than %d shells",
                    molecule->n_atoms, set->name, MAX_SHELLS);
    }
    scf_basis basis = {.molecule = molecule, .set = set, .cartesian = cartesian};
    basis.shells = basis.given_shells = TC_NEW(scf_shell, n_shells);
    for (int atom = 0; atom < molecule->n_atoms; atom++)
        place_atom(&basis, atom);
    return basis;
}

static void free_shells(scf_shell shells[], int count)
{
    for (int s = 0; s < count; s++)
        free(shells[s].coefficients);
    free(shells);
}

void scf_basis_free(scf_basis *basis)
{
    if (basis->shells != basis->given_shells)
        free_shells(basis->shells, basis->n_shells);
    free_shells(basis->given_shells, basis->n_shells);
    free(basis->steps);
}

double scf_smallest_exponent(const scf_shell *shell)
{
    double smallest = INFINITY;
    for (int k = 0; k < shell->n_primitives; k++)
        smallest = fmin(smallest, shell->exponents[k]);
    return smallest;
}

bool scf_share_exponents(const scf_shell *s, const scf_shell *p)
{
    return s->l == 0 && p->l == 1 && s->atom == p->atom && s->n_primitives == p->n_primitives &&
           memcmp(s->exponents, p->exponents, s->n_primitives * sizeof(double)) == 0;
}

double scf_primitive_norm(int l, double exponent)
{
    return pow(2 * exponent / M_PI, 0.75) * sqrt(pow(4 * exponent, l) / scf_odd_factorial(l));
}

static double unit_norm_factor(int l, int component)
{
    double ratio = scf_odd_factorial(l);
    for (int axis = 0; axis < 3; axis++)
        ratio /= scf_odd_factorial(scf_component(l, component).power[axis]);
    return sqrt(ratio);
}

static double binomial(int n, int k)
{
    return k == 0 ? 1 : binomial(n - 1, k - 1) * n / k;
}

/* The real solid harmonic, with the norm of z^l, in monomials. The sums expand the powers of
 * x^2 + y^2 (t and u) and the real or imaginary part of (x + i y)^|m| (w). */
static void add_solid_harmonic(int l, int m, double row[])
{
    const int size = abs(m);
    const double norm = sqrt((m ? 2 : 1) * tgamma(l + size + 1) * tgamma(l - size + 1)) /
                        ldexp(tgamma(l + 1), size);
    for (int t = 0; 2 * t <= l - size; t++)
        for (int u = 0; u <= t; u++)
            for (int w = m < 0; w <= size; w += 2) {
                const scf_monomial term = {{2 * t + size - 2 * u - w, 2 * u + w, l - 2 * t - size}};
                row[scf_monomial_index(term) - SCF_UP_TO_DEGREE(l - 1)] +=
                    ((t + w / 2) % 2 ? -norm : norm) * ldexp(binomial(l, t), -2 * t) *
                    binomial(l - t, size + t) * binomial(t, u) * binomial(size, w);
            }
}

int scf_shell_functions(bool cartesian, int l, scf_shell_matrix functions)
{
    memset(functions, 0, sizeof(scf_shell_matrix));
    const int count = cartesian ? SCF_OF_DEGREE(l) : 2 * l + 1;
    for (int k = 0; k < count; k++)
        if (cartesian || l < 2)
            functions[k][k] = unit_norm_factor(l, k);
        else
            add_solid_harmonic(l, k - l, functions[k]);
    return count;
}

scf_shell scf_shell_derivative(const scf_shell *shell, bool raised, double coefficients[])
{
    scf_shell part = *shell;
    part.l += raised ? 1 : -1;
    part.coefficients = coefficients;
    for (int k = 0; k < shell->n_primitives; k++)
        coefficients[k] = shell->coefficients[k] * (raised ? 2 * shell->exponents[k] : -1);
    return part;
}

int scf_derivative_component(int l, int component, int axis, bool raised, double *factor)
{
    scf_monomial m = scf_component(l, component);
    *factor = raised ? 1 : m.power[axis];
    if (*factor == 0)
        return 0;
    m.power[axis] += raised ? 1 : -1;
    return scf_monomial_index(m) - SCF_UP_TO_DEGREE(scf_degree(m) - 1);
}
