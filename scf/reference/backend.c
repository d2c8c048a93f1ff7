/* backend.c: the two-electron matrix as a loop over unique shell quartets:
 *     G_ij = sum over k, l of D_kl ((ij|kl) - (ik|jl) / 2). */
#include "scf/reference/reference.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

#include <math.h>
#include <string.h>

typedef scf_reference_engine engine;

static int width(const engine *e, int shell)
{
    return SCF_OF_DEGREE(e->basis->shells[shell].l);
}

static size_t pair_index(const engine *e, int a, int b)
{
    return (size_t)a * e->basis->n_shells + b;
}

static void find_schwarz_bounds(void *context, tc_range rows, int thread)
{
    (void)thread;
    engine *e = context;
    const scf_shell *shells = e->basis->shells;
    for (int a = (int)rows.begin; a < (int)rows.end; a++)
        for (int b = 0; b <= a; b++) {
            scf_quartet_block v;
            scf_reference_eri(&shells[a], &shells[b], &shells[a], &shells[b], 1e-60, v);
            double largest = 0;
            for (int i = 0; i < width(e, a); i++)
                for (int j = 0; j < width(e, b); j++)
                    largest = fmax(largest, fabs(v[i][j][i][j]));
            e->schwarz[pair_index(e, a, b)] = e->schwarz[pair_index(e, b, a)] = sqrt(largest);
        }
}

static scf_row_split all_rows(int n)
{
    int *list = TC_NEW(int, n);
    scf_box *boxes = TC_NEW(scf_box, tc_rank_count());
    for (int i = 0; i < n; i++)
        list[i] = i;
    for (int rank = 0; rank < tc_rank_count(); rank++)
        boxes[rank] = (scf_box){{0, n}, {0, n}};
    return (scf_row_split){scf_host_grid(), n, .parts = {boxes, list, list, NULL}};
}

static const scf_row_split *split_of(void *context)
{
    return &((engine *)context)->split;
}

static void *create(const scf_basis *basis, const tc_run *run, scf_engine_options options)
{
    (void)run, (void)options;
    engine *e = TC_NEW(engine, 1);
    e->basis = basis;
    e->split = all_rows(basis->n_cartesian);
    e->schwarz = TC_NEW(double, (size_t)basis->n_shells * basis->n_shells);
    e->largest_density = TC_NEW(double, (size_t)basis->n_shells * basis->n_shells);
    tc_pool_for_dynamic(basis->n_shells, 1, find_schwarz_bounds, e);
    return e;
}

static void destroy(void *context)
{
    engine *e = context;
    free(e->split.parts.list);
    free(e->split.parts.boxes);
    free(e->schwarz);
    free(e->largest_density);
    free(e);
}

void scf_reference_take_density(engine *e, scf_channel channel, const double *density,
                                double screening_threshold)
{
    const scf_shell *shells = e->basis->shells;
    const size_t n = e->basis->n_cartesian;
    e->channel = channel;
    e->density = density;
    e->screening_threshold = screening_threshold;
    for (int a = 0; a < e->basis->n_shells; a++)
        for (int b = 0; b < e->basis->n_shells; b++) {
            double largest = 0;
            for (int i = 0; i < width(e, a); i++)
                for (int j = 0; j < width(e, b); j++)
                    largest = fmax(largest,
                                   fabs(density[(shells[a].first + i) * n + shells[b].first + j]));
            e->largest_density[pair_index(e, a, b)] = largest;
        }
}

/* Compute a quartet's integrals, unless they are negligible against a density of this size. */
static bool compute(const engine *e, const int s[4], double density, scf_quartet_block v)
{
    const scf_shell *shells = e->basis->shells;
    if (e->schwarz[pair_index(e, s[0], s[1])] * e->schwarz[pair_index(e, s[2], s[3])] * density <
        e->screening_threshold)
        return false;
    scf_reference_eri(&shells[s[0]], &shells[s[1]], &shells[s[2]], &shells[s[3]],
                      e->screening_threshold / density, v);
    return true;
}

/* Add a quartet's share to a matrix whose sum with its transpose is G. */
static void add_quartet(const engine *e, const int s[4], double *half_g)
{
    double density = 0;
    for (int x = 0; x < 4; x++)
        for (int y = 0; y < x; y++)
            density = fmax(density, 2 * e->largest_density[pair_index(e, s[x], s[y])]);
    scf_quartet_block v;
    if (!compute(e, s, density, v))
        return;

    /* The quartet stands for its eight images, some of which may be itself. */
    const double weight = (s[0] == s[1] ? 0.5 : 1) * (s[2] == s[3] ? 0.5 : 1) *
                          (s[0] == s[2] && s[1] == s[3] ? 0.5 : 1);
    const scf_shell *shells = e->basis->shells;
    const size_t n = e->basis->n_cartesian;
    const double *d = e->density, coulomb = e->channel == SCF_CHARGE ? 2 : 0;
    for (int a = 0; a < width(e, s[0]); a++)
        for (int b = 0; b < width(e, s[1]); b++)
            for (int c = 0; c < width(e, s[2]); c++)
                for (int f = 0; f < width(e, s[3]); f++) {
                    const size_t i = shells[s[0]].first + a, j = shells[s[1]].first + b;
                    const size_t k = shells[s[2]].first + c, l = shells[s[3]].first + f;
                    const double integral = weight * v[a][b][c][f];
                    half_g[i * n + j] += coulomb * integral * d[k * n + l];
                    half_g[k * n + l] += coulomb * integral * d[i * n + j];
                    half_g[i * n + k] -= integral * d[j * n + l] / 2;
                    half_g[i * n + l] -= integral * d[j * n + k] / 2;
                    half_g[j * n + k] -= integral * d[i * n + l] / 2;
                    half_g[j * n + l] -= integral * d[i * n + k] / 2;
                }
}

/* Pairs of shells go to the ranks in turn. */
static void add_bras(void *context, tc_range pairs, int thread)
{
    const engine *e = context;
    const size_t n = e->basis->n_cartesian;
    for (size_t pair = pairs.begin; pair < pairs.end; pair++) {
        const int a = (int)(pair / e->basis->n_shells), b = (int)(pair % e->basis->n_shells);
        if (b > a || (a + b) % tc_rank_count() != tc_rank())
            continue;
        for (int c = 0; c <= a; c++)
            for (int d = 0; d <= (c == a ? b : c); d++)
                add_quartet(e, (int[]){a, b, c, d}, e->sums + thread * n * n);
    }
}

double *scf_reference_sum(engine *e, tc_pool_loop *loop, size_t size)
{
    e->sums = TC_NEW(double, size *tc_pool_size());
    tc_pool_for_dynamic((size_t)e->basis->n_shells * e->basis->n_shells, 8, loop, e);
    for (size_t i = size; i < size * tc_pool_size(); i++)
        e->sums[i % size] += e->sums[i];
    return e->sums;
}

static double symmetrised(const void *context, size_t row, size_t column)
{
    const engine *e = context;
    const size_t n = e->basis->n_cartesian;
    return e->sums[row * n + column] + e->sums[column * n + row];
}

scf_matrix *scf_reference_matrix(engine *e)
{
    const int n = e->basis->n_cartesian;
    tc_allreduce_sum(scf_reference_sum(e, add_bras, (size_t)n * n), (size_t)n * n);
    scf_matrix *g = scf_tabulate(scf_host_grid(), n, n, symmetrised, e);
    free(e->sums);
    return g;
}

static scf_work two_electron(void *context, scf_channel channel, scf_local_rows density,
                             scf_accuracy accuracy, scf_local_rows terms)
{
    engine *e = context;
    const size_t size = scf_local_size(&e->split);
    scf_reference_take_density(e, channel, density.data, accuracy.screening_threshold);
    scf_reference_sum(e, add_bras, size);
    for (size_t i = 0; i < size; i++)
        terms.data[i] += e->sums[i];
    free(e->sums);
    return (scf_work){0}; /* this path is not for timing */
}

/* g[a][b] += factor D_cd (ab|cd), or with (ac|bd) for exchange. A Coulomb term stands for d, c too.
 */
static void add_to_block(const engine *e, int c, int d, bool exchange, double *g)
{
    const int s[4] = {e->a, exchange ? c : e->b, exchange ? e->b : c, d};
    scf_quartet_block v;
    if (!compute(e, s, e->largest_density[pair_index(e, c, d)], v))
        return;
    const size_t n = e->basis->n_cartesian;
    const double factor = exchange ? -0.5 : 1 + (c != d);
    const double *density = e->density + e->basis->shells[c].first * n + e->basis->shells[d].first;
    for (int i = 0; i < width(e, e->a); i++)
        for (int j = 0; j < width(e, e->b); j++)
            for (int k = 0; k < width(e, c); k++)
                for (int l = 0; l < width(e, d); l++)
                    g[i * SCF_MAX_WIDTH + j] +=
                        density[k * n + l] * factor * (exchange ? v[i][k][j][l] : v[i][j][k][l]);
}

static void add_block_terms(void *context, tc_range pairs, int thread)
{
    const engine *e = context;
    double *g = e->sums + thread * (sizeof(scf_block) / sizeof(double));
    for (size_t pair = pairs.begin; pair < pairs.end; pair++) {
        const int c = (int)(pair / e->basis->n_shells), d = (int)(pair % e->basis->n_shells);
        if (e->channel == SCF_CHARGE && d <= c)
            add_to_block(e, c, d, false, g);
        add_to_block(e, c, d, true, g);
    }
}

void scf_reference_block(engine *e, int a, int b, scf_block g)
{
    e->a = a;
    e->b = b;
    double *sums = scf_reference_sum(e, add_block_terms, sizeof(scf_block) / sizeof(double));
    memcpy(g, sums, sizeof(scf_block));
    free(sums);
}

const scf_backend scf_reference_backend = {.algebra = &scf_host_algebra,
                                           .one_electron = scf_reference_one_electron,
                                           .create = create,
                                           .destroy = destroy,
                                           .split = split_of,
                                           .two_electron = two_electron,
                                           .gradient = scf_reference_gradient};
