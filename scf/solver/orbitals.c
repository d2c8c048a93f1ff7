#include "scf/solver/orbitals.h"

#include "common/base/memory.h"

#include <math.h>
#include <string.h>

/* Up to this many frontier orbitals cost next to nothing. */
enum { CHEAP_FRONTIER = 256, MAX_SWEEPS = 10, MAX_TERMS = 30 };

/* Of a first-order rotation: in hartree, and in radians. */
static const double min_gap = 0.2, longest_step = 0.4;

/* The sweeps end when this share of the occupied-virtual block is left. */
static const double share_left = 1e-2;

void scf_orbitals_take(scf_orbitals *orbitals, int spin, const scf_matrix *all, int n_occupied)
{
    scf_replace(&orbitals->occupied.of[spin], scf_rows_of(all, 0, n_occupied));
    scf_replace(&orbitals->virtuals.of[spin], scf_rows_of(all, n_occupied, all->rows - n_occupied));
}

/* Returns the number of all orbitals. */
static int count_orbitals(const scf_orbitals *orbitals, int spin, int *n_occupied)
{
    const scf_matrix *u = orbitals->occupied.of[spin], *v = orbitals->virtuals.of[spin];
    *n_occupied = u ? u->rows : v->columns - v->rows;
    return (u ? u : v)->columns;
}

void scf_find_frontier(const scf_orbitals *orbitals, int spin, int *homo, int *lumo)
{
    int n_occupied;
    const int m = count_orbitals(orbitals, spin, &n_occupied);
    const double *occupied = orbitals->energies[spin], *virtuals = occupied + n_occupied;
    *homo = *lumo = -1;
    for (int i = 0; i < n_occupied; i++)
        *homo = i == 0 || occupied[i] >= occupied[*homo] ? i : *homo;
    for (int a = 0; a < m - n_occupied; a++)
        *lumo = a == 0 || virtuals[a] < virtuals[*lumo] ? a : *lumo;
}

double scf_frontier_gap(const scf_orbitals *orbitals, int spin)
{
    int homo, lumo, n_occupied;
    count_orbitals(orbitals, spin, &n_occupied);
    scf_find_frontier(orbitals, spin, &homo, &lumo);
    const double *energies = orbitals->energies[spin];
    return homo < 0 || lumo < 0 ? INFINITY : energies[n_occupied + lumo] - energies[homo];
}

double scf_smallest_gap(const scf_orbitals *orbitals)
{
    return fmin(scf_frontier_gap(orbitals, 0),
                scf_frontier_gap(orbitals, orbitals->energies[1] != NULL));
}

/* The occupied or the virtual orbitals of one spin. */
typedef struct {
    scf_matrix *rows;
    double *energies;
} kind;

enum { OCCUPIED, VIRTUAL };

/* It sets their energies. */
static void open_kinds(scf_orbitals *orbitals, int spin, const scf_matrix *fock, kind kinds[2])
{
    scf_matrix *occupied = orbitals->occupied.of[spin];
    kinds[OCCUPIED] = (kind){occupied, orbitals->energies[spin]};
    kinds[VIRTUAL] = (kind){orbitals->virtuals.of[spin], orbitals->energies[spin] + occupied->rows};
    for (int k = 0; k < 2; k++) {
        scf_matrix *product = scf_multiply(SCF_A_B, 1, kinds[k].rows, fock);
        double *diagonal = scf_row_dots(kinds[k].rows, product);
        memcpy(kinds[k].energies, diagonal, product->rows * sizeof(double));
        free(diagonal);
        scf_matrix_free(product);
    }
    scf_grid_agree(fock->grid, orbitals->energies[spin], fock->rows);
}

static int frontier_size(int m)
{
    return TC_MIN(TC_MAX(m / 2, 2), TC_MAX(m / 8, CHEAP_FRONTIER));
}

/* A new rising list of the `count` lowest of some energies times a sign. */
static int *list_lowest(const kind *some, double sign, int count)
{
    int *list = TC_NEW(int, count), n_listed = 0;
    const double *e = some->energies;
    for (int i = 0; i < some->rows->rows && n_listed < count; i++) {
        int n_before = 0;
        for (int j = 0; j < some->rows->rows; j++)
            n_before += sign * e[j] < sign * e[i] || (e[j] == e[i] && j < i);
        if (n_before < count)
            list[n_listed++] = i;
    }
    return list;
}

/* Diagonalise among so many of each kind. The lowest eigenvectors take the occupied places. */
static void diagonalise_frontier(kind kinds[2], const int counts[2], const scf_matrix *fock)
{
    int *lists[2];
    scf_spins chosen;
    for (int k = 0; k < 2; k++) {
        lists[k] = list_lowest(&kinds[k], k == OCCUPIED ? -1 : 1, counts[k]);
        chosen.of[k] = scf_listed_rows(kinds[k].rows, lists[k], counts[k]);
    }
    scf_matrix *before = scf_stacked(chosen.of[OCCUPIED], chosen.of[VIRTUAL]);
    scf_matrix *change = scf_transform(before, fock);
    double *eigenvalues = TC_NEW(double, change->rows);
    scf_diagonalise_block(change, eigenvalues);
    scf_replace(&change, scf_multiply(SCF_A_B, 1, change, before));
    scf_add(-1, before, 1, change);
    for (int k = 0, first = 0; k < 2; first += counts[k++]) {
        scf_replace(&chosen.of[k], scf_rows_of(change, first, counts[k]));
        scf_add_to_listed_rows(chosen.of[k], lists[k], kinds[k].rows);
        for (int i = 0; i < counts[k]; i++)
            kinds[k].energies[lists[k][i]] = eigenvalues[first + i];
        free(lists[k]);
    }
    free(eigenvalues);
    scf_matrix_free(change);
    scf_matrix_free(before);
    scf_spins_free(&chosen);
}

void scf_canonicalise(scf_orbitals *orbitals, int spin, const scf_matrix *fock, bool all)
{
    kind kinds[2];
    open_kinds(orbitals, spin, fock, kinds);
    const int most = all ? fock->rows : frontier_size(fock->rows);
    for (int k = 0; k < 2; k++) {
        int counts[2] = {0, 0};
        counts[k] = TC_MIN(kinds[k].rows->rows, most);
        diagonalise_frontier(kinds, counts, fock);
    }
}

/* New: alpha (a x + b y). */
static scf_matrix *sum_of_products(double alpha, const scf_matrix *a, const scf_matrix *x,
                                   const scf_matrix *b, const scf_matrix *y)
{
    scf_matrix *sum = scf_multiply(SCF_A_B, alpha, a, x);
    scf_add_product(SCF_A_B, alpha, b, y, sum);
    return sum;
}

/* The exact rotation by the angles Z between two kinds. With T^2 = Z Z^T, the orbitals U of the
 * first kind and V of the second become
 *     cos T U + sin T / T Z V   and   V - Z^T (sin T / T U + (1 - cos T) / T^2 Z V).
 * The three functions of T are the sums of (-T^2)^k / (2 k + j)! for j = 0, 1, 2. */
static void rotate(kind kinds[2], const scf_matrix *angles)
{
    scf_matrix *u = kinds[0].rows, *v = kinds[1].rows, *series[3];
    scf_matrix *square = scf_multiply(SCF_A_BT, -1, angles, angles);
    scf_matrix *term = scf_identity(u->grid, u->rows);
    for (int j = 0; j < 3; j++)
        series[j] = scf_zeros(u->grid, u->rows, u->rows);
    for (int k = 0; k < MAX_TERMS && scf_largest(term) > 1e-17; k++) {
        const double next = 1.0 / (2 * k + 1) / (2 * k + 2);
        scf_add(1, term, 1, series[0]);
        scf_add(1.0 / (2 * k + 1), term, 1, series[1]);
        scf_add(next, term, 1, series[2]);
        scf_replace(&term, scf_multiply(SCF_A_B, next, term, square));
    }
    scf_matrix *turned = scf_multiply(SCF_A_B, 1, angles, v);
    scf_replace(&term, sum_of_products(-1, series[1], u, series[2], turned));
    scf_add_product(SCF_AT_B, 1, angles, term, v);
    scf_replace(&term, sum_of_products(1, series[0], u, series[1], turned));
    scf_add(1, term, 0, u);
    scf_matrix *all[] = {square, term, turned, series[0], series[1], series[2]};
    for (size_t i = 0; i < TC_COUNT(all); i++)
        scf_matrix_free(all[i]);
}

/* The two kinds, the smaller first, since products with that are cheaper. */
typedef struct {
    kind kinds[2];
    double sign; /* of the second's energies less the first's */
} by_size;

static double minus_inverse_gap(const void *context, size_t i, size_t a)
{
    const by_size *b = context;
    return -b->sign / fmax(b->sign * (b->kinds[1].energies[a] - b->kinds[0].energies[i]), min_gap);
}

/* New: the block between two kinds. */
static scf_matrix *coupling(const kind kinds[2], const scf_matrix *fock)
{
    scf_matrix *block = scf_multiply(SCF_A_B, 1, kinds[0].rows, fock);
    scf_replace(&block, scf_multiply(SCF_A_BT, 1, block, kinds[1].rows));
    return block;
}

void scf_occupy_lowest(scf_orbitals *orbitals, int spin, const scf_matrix *fock)
{
    kind kinds[2];
    open_kinds(orbitals, spin, fock, kinds);
    const int size = frontier_size(fock->rows), n_virtual = kinds[VIRTUAL].rows->rows;
    int counts[2] = {TC_MIN(kinds[OCCUPIED].rows->rows, TC_MAX(size / 2, size - n_virtual))};
    counts[VIRTUAL] = TC_MIN(n_virtual, size - counts[OCCUPIED]);

    const bool swap = n_virtual < kinds[OCCUPIED].rows->rows;
    by_size sorted = {{kinds[swap], kinds[!swap]}, swap ? -1 : 1};
    scf_matrix *block = coupling(sorted.kinds, fock);
    double at_most = scf_largest(block);
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++) {
        diagonalise_frontier(kinds, counts, fock);
        scf_replace(&block, coupling(sorted.kinds, fock));
        const double left = scf_largest(block);
        at_most = fmax(at_most, left);
        if (left <= share_left * at_most)
            break;
        scf_matrix *factors =
            scf_tabulate(fock->grid, block->rows, block->columns, minus_inverse_gap, &sorted);
        scf_weigh(factors, block);
        scf_matrix_free(factors);
        scf_add(0, block, fmin(1, longest_step / scf_largest(block)), block);
        rotate(sorted.kinds, block);
    }
    scf_matrix_free(block);
}
