/* With y the solution of (4m^2 - D^2) y = b, which does not mix the parities, x = (2m - D) y. It
 * has the same residual as y. */
#include "lqcd/solvers/multimass.h"

#include "common/base/memory.h"
#include "lqcd/backend/blas.h"
#include "lqcd/solvers/block_cg.h"
#include "lqcd/solvers/multishift_cg.h"

/* The distinct masses, lightest first. */
typedef struct {
    int count;
    int *first_mass; /* the system's place among the given masses; y is kept in that one's x */
    lq_system *systems;
    bool has_source[2];                   /* otherwise y is zero on that parity */
    double (*r2)[LQ_N_RHS], b2[LQ_N_RHS]; /* over both parities */
} shifts;

static shifts list_shifts(int n_masses, const double masses[])
{
    shifts s = {.first_mass = TC_NEW(int, n_masses),
                .systems = TC_NEW(lq_system, n_masses),
                .r2 = tc_allocate((size_t)n_masses, sizeof *s.r2)};
    for (double last = 0;; s.count++) {
        int next = -1;
        for (int i = 0; i < n_masses; i++)
            if (masses[i] > last && (next < 0 || masses[i] < masses[next]))
                next = i;
        if (next < 0)
            return s;
        last = masses[next];
        s.first_mass[s.count] = next;
        s.systems[s.count].sigma = 4 * last * last;
    }
}

static void free_shifts(const shifts *s)
{
    free(s->first_mass);
    free(s->systems);
    free(s->r2);
}

/* Low precision can stall on a very light mass, so double has the last word. */
static void polish(lq_cg *cg, lq_system *system, bool residual_known)
{
    if (!residual_known)
        lq_cg_run(cg, system, 1, lq_is_mixed(cg->backend));
    if (lq_is_mixed(cg->backend) && system->residual > cg->tolerance)
        lq_cg_run(cg, system, 1, false);
}

static bool is_zero(lq_backend *backend, lq_field field, double norm2[LQ_N_RHS])
{
    lq_global_norms(backend, field, norm2);
    return norm2[0] + norm2[1] + norm2[2] == 0;
}

/* One multi-mass pass, then single-mass passes for those that it left short of the tolerance. The
 * former can only start from zero, so an interrupted one is not taken up again. */
static void solve_parity(const lq_equation *equation, shifts *s, lq_field b, const lq_field y[])
{
    lq_backend *backend = equation->backend;
    double b2[LQ_N_RHS], y2[LQ_N_RHS];
    s->has_source[b.parity] = !is_zero(backend, b, b2);
    if (!s->has_source[b.parity])
        return;
    for (int i = 0; i < s->count; i++)
        s->systems[i].x = lq_parity_of(backend, y[s->first_mass[i]], b.parity);
    lq_cg cg = lq_cg_open(equation, b, b2, s->count);
    const bool fresh = !equation->save_hook.resumed || is_zero(backend, s->systems[0].x, y2);
    lq_cg_run(&cg, s->systems, fresh ? s->count : 1, lq_is_mixed(backend));
    const long shared_iterations = backend->counts.iterations;
    for (int i = 0; i < s->count; i++) {
        polish(&cg, &s->systems[i], i == 0);
        for (int c = 0; c < LQ_N_RHS; c++)
            s->r2[i][c] += s->systems[i].residual2[c];
    }
    backend->counts.polishing += backend->counts.iterations - shared_iterations;
    for (int c = 0; c < LQ_N_RHS; c++)
        s->b2[c] += b2[c];
    lq_cg_close(&cg);
}

/* x = (2m - D) y */
static void multiply(lq_backend *backend, const shifts *s, lq_field x, double mass, lq_field y)
{
    for (int parity = 0; parity < 2; parity++) {
        const lq_field out = lq_parity_of(backend, x, parity);
        const lq_term own = lq_times(2 * mass, lq_parity_of(backend, y, parity));
        if (s->has_source[!parity])
            lq_dslash_axpby(backend, out, lq_times(-1, lq_parity_of(backend, y, !parity)), own,
                            lq_nothing);
        else
            backend->ops->axpby(backend, out, own, lq_nothing);
    }
}

void lq_multimass_solve(const lq_equation *equation, int n_masses, const double masses[],
                        lq_field b, const lq_field x[], double residuals[])
{
    lq_backend *backend = equation->backend;
    shifts s = list_shifts(n_masses, masses);
    for (int parity = 0; parity < 2; parity++)
        solve_parity(equation, &s, lq_parity_of(backend, b, parity), x);

    const lq_field y = lq_new_field(backend, LQ_BOTH, LQ_DOUBLE);
    for (int k = 0; k < s.count; k++) {
        const double mass = masses[s.first_mass[k]];
        lq_copy(backend, y, x[s.first_mass[k]]);
        for (int i = 0; i < n_masses; i++)
            if (masses[i] == mass) {
                multiply(backend, &s, x[i], mass, y);
                residuals[i] = lq_relative_residual(s.r2[k], s.b2);
            }
    }
    lq_free_field(backend, y);
    free_shifts(&s);
}

/* Shifted systems can only start from zero, so after a restart each mass has a pass of its own. */
static void share_parity(const lq_equation *equation, const shifts *s, int parity, int n_sources,
                         int fewest, const lq_field b[], const lq_field *const y[])
{
    lq_backend *backend = equation->backend;
    lq_multi_field sources = {.parity = parity};
    lq_block_system *systems = TC_NEW(lq_block_system, s->count);
    bool fresh = true;
    for (int i = 0; i < n_sources; i++) {
        double norm2[LQ_N_RHS];
        if (is_zero(backend, lq_parity_of(backend, b[i], parity), norm2))
            continue;
        const int f = sources.n_fields++;
        sources.data[f] = lq_parity_of(backend, b[i], parity).data;
        for (int k = 0; k < s->count; k++) {
            systems[k].sigma = s->systems[k].sigma;
            systems[k].goal = lq_cg_goal(equation->tolerance, systems[k].sigma);
            systems[k].x.n_fields = f + 1;
            systems[k].x.parity = parity;
            systems[k].x.data[f] = lq_parity_of(backend, y[i][s->first_mass[k]], parity).data;
        }
        fresh &=
            !equation->save_hook.resumed || is_zero(backend, lq_field_in(&systems->x, f), norm2);
    }
    for (int k = 0; k < (fresh ? 1 : s->count) && sources.n_fields >= fewest; k++)
        lq_block_cg(equation, &sources, systems + k, fresh ? s->count : 1);
    free(systems);
}

void lq_multimass_share(const lq_equation *equation, int n_masses, const double masses[],
                        int n_sources, bool also_alone, const lq_field b[],
                        const lq_field *const y[])
{
    const shifts s = list_shifts(n_masses, masses);
    for (int parity = 0; parity < 2; parity++)
        share_parity(equation, &s, parity, n_sources, also_alone ? 1 : 2, b, y);
    free_shifts(&s);
}
