#include "scf/output/sample.h"

#include "common/base/memory.h"

#include <math.h>

enum { FIRST_OF_SP = SCF_MAX_L + 1, TYPES = FIRST_OF_SP + 2, ANYWHERE = 8 };

static int type_of(const scf_basis *basis, int s)
{
    const scf_shell *shell = &basis->shells[s];
    const bool in_sp = (s + 1 < basis->n_shells && scf_share_exponents(shell, shell + 1)) ||
                       (s > 0 && scf_share_exponents(shell - 1, shell));
    return shell->l + (in_sp ? FIRST_OF_SP : 0);
}

/* The shell of a type that is nearest to an atom and not on `avoided`, or -1. Of one atom's it is
 * the last, which reaches furthest. */
static int nearest_shell(const scf_basis *basis, int type, int atom, int avoided)
{
    int nearest = -1;
    double minimum = INFINITY, separation[3];
    for (int s = 0; s < basis->n_shells; s++) {
        const scf_shell *shell = &basis->shells[s];
        const double r2 =
            scf_separation(basis->molecule->position[atom], shell->centre, separation);
        if (r2 <= minimum && shell->atom != avoided && type_of(basis, s) == type) {
            minimum = r2;
            nearest = s;
        }
    }
    return nearest;
}

static void add(scf_sample *sample, int a, int b)
{
    if (a < 0 || b < 0)
        return;
    sample->shells =
        tc_reserve(sample->shells, &sample->capacity, sample->count + 1, sizeof *sample->shells);
    sample->shells[sample->count][0] = a;
    sample->shells[sample->count++][1] = b;
}

/* Multiples of the golden ratio spread evenly. */
static int spread(size_t k, int count)
{
    return (int)(fmod((double)k * (sqrt(5) - 1) / 2, 1) * count);
}

static void add_types(scf_sample *sample, const scf_basis *basis, int x, int y, int focus,
                      bool with_neighbour)
{
    const int near = focus >= 0 ? focus : spread(sample->count, basis->molecule->n_atoms);
    const int a = nearest_shell(basis, x, near, -1);
    if (a < 0)
        return;
    const int atom = basis->shells[a].atom;
    add(sample, a, nearest_shell(basis, y, atom, -1));
    if (with_neighbour)
        add(sample, a, nearest_shell(basis, y, atom, atom));
}

scf_sample scf_choose_sample(const scf_basis *basis, bool all_pairs, int focus)
{
    scf_sample sample = {0};
    for (int x = 0; x < TYPES; x++)
        for (int y = all_pairs ? 0 : x; y <= x; y++)
            add_types(&sample, basis, x, y, focus, all_pairs);
    if (!all_pairs)
        return sample;
    bool met[SCF_ELEMENTS + 1] = {false};
    for (int s = 0; s < basis->n_shells; s++) {
        const int element = basis->molecule->element[basis->shells[s].atom];
        if (!met[element])
            add(&sample, s, s);
        met[element] = true;
    }
    for (int k = 1; k <= ANYWHERE; k++) {
        const int a = spread(k, basis->n_shells);
        add(&sample, a, (a + (k % 2 ? k : basis->n_shells / (k + 1))) % basis->n_shells);
    }
    return sample;
}
