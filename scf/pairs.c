#include "scf/pairs.h"

#include "common/memory.h"
#include "common/pool.h"
#include "scf/hermite.h"
#include "scf/kinds.h"

#include <math.h>
#include <string.h>

typedef struct {
    uint32_t group[2];
    int type, contraction, n_primitives; /* before and after screening */
    float bound;
} candidate;

typedef struct {
    double field[SCF_FIELD_TERMS + SCF_MAX_TERMS];
} primitive_pair;

typedef struct {
    candidate *found;
    size_t n_found, capacity;
    primitive_pair *primitives, **sorted;
    double steepest; /* the largest (2 p)^order */
} thread_work;

typedef struct {
    scf_pairs *pairs;
    double cutoff, farthest; /* of a primitive pair's bound, and of the exponent of its decay */
    int type_of[SCF_KINDS][SCF_KINDS];
    scf_term terms[SCF_PAIR_TYPES][SCF_MAX_TERMS];
    double norm[SCF_PAIR_TYPES][SCF_MAX_TERMS]; /* of a term's Hermite Gaussian, at p = 1 */
    thread_work *threads;
    const candidate **of_slot;
} builder;

static bool share_exponents(const scf_shell *s, const scf_shell *p)
{
    return s->l == 0 && p->l == 1 && s->atom == p->atom && s->n_primitives == p->n_primitives &&
           memcmp(s->exponents, p->exponents, s->n_primitives * sizeof(double)) == 0;
}

static void group_shells(scf_pairs *pairs, const scf_basis *basis)
{
    static const scf_kind kind_of_degree[SCF_MAX_L + 1] = {SCF_S, SCF_P, SCF_D};
    pairs->groups = TC_NEW(scf_group, basis->n_shells);
    for (int s = 0; s < basis->n_shells; s++) {
        const scf_shell *shell = &basis->shells[s];
        scf_group *group = &pairs->groups[pairs->n_groups++];
        *group = (scf_group){.kind = kind_of_degree[shell->l], .first = shell->first};
        group->of_degree[shell->l] = shell;
        if (s + 1 < basis->n_shells && share_exponents(shell, shell + 1)) {
            group->kind = SCF_SP;
            group->of_degree[1] = &basis->shells[++s];
        }
        group->width = scf_shape_of_kind(group->kind).width;
    }
}

static const scf_shell *leading_shell(const scf_group *group)
{
    return group->of_degree[scf_shape_of_kind(group->kind).l];
}

static void describe_types(builder *build)
{
    for (int type = 0; type < SCF_PAIR_TYPES; type++) {
        const scf_pair_shape shape = scf_shape_of(type);
        build->type_of[shape.kind_a][shape.kind_b] = type;
        scf_list_terms(shape.kind_a, shape.kind_b, build->terms[type]);
        for (int i = 0; i < shape.n_terms; i++) {
            const scf_monomial h = build->terms[type][i].hermite;
            double self_repulsion = sqrt(0.5) / (2 * scf_degree(h) + 1);
            for (int axis = 0; axis < 3; axis++)
                self_repulsion *= scf_odd_factorial(h.power[axis]);
            build->norm[type][i] = sqrt(self_repulsion);
        }
    }
}

/* The root of a function pair's self-repulsion is a norm, so it is at most the sum over its terms.
 */
static double schwarz_bound(const builder *build, int type, double exponent, const double e[])
{
    const scf_pair_shape shape = scf_shape_of(type);
    const scf_term *terms = build->terms[type];
    const double root = sqrt(exponent);
    double scale[2 * SCF_MAX_L + 1] = {sqrt(root)}, largest = 0, sum = 0;
    for (int n = 1; n <= shape.order; n++)
        scale[n] = scale[n - 1] * root;
    for (int i = 0; i < shape.n_terms; i++) {
        const int degree = scf_degree(terms[i].hermite); /* 0 opens the next function pair */
        sum = (degree ? sum : 0) + fabs(e[i]) * build->norm[type][i] * scale[degree];
        largest = TC_MAX(largest, sum);
    }
    return largest;
}

/* Primitives i and j of the pair; the centre is measured from the first atom. */
static void expand_primitives(const builder *build, const candidate *pair, int i, int j,
                              const double separation[3], double field[])
{
    const scf_group *a = &build->pairs->groups[pair->group[0]];
    const scf_group *b = &build->pairs->groups[pair->group[1]];
    const scf_shell *first = leading_shell(a), *second = leading_shell(b);
    scf_product product;
    scf_expand_product(first->exponents[i], second->exponents[j], separation, first->l, second->l,
                       &product);
    const double p = product.exponent;
    const double factor = sqrt(2 * M_PI * M_PI * sqrt(M_PI) / (p * p * p)) * product.decay;
    const int n_terms = scf_shape_of(pair->type).n_terms;
    for (int t = 0; t < n_terms; t++) {
        const scf_term *term = &build->terms[pair->type][t];
        field[SCF_FIELD_TERMS + t] =
            factor * a->of_degree[scf_degree(term->of_a)]->coefficients[i] *
            b->of_degree[scf_degree(term->of_b)]->coefficients[j] *
            scf_product_term(&product, term->of_a, term->of_b, term->hermite);
    }
    memcpy(field, product.from_a, sizeof product.from_a);
    field[SCF_FIELD_INVERSE_EXPONENT] = 1 / p;
}

/* Fill work->primitives with the pair's significant primitive pairs; returns their number.
 * Within one shell, primitives i, j and j, i are the same Gaussian and become one. */
static int list_primitives(const builder *build, const candidate *pair, thread_work *work)
{
    const scf_shell *a = leading_shell(&build->pairs->groups[pair->group[0]]);
    const scf_shell *b = leading_shell(&build->pairs->groups[pair->group[1]]);
    const int n_terms = scf_shape_of(pair->type).n_terms;
    double separation[3];
    const double r2 = scf_separation(a->centre, b->centre, separation);
    int count = 0;
    for (int i = 0; i < a->n_primitives; i++)
        for (int j = 0; j < (a == b ? i + 1 : b->n_primitives); j++) {
            const double p = a->exponents[i] + b->exponents[j];
            if (a->exponents[i] * b->exponents[j] * r2 > build->farthest * p)
                continue;
            double *field = work->primitives[count].field;
            expand_primitives(build, pair, i, j, separation, field);
            if (a == b && i != j) {
                primitive_pair mirror;
                expand_primitives(build, pair, j, i, separation, mirror.field);
                for (int t = SCF_FIELD_TERMS; t < SCF_FIELD_TERMS + n_terms; t++)
                    field[t] += mirror.field[t];
            }
            field[SCF_FIELD_BOUND] = schwarz_bound(build, pair->type, p, field + SCF_FIELD_TERMS);
            count += field[SCF_FIELD_BOUND] >= build->cutoff;
        }
    return count;
}

static void consider_pair(builder *build, uint32_t a, uint32_t b, thread_work *work)
{
    const scf_group *groups = build->pairs->groups;
    const bool swap = groups[a].kind < groups[b].kind;
    candidate pair = {.group = {swap ? b : a, swap ? a : b}};
    pair.type = build->type_of[groups[pair.group[0]].kind][groups[pair.group[1]].kind];
    pair.contraction =
        leading_shell(&groups[a])->n_primitives * leading_shell(&groups[b])->n_primitives;
    pair.n_primitives = list_primitives(build, &pair, work);
    if (pair.n_primitives == 0)
        return;
    double bound = 0, narrowest = INFINITY;
    for (int k = 0; k < pair.n_primitives; k++) {
        bound += work->primitives[k].field[SCF_FIELD_BOUND];
        narrowest = fmin(narrowest, work->primitives[k].field[SCF_FIELD_INVERSE_EXPONENT]);
    }
    pair.bound = (float)bound;
    work->steepest = fmax(work->steepest, pow(2 / narrowest, scf_shape_of(pair.type).order));
    work->found = tc_reserve(work->found, &work->capacity, work->n_found + 1, sizeof pair);
    work->found[work->n_found++] = pair;
}

static void find_pairs(void *context, tc_range groups, int thread)
{
    builder *build = context;
    for (size_t a = groups.begin; a < groups.end; a++)
        for (size_t b = 0; b <= a; b++)
            consider_pair(build, (uint32_t)a, (uint32_t)b, &build->threads[thread]);
}

/* A total order, so that every rank gets the same list whatever its threads did. */
static int by_likeness(const void *left, const void *right)
{
    const candidate *x = left, *y = right;
    if (x->type != y->type)
        return x->type - y->type;
    if (x->contraction != y->contraction)
        return y->contraction - x->contraction;
    if (x->bound != y->bound)
        return x->bound < y->bound ? 1 : -1;
    const int side = x->group[0] == y->group[0];
    return (int)x->group[side] - (int)y->group[side];
}

/* Join the threads' finds in the list of thread 0, and sort it. */
static void sort_candidates(builder *build)
{
    thread_work *all = &build->threads[0];
    for (int t = 1; t < tc_pool_size(); t++) {
        const thread_work *work = &build->threads[t];
        all->found = tc_reserve(all->found, &all->capacity, all->n_found + work->n_found + 1,
                                sizeof(candidate));
        for (size_t i = 0; i < work->n_found; i++)
            all->found[all->n_found++] = work->found[i];
        all->steepest = fmax(all->steepest, work->steepest);
    }
    qsort(all->found, all->n_found, sizeof(candidate), by_likeness);
}

static void form_batches(builder *build)
{
    scf_pairs *pairs = build->pairs;
    const candidate *next = build->threads[0].found, *end = next + build->threads[0].n_found;
    const size_t width = pairs->width, most_batches = (end - next) / width + SCF_PAIR_TYPES;
    pairs->batches = TC_NEW(scf_batch, most_batches);
    build->of_slot = TC_NEW(const candidate *, most_batches *width);
    for (int type = 0; type < SCF_PAIR_TYPES; type++) {
        const scf_pair_shape shape = scf_shape_of(type);
        for (; next < end && next->type == type; pairs->n_batches++) {
            scf_batch *batch = &pairs->batches[pairs->n_batches];
            *batch = (scf_batch){type, 0, 0, pairs->n_values, pairs->n_elements};
            for (size_t i = 0; i < width && next < end && next->type == type; i++, next++) {
                build->of_slot[pairs->n_batches * width + i] = next;
                batch->n_primitives = TC_MAX(batch->n_primitives, next->n_primitives);
                batch->bound = fmaxf(batch->bound, next->bound);
            }
            pairs->n_values += width * batch->n_primitives * (SCF_FIELD_TERMS + shape.n_terms);
            pairs->n_elements += width * shape.n_a * shape.n_b;
        }
        pairs->first_batch[type + 1] = pairs->n_batches;
    }
}

static int by_falling_bound(const void *left, const void *right)
{
    const double x = (*(primitive_pair *const *)left)->field[SCF_FIELD_BOUND];
    const double y = (*(primitive_pair *const *)right)->field[SCF_FIELD_BOUND];
    return (x < y) - (x > y);
}

static void fill_slot(const builder *build, size_t slot, double values[], thread_work *work)
{
    const scf_pairs *pairs = build->pairs;
    const candidate *pair = build->of_slot[slot];
    const int count = list_primitives(build, pair, work);
    for (int k = 0; k < count; k++)
        work->sorted[k] = &work->primitives[k];
    qsort(work->sorted, count, sizeof(primitive_pair *), by_falling_bound);
    for (int k = count - 1; k > 0; k--)
        work->sorted[k - 1]->field[SCF_FIELD_BOUND] += work->sorted[k]->field[SCF_FIELD_BOUND];

    const double *atom = leading_shell(&pairs->groups[pair->group[0]])->centre;
    for (int axis = 0; axis < 3; axis++) {
        pairs->slots.origin[axis][slot] = (float)(atom[axis] + work->sorted[0]->field[axis]);
        for (int k = 0; k < count; k++)
            work->primitives[k].field[axis] += atom[axis] - pairs->slots.origin[axis][slot];
    }
    pairs->slots.bound[slot] = pair->bound;
    pairs->slots.n_primitives[slot] = count;

    const int n_fields = SCF_FIELD_TERMS + scf_shape_of(pair->type).n_terms;
    const double symmetry = pair->group[0] == pair->group[1] ? 0.5 : 1;
    for (int k = 0; k < count; k++)
        for (int f = 0; f < n_fields; f++)
            values[((size_t)k * n_fields + f) * pairs->width] =
                work->sorted[k]->field[f] * (f >= SCF_FIELD_TERMS ? symmetry : 1);
}

static void fill_batches(void *context, tc_range batches, int thread)
{
    const builder *build = context;
    const scf_pairs *pairs = build->pairs;
    const size_t width = pairs->width;
    for (size_t slot = batches.begin * width; slot < batches.end * width; slot++) {
        const candidate *pair = build->of_slot[slot];
        if (pair)
            fill_slot(build, slot,
                      pairs->values_f64 + pairs->batches[slot / width].primitives + slot % width,
                      &build->threads[thread]);
        else
            pair = build->of_slot[slot - slot % width];
        for (int side = 0; side < 2; side++) {
            pairs->slots.group[side][slot] = pair->group[side];
            pairs->slots.first[side][slot] = pairs->groups[pair->group[side]].first;
        }
    }
}

static void allocate_slots(scf_pairs *pairs)
{
    const size_t n_slots = pairs->n_batches * pairs->width;
    for (int side = 0; side < 2; side++) {
        pairs->slots.group[side] = TC_NEW(uint32_t, n_slots);
        pairs->slots.first[side] = TC_NEW(uint32_t, n_slots);
    }
    for (int axis = 0; axis < 3; axis++)
        pairs->slots.origin[axis] = TC_NEW(float, n_slots);
    pairs->slots.bound = TC_NEW(float, n_slots);
    pairs->slots.n_primitives = TC_NEW(int, n_slots);
    pairs->values_f64 = TC_NEW(double, pairs->n_values);
}

scf_pairs *scf_pairs_create(const scf_basis *basis, int width, double screening, bool with_floats)
{
    scf_pairs *pairs = TC_NEW(scf_pairs, 1);
    *pairs = (scf_pairs){.width = width, .n_functions = basis->n_cartesian};
    group_shells(pairs, basis);
    for (int s = 0; s < basis->n_shells; s++) {
        const int count = basis->shells[s].n_primitives;
        pairs->most_primitives = TC_MAX(pairs->most_primitives, count * count);
    }

    /* The margins allow for the other pair's bound and the density, and for powers of the distance.
     */
    builder *build = TC_NEW(builder, 1);
    build->pairs = pairs;
    build->cutoff = fmax(screening / 100, 1e-25);
    build->farthest = 8 - log(build->cutoff);
    describe_types(build);
    build->threads = TC_NEW(thread_work, tc_pool_size());
    for (int t = 0; t < tc_pool_size(); t++) {
        build->threads[t].primitives = TC_NEW(primitive_pair, pairs->most_primitives);
        build->threads[t].sorted = TC_NEW(primitive_pair *, pairs->most_primitives);
    }

    tc_pool_for_dynamic(pairs->n_groups, 1, find_pairs, build);
    sort_candidates(build);
    form_batches(build);
    allocate_slots(pairs);
    tc_pool_for_dynamic(pairs->n_batches, 4, fill_batches, build);

    /* The recurrence passes through (2 alpha)^order, at most the product of two such factors. */
    if (with_floats && build->threads[0].steepest < 1e16) {
        pairs->values_f32 = TC_NEW(float, pairs->n_values);
        for (size_t i = 0; i < pairs->n_values; i++)
            pairs->values_f32[i] = (float)pairs->values_f64[i];
    }

    for (int t = 0; t < tc_pool_size(); t++) {
        free(build->threads[t].found);
        free(build->threads[t].primitives);
        free(build->threads[t].sorted);
    }
    free(build->threads);
    free(build->of_slot);
    free(build);
    return pairs;
}

void scf_pairs_destroy(scf_pairs *pairs)
{
    for (int side = 0; side < 2; side++) {
        free(pairs->slots.group[side]);
        free(pairs->slots.first[side]);
    }
    for (int axis = 0; axis < 3; axis++)
        free(pairs->slots.origin[axis]);
    free(pairs->slots.bound);
    free(pairs->slots.n_primitives);
    free(pairs->values_f64);
    free(pairs->values_f32);
    free(pairs->batches);
    free(pairs->groups);
    free(pairs);
}
