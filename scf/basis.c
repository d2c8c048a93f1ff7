#include "scf/basis.h"

#include "common/fail.h"
#include "common/memory.h"

#include <math.h>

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
                element > 36 ? " (bundled sets end at Kr, and core potentials are not supported)"
                             : "");
    for (size_t s = 0; s < basis->n_shells; s++)
        if (basis->shells[s].l > SCF_MAX_L)
            tc_fail(TC_EXIT_BAD_INPUT,
                    "the basis %s has %c shells for %s; only s, p and d shells "
                    "are supported",
                    set->name, SCF_SHELL_LETTERS[basis->shells[s].l], symbol);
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
        coefficients[i] = c[i] * pow(2 * a[i] / M_PI, 0.75) *
                          sqrt(pow(4 * a[i], from->l) / (scf_odd_factorial(from->l) * norm2));
    return norm2 > 1e-10 * without_cancellation;
}

static void place_atom(scf_basis *basis, int atom)
{
    const int element = basis->molecule->element[atom];
    const scf_element_basis *of_element = &basis->set->of_element[element];
    const double *centre = basis->molecule->position[atom];
    for (size_t s = 0; s < of_element->n_shells; s++) {
        const scf_contraction *from = &of_element->shells[s];
        scf_shell *shell = &basis->shells[basis->n_shells++];
        *shell = (scf_shell){.atom = atom,
                             .l = from->l,
                             .n_primitives = from->n_primitives,
                             .first = basis->n_cartesian,
                             .first_function = basis->n_functions,
                             .centre = {centre[0], centre[1], centre[2]},
                             .exponents = from->exponents,
                             .coefficients = TC_NEW(double, from->n_primitives)};
        if (!normalise(from, shell->coefficients))
            tc_fail(TC_EXIT_BAD_INPUT,
                    "shell %zu of %s in the basis %s cannot be normalised; check "
                    "its coefficients",
                    s + 1, scf_element_symbol(element), basis->set->name);
        basis->n_cartesian += SCF_OF_DEGREE(from->l);
        basis->n_functions += basis->cartesian ? SCF_OF_DEGREE(from->l) : 2 * from->l + 1;
    }
}

scf_basis scf_basis_place(const scf_basis_set *set, const scf_molecule *molecule, bool cartesian)
{
    size_t n_shells = 0;
    for (int atom = 0; atom < molecule->n_atoms; atom++) {
        check_element(set, molecule->element[atom]);
        n_shells += set->of_element[molecule->element[atom]].n_shells;
    }
    scf_basis basis = {.molecule = molecule, .set = set, .cartesian = cartesian};
    basis.shells = TC_NEW(scf_shell, n_shells);
    for (int atom = 0; atom < molecule->n_atoms; atom++)
        place_atom(&basis, atom);
    return basis;
}

void scf_basis_free(scf_basis *basis)
{
    for (int s = 0; s < basis->n_shells; s++)
        free(basis->shells[s].coefficients);
    free(basis->shells);
}

static double unit_norm_factor(int l, int component)
{
    double ratio = scf_odd_factorial(l);
    for (int axis = 0; axis < 3; axis++)
        ratio /= scf_odd_factorial(scf_component(l, component).power[axis]);
    return sqrt(ratio);
}

double *scf_basis_functions(const scf_basis *basis)
{
    const double r3 = sqrt(3);
    /* Columns: xx, xy, xz, yy, yz, zz. */
    const double spherical_d[5][6] = {{0, r3, 0, 0, 0, 0},
                                      {0, 0, 0, 0, r3, 0},
                                      {-0.5, 0, 0, -0.5, 0, 1},
                                      {0, 0, r3, 0, 0, 0},
                                      {r3 / 2, 0, 0, -r3 / 2, 0, 0}};
    const size_t n = basis->n_cartesian;
    double *matrix = TC_NEW(double, basis->n_functions *n);
    for (int s = 0; s < basis->n_shells; s++) {
        const scf_shell *shell = &basis->shells[s];
        double *block = matrix + shell->first_function * n + shell->first;
        for (int k = 0; k < SCF_OF_DEGREE(shell->l); k++)
            if (basis->cartesian || shell->l < 2)
                block[k * n + k] = unit_norm_factor(shell->l, k);
            else
                for (int m = 0; m < 5; m++)
                    block[m * n + k] = spherical_d[m][k];
    }
    return matrix;
}
