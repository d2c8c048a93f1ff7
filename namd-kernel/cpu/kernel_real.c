/* The CPU's pair kernel, one tile at a time: stage the neighbours, run each atom over its entries,
 * and add the staged forces to the thread's buffer in double.
 *
 * Flops: see md_count_pair_flops(); 51 per listed pair with switching, 59 with the sums.
 * Bytes: 2 per entry, and per staged atom 24 of position, 48 of force and 3 reals. All else stays
 * in the first-level cache, so the multiply-add units are the limit. */
#include "namd-kernel/cpu/staging.h"
#include "namd-kernel/pair_terms.h"

/* One vector of a staged cluster. */
typedef struct {
    lane position[3];
    lane properties[MD_CPU_N_PROPERTIES];
    lane force[3];
} staged;
_Static_assert(MD_PARTS * sizeof(staged) == MD_CPU_STAGED_REALS * sizeof(real), "see lists.h");

/* The compile-time choices of a kernel. */
typedef struct {
    md_form form;
    bool with_sums;
} variant;

typedef struct {
    const md_cpu_atoms *atoms;
    const md_cpu_tile *tile;
    staged *stage;
    md_pair_constants constants;
} tile_work;

/* The atom whose entries are being run, in every lane, and what it has gathered. */
typedef struct {
    int slot;
    lane position[3], properties[MD_CPU_N_PROPERTIES];
    lane force[3], vdw, elec;
    lane_mask minus_pairs; /* a set mask is -1 */
} central_atom;

static void stage_neighbours(const tile_work *work)
{
    const md_cpu_tile *tile = work->tile;
    staged *to = work->stage;
    for (int n = 0; n < tile->n_neighbours; n++) {
        const md_cpu_neighbour *neighbour = &tile->neighbours[n];
        const lane *properties = (const lane *)work->atoms->properties +
                                 (size_t)neighbour->cluster * MD_CPU_N_PROPERTIES * MD_PARTS;
        for (int part = 0; part < MD_PARTS; part++, to++) {
            md_stage_position(&work->atoms->layout, tile->outer, neighbour->cluster,
                              neighbour->image, part, to->position);
            for (int p = 0; p < MD_CPU_N_PROPERTIES; p++)
                to->properties[p] = properties[p * MD_PARTS + part];
            for (int k = 0; k < 3; k++)
                to->force[k] = lane_zero();
        }
    }
}

static void unstage_forces(const tile_work *work, double buffer[])
{
    const staged *from = work->stage;
    for (int n = 0; n < work->tile->n_neighbours; n++) {
        double *to = buffer + (size_t)work->tile->neighbours[n].buffer * 3 * MD_CPU_CLUSTER;
        for (int part = 0; part < MD_PARTS; part++, from++)
            for (int k = 0; k < 3; k++)
                md_add_to_doubles(to + k * MD_CPU_CLUSTER + part * TC_LANES, from->force[k]);
    }
}

static void add_virial(const tile_work *work, double sums[MD_N_SUMS])
{
    lane virial[MD_N_VIRIAL] = {0};
    for (int v = 0; v < work->tile->n_neighbours * MD_PARTS; v++)
        md_add_virial(virial, work->stage[v].position, work->stage[v].force);
    for (int c = 0; c < MD_N_VIRIAL; c++)
        sums[MD_SUM_VIRIAL + c] += lane_sum(virial[c]);
}

/* The cutoff test from the positions in double; only single precision needs it. */
__attribute__((cold, noinline)) static lane_mask inside_exactly(const tile_work *work, int slot,
                                                                const staged *other)
{
    const md_layout *layout = &work->atoms->layout;
    const md_cpu_neighbour *neighbour = &work->tile->neighbours[other - work->stage];
    const double cutoff = work->atoms->system->model.cutoff;
    lane_mask inside = (lane_mask)lane_zero();
    for (int member = 0; member < TC_LANES; member++)
        inside[member] = -md_slots_within(layout->position, MD_CPU_CLUSTER, slot,
                                          neighbour->cluster * MD_CPU_CLUSTER + member,
                                          layout->image_shift[neighbour->image], cutoff);
    return inside;
}

TC_INLINE lane_mask inside_cutoff(variant v, const tile_work *work, const md_pair_constants *k,
                                  const central_atom *atom, const staged *other, lane r2)
{
    if (TC_REAL_BITS == 32 && v.form == MD_TRUNCATED && lane_any(md_too_close_to_call(k, r2)))
        return inside_exactly(work, atom->slot, other);
    return r2 < k->c2;
}

TC_INLINE lane distance2(const central_atom *atom, const staged *other)
{
    lane apart[3];
    for (int k = 0; k < 3; k++)
        apart[k] = atom->position[k] - other->position[k];
    return md_norm2(apart);
}

/* Forming the separation again is cheaper than keeping it in registers. */
TC_INLINE void apply_force(central_atom *atom, staged *other, lane force_over_r)
{
    for (int k = 0; k < 3; k++) {
        const lane apart = atom->position[k] - other->position[k];
        atom->force[k] += force_over_r * apart;
        other->force[k] -= force_over_r * apart;
    }
}

TC_INLINE lane keep_terms(variant v, central_atom *atom, lane_mask interacts, md_pair_terms terms)
{
    if (v.with_sums) {
        atom->vdw += lane_keep(interacts, terms.vdw);
        atom->elec += lane_keep(interacts, terms.elec);
    }
    return lane_keep(interacts, terms.force_over_r);
}

TC_INLINE lane plain_force(variant v, bool with_lj, const tile_work *work,
                           const md_pair_constants *k, central_atom *atom, const staged *other,
                           md_distance d)
{
    const lane *mine = atom->properties, *its = other->properties;
    const lane qq = mine[MD_CPU_CHARGE] * its[MD_CPU_CHARGE];
    const md_lj_parts lj = md_lj_mixed(d, mine[MD_CPU_HALF_RMIN] + its[MD_CPU_HALF_RMIN],
                                       mine[MD_CPU_DEPTH] * its[MD_CPU_DEPTH]);
    const lane_mask inside = inside_cutoff(v, work, k, atom, other, d.r2);
    if (v.with_sums)
        atom->minus_pairs += inside;
    return keep_terms(v, atom, inside,
                      with_lj ? md_pair(v.form, k, d, qq, lj) : md_coulomb(v.form, k, d, qq));
}

/* One entry's chain of dependent operations is longer than a processor looks ahead, so the loop is
 * pipelined by hand: each round takes four entries through one stage each. */
TC_INLINE void run_plain(variant v, bool with_lj, const tile_work *work, central_atom *atom,
                         const uint16_t entries[], int count)
{
    const md_pair_constants k = work->constants;
    for (int part = 0; part < MD_PARTS && count > 0; part++) {
        staged *const stage = work->stage + part;
        staged *to_apply = &stage[entries[0] * MD_PARTS];
        lane force_over_r = plain_force(v, with_lj, work, &k, atom, to_apply,
                                        md_distance_of(distance2(atom, to_apply)));
        md_distance d = md_distance_of(distance2(atom, &stage[entries[1] * MD_PARTS]));
        lane r2 = distance2(atom, &stage[entries[2] * MD_PARTS]);
        for (int e = 1; e < count; e++) {
            apply_force(atom, to_apply, force_over_r);
            to_apply = &stage[entries[e] * MD_PARTS];
            force_over_r = plain_force(v, with_lj, work, &k, atom, to_apply, d);
            d = md_distance_of(r2);
            r2 = distance2(atom, &stage[entries[e + 2] * MD_PARTS]);
        }
        apply_force(atom, to_apply, force_over_r);
    }
}

TC_INLINE lane_mask mask_from_bits(unsigned bits, int part)
{
    lane_mask bit_of_lane = (lane_mask)lane_zero();
    TC_UNROLL
    for (int i = 0; i < TC_LANES; i++)
        bit_of_lane[i] = 1 << i;
    return (bit_of_lane & (int)(bits >> part * TC_LANES)) == bit_of_lane;
}

TC_INLINE void run_special(variant v, const tile_work *work, central_atom *atom,
                           const md_cpu_special *entry, int part)
{
    const md_pair_constants *k = &work->constants;
    const md_cpu_atoms *atoms = work->atoms;
    const int n_types = atoms->system->lj.n_types;
    staged *other = &work->stage[entry->neighbour * MD_PARTS + part];
    const int first = work->tile->neighbours[entry->neighbour].cluster * MD_CPU_CLUSTER;

    const lane_mask one_four = mask_from_bits(entry->one_four, part);
    const lane_int column = *(const lane_int *)(atoms->type + first + part * TC_LANES) +
                            (__builtin_convertvector(one_four, lane_int) & n_types * n_types);
    const real *row = (const real *)atoms->lj_table + 2 * (size_t)n_types * atoms->type[atom->slot];
    const md_distance d = md_distance_of(distance2(atom, other));
    const md_lj_parts lj =
        md_lj_tabulated(d, lane_gather(row, 2 * column), lane_gather(row + 1, 2 * column));
    const lane qq = atom->properties[MD_CPU_CHARGE] * other->properties[MD_CPU_CHARGE];
    const md_pair_terms terms =
        md_pair(v.form, k, d, lane_select(one_four, qq * k->one_four_scale, qq), lj);

    const lane_mask inside =
        inside_cutoff(v, work, k, atom, other, d.r2) & ~mask_from_bits(entry->absent, part);
    if (v.with_sums)
        atom->minus_pairs += inside;
    const lane_mask interacts = inside & ~mask_from_bits(entry->excluded, part);
    apply_force(atom, other, keep_terms(v, atom, interacts, terms));
}

TC_INLINE void run_atoms(variant v, const tile_work *work, double sums[MD_N_SUMS])
{
    const md_cpu_tile *tile = work->tile;
    const uint16_t *plain = tile->plain;
    const md_cpu_special *special = tile->special;
    for (int a = tile->outer->begin; a < tile->outer->end; a++) {
        if (tile->n_plain[a] + tile->n_special[a] == 0)
            continue;
        staged *own = &work->stage[a / TC_LANES];
        central_atom atom = {.slot = tile->outer->first_slot + a};
        for (int k = 0; k < 3; k++)
            atom.position[k] = lane_broadcast(own->position[k][a % TC_LANES]);
        for (int p = 0; p < MD_CPU_N_PROPERTIES; p++)
            atom.properties[p] = lane_broadcast(own->properties[p][a % TC_LANES]);

        for (int e = 0; e < tile->n_special[a]; e++, special++)
            for (int part = 0; part < MD_PARTS; part++)
                run_special(v, work, &atom, special, part);
        if (own->properties[MD_CPU_DEPTH][a % TC_LANES] > 0)
            run_plain(v, true, work, &atom, plain, tile->n_plain[a]);
        else
            run_plain(v, false, work, &atom, plain, tile->n_plain[a]);
        plain += tile->n_plain[a];

        const lane_mask own_lane = mask_from_bits(1u << a % TC_LANES, 0);
        for (int k = 0; k < 3; k++)
            own->force[k] += lane_keep(own_lane, lane_broadcast(lane_sum(atom.force[k])));
        if (v.with_sums) {
            sums[MD_SUM_VDW] += lane_sum(atom.vdw);
            sums[MD_SUM_ELEC] += lane_sum(atom.elec);
            sums[MD_SUM_PAIRS] -= lane_sum(__builtin_convertvector(atom.minus_pairs, lane));
        }
    }
}

TC_INLINE void run_form(md_form form, const tile_work *work, double sums[MD_N_SUMS])
{
    if (sums)
        run_atoms((variant){form, true}, work, sums);
    else
        run_atoms((variant){form, false}, work, NULL);
}

void TC_REAL_NAME(md_cpu_tile_forces)(const md_cpu_atoms *atoms, const md_cpu_tile *tile,
                                      void *stage, double buffer[], double sums[MD_N_SUMS])
{
    const md_pair_model *model = &atoms->system->model;
    const tile_work work = {atoms, tile, stage, md_pair_constants_of(model)};
    stage_neighbours(&work);
    if (model->form == MD_SWITCHED)
        run_form(MD_SWITCHED, &work, sums);
    else if (model->form == MD_FORCE_SWITCHED)
        run_form(MD_FORCE_SWITCHED, &work, sums);
    else
        run_form(MD_TRUNCATED, &work, sums);
    if (sums)
        add_virial(&work, sums);
    unstage_forces(&work, buffer);
}
