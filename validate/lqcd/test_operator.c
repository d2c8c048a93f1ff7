/* Identities of the staggered operator, on every back end. */
#include "common/memory.h"
#include "lqcd/workspace.h"
#include "validate/lqcd/fields.h"
#include "validate/testing.h"

static const tc_backend backends[] = {TC_BACKEND_REFERENCE, TC_BACKEND_CPU, TC_BACKEND_CUDA};
static const int small[LQ_DIMS] = {4, 2, 4, 6};

/* Case i of 2 * TC_COUNT(backends). */
static lq_backend *create_case(size_t i, const lq_gauge *gauge, double u0, double naik_epsilon)
{
    const lq_action action = i % 2 ? lq_hisq(naik_epsilon) : lq_asqtad(u0);
    return lq_backend_create(backends[i / 2], TC_PRECISION_MIXED, gauge, &action);
}

static lq_matrix *dirac_of_case(size_t i, const lq_gauge *gauge, const lq_matrix in[])
{
    lq_backend *backend = create_case(i, gauge, 0.87, -0.2);
    lq_matrix *out = apply_dirac(backend, in, LQ_DOUBLE);
    backend->ops->destroy(backend);
    return out;
}

enum { DOUBLE, SINGLE, COMPRESSED, N_LEVELS };

static lq_matrix *dirac_at_level(lq_backend *backend, const lq_matrix in[], int level)
{
    backend->compressing = level == COMPRESSED;
    return apply_dirac(backend, in, level == DOUBLE ? LQ_DOUBLE : LQ_SINGLE);
}

TEST(is_anti_hermitian)
{
    lq_gauge *gauge = random_gauge(small, 1);
    const lq_lattice *lattice = &gauge->lattice;
    lq_matrix *v = random_field(lattice, 1), *w = random_field(lattice, 2);
    for (size_t i = 0; i < 2 * TC_COUNT(backends); i++) {
        lq_backend *backend = create_case(i, gauge, 0.87, -0.2);
        for (int level = 0; level < (backend->mixed ? N_LEVELS : 1); level++) {
            lq_matrix *dv = dirac_at_level(backend, v, level),
                      *dw = dirac_at_level(backend, w, level);
            const double complex forth = inner_product(lattice, w, dv);
            assert_true(cabs(forth) > 1);
            assert_close(cabs(forth + inner_product(lattice, dw, v)), 0,
                         level == DOUBLE ? 1e-11 : 1e-4);
            free(dv);
            free(dw);
        }
        backend->ops->destroy(backend);
    }
    free(v);
    free(w);
    lq_gauge_destroy(gauge);
}

static lq_matrix rotation_at(const lq_lattice *lattice, lq_point point)
{
    return lq_reunitarised(random_matrix(lattice, point, 3));
}

static void rotate_quarks(const lq_lattice *lattice, lq_matrix field[])
{
    for (size_t site = 0; site < lattice->n_sites; site++)
        field[site] = lq_product(rotation_at(lattice, lq_point_of(lattice, site)), field[site]);
}

static void rotate_links(lq_gauge *gauge)
{
    const lq_lattice *lattice = &gauge->lattice;
    for (size_t site = 0; site < lattice->n_sites; site++)
        for (int mu = 0; mu < LQ_DIMS; mu++) {
            lq_point point = lq_point_of(lattice, site);
            lq_matrix *link = lq_link(gauge, site, mu);
            *link = lq_product(rotation_at(lattice, point), *link);
            point.x[mu]++;
            *link = lq_product(*link, lq_adjoint(rotation_at(lattice, point)));
        }
    lq_gauge_fill_rim(gauge);
}

TEST(is_gauge_covariant)
{
    lq_gauge *gauge = random_gauge(small, 0.5), *rotated = random_gauge(small, 0.5);
    const lq_lattice *lattice = &gauge->lattice;
    lq_matrix *v = random_field(lattice, 1), *rotated_v = random_field(lattice, 1);
    rotate_links(rotated);
    rotate_quarks(lattice, rotated_v);
    assert_close(lq_gauge_measure(rotated).plaquette, lq_gauge_measure(gauge).plaquette, 1e-14);
    for (size_t i = 0; i < 2 * TC_COUNT(backends); i++) {
        lq_matrix *want = dirac_of_case(i, gauge, v), *got = dirac_of_case(i, rotated, rotated_v);
        rotate_quarks(lattice, want);
        assert_close(relative_distance(lattice, got, want), 0, 1e-13);
        free(want);
        free(got);
    }
    free(v);
    free(rotated_v);
    lq_gauge_destroy(gauge);
    lq_gauge_destroy(rotated);
}

/* With unit links, F = 9/8 + eps/8 and L = -(1 + eps)/24, and a plane wave that is antiperiodic in
 * time has -D^2 = 4 sum_mu (F sin p_mu + L sin 3p_mu)^2. */
TEST(has_the_free_spectrum)
{
    lq_gauge *gauge = lq_gauge_create((int[]){6, 2, 4, 8}, NULL);
    const lq_lattice *lattice = &gauge->lattice;
    const double p[LQ_DIMS] = {2 * M_PI / 6, M_PI, 2 * M_PI / 4, 3 * M_PI / 8};
    lq_matrix *wave = TC_NEW(lq_matrix, lattice->n_sites);
    for (size_t site = 0; site < lattice->n_sites; site++) {
        double phase = 0;
        for (int mu = 0; mu < LQ_DIMS; mu++)
            phase += p[mu] * (lattice->origin[mu] + lq_point_of(lattice, site).x[mu]);
        for (int i = 0; i < 9; i++)
            wave[site].e[i / 3][i % 3] = (i + 1) * cexp(I * phase);
    }
    for (size_t i = 0; i < 2 * TC_COUNT(backends); i++) {
        const double eps = i % 2 ? -0.3 : 0;
        double eigenvalue = 0;
        for (int mu = 0; mu < LQ_DIMS; mu++)
            eigenvalue -= 4 * pow((9 + eps) / 8 * sin(p[mu]) - (1 + eps) / 24 * sin(3 * p[mu]), 2);
        lq_backend *backend = create_case(i, gauge, 1, eps);
        lq_matrix *once = apply_dirac(backend, wave, LQ_DOUBLE);
        lq_matrix *twice = apply_dirac(backend, once, LQ_DOUBLE);
        for (size_t site = 0; site < lattice->n_sites; site++)
            lq_add(&twice[site], 1 / eigenvalue - 1, twice[site]);
        assert_close(relative_distance(lattice, twice, wave), 0, 1e-13);
        free(once);
        free(twice);
        backend->ops->destroy(backend);
    }
    free(wave);
    lq_gauge_destroy(gauge);
}

/* Extents of 2, 4 and 6, volumes that fill no SIMD vector, and boxes with an interior. */
TEST(tuned_paths_match_the_reference)
{
    static const int extents[][LQ_DIMS] = {
        {2, 2, 2, 2}, {6, 2, 6, 2}, {2, 4, 2, 24}, {10, 4, 2, 2}};
    static const double tolerances[N_LEVELS] = {1e-13, 3e-7, 3e-6};
    const lq_action action = lq_hisq(-0.2);
    for (size_t e = 0; e < TC_COUNT(extents); e++) {
        lq_gauge *gauge = random_gauge(extents[e], 0.7);
        lq_matrix *v = random_field(&gauge->lattice, 1), *want = dirac_of_case(1, gauge, v);
        for (size_t i = 1; i < TC_COUNT(backends); i++) {
            lq_backend *backend =
                lq_backend_create(backends[i], TC_PRECISION_MIXED, gauge, &action);
            for (int level = 0; level < N_LEVELS; level++) {
                lq_matrix *got = dirac_at_level(backend, v, level);
                assert_close(relative_distance(&gauge->lattice, got, want), 0, tolerances[level]);
                free(got);
            }
            backend->ops->destroy(backend);
        }
        free(v);
        free(want);
        lq_gauge_destroy(gauge);
    }
}

/* V = A diag(1, 0.3, s) B has the polar factor A B, however small s is. For s = 0 and for V = 0
 * the factor is not unique, but must still be unitary. */
static void check_projection(const lq_kernels *kernels, double size, double smallest)
{
    const lq_lattice lattice = lq_lattice_split(small, NULL);
    lq_matrix *v = TC_NEW(lq_matrix, lattice.n_sites), *want = TC_NEW(lq_matrix, lattice.n_sites);
    for (size_t site = 0; site < lattice.n_sites; site++) {
        const lq_point point = lq_point_of(&lattice, site);
        const lq_matrix a = rotation_at(&lattice, point);
        const lq_matrix b = lq_reunitarised(random_matrix(&lattice, point, 4));
        const lq_matrix values = {{{size, 0, 0}, {0, 0.3 * size, 0}, {0, 0, smallest * I}}};
        const lq_matrix phases = {{{1, 0, 0}, {0, 1, 0}, {0, 0, I}}};
        v[site] = lq_product(lq_product(a, values), b);
        want[site] = lq_product(lq_product(a, phases), b);
    }
    lq_workspace space = lq_workspace_open(kernels, &lattice);
    void *field = lq_workspace_allocate(&space, LQ_MATRIX_REALS, LQ_DOUBLE);
    for (int parity = 0; parity < 2; parity++) {
        lq_workspace_put(&space, field, parity, v, NULL);
        kernels->project(&space.queue, field, space.layout.n_slots);
        lq_workspace_get(&space, field, parity, v);
    }
    if (smallest > 0)
        assert_close(relative_distance(&lattice, v, want), 0, 1e-15 / smallest);
    for (size_t site = 0; site < lattice.n_sites; site++) {
        lq_matrix excess = lq_product(lq_adjoint(v[site]), v[site]);
        lq_add(&excess, -1, lq_identity());
        assert_close(sqrt(lq_norm2(&excess)), 0, 1e-14);
    }
    kernels->release(field);
    lq_workspace_close(&space);
    free(v);
    free(want);
}

TEST(projects_nearly_singular_links)
{
    static const double cases[][2] = {{1, 0.1}, {1, 1e-5}, {1, 1e-10}, {1, 0}, {0, 0}};
    for (size_t i = 0; i < TC_COUNT(cases); i++) {
        check_projection(&lq_cpu_kernels, cases[i][0], cases[i][1]);
        check_projection(&lq_cuda_kernels, cases[i][0], cases[i][1]);
    }
}

TEST_MAIN(cmocka_unit_test(is_anti_hermitian), cmocka_unit_test(is_gauge_covariant),
          cmocka_unit_test(has_the_free_spectrum),
          cmocka_unit_test(tuned_paths_match_the_reference),
          cmocka_unit_test(projects_nearly_singular_links))
