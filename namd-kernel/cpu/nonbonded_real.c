/* The CPU's pair kernel, one tile at a time. It copies the tile's neighbours into a buffer that
 * stays in the cache (it stages them), runs each atom over its list, and adds the staged forces to
 * the thread's buffer in double.
 *
 * Flops: see md_pair_flops(); per computed pair with switching 49. With PME in single precision 67,
 * or 55 with AVX-512.
 * Bytes: 2 per entry, and per staged atom 24 of position, 48 of force and 3 reals. All else stays
 * in the first-level cache, so the multiply-add units are the limit. */
#include "namd-kernel/cpu/staging.h"
#include "namd-kernel/kernel/nonbonded.h"

/* One vector of a staged cluster. */
typedef struct {
    lane position[3];
    lane properties[MD_CPU_N_PROPERTIES];
    lane force[3];
} staged;
_Static_assert(MD_PARTS * sizeof(staged) == MD_CPU_STAGED_REALS * sizeof(real), "see lists.h");

typedef struct {
    const md_cpu_atoms *atoms;
    const md_cpu_tile *tile;
    staged *stage;
    uint16_t *picked;
    md_pair_constants constants;
    float others_moved; /* the farthest that a staged atom has */
    bool short_form_suffices;
    real numerator[MD_RATIONAL_DEGREE + 1], denominator[MD_RATIONAL_DEGREE];
    real pieces_per_area;
    lane pieces[MD_PIECE_TERMS][MD_CORRECTION_PIECES / TC_LANES];
} tile_work;

/* The atom whose entries are being run, in every lane, and what it has gathered. */
typedef struct {
    int slot;
    lane position[3], properties[MD_CPU_N_PROPERTIES];
    lane force[3], vdw, elec;
    lane_mask minus_pairs; /* a set mask is -1 */
} central_atom;

/* Neighbours are scattered in memory, so they are fetched some turns before they are needed. */
TC_INLINE const md_cpu_neighbour *later_neighbour(const md_cpu_tile *tile, int n)
{
    return &tile->neighbours[TC_MIN(n + 6, tile->n_neighbours - 1)];
}

TC_INLINE void fetch_item(const void *array, size_t index, size_t item_bytes)
{
    for (size_t byte = 0; byte < item_bytes; byte += 64)
        __builtin_prefetch((const char *)array + index * item_bytes + byte);
}

static void stage_neighbours(tile_work *work)
{
    const md_cpu_tile *tile = work->tile;
    staged *to = work->stage;
    for (int n = 0; n < tile->n_neighbours; n++) {
        const md_cpu_neighbour *neighbour = &tile->neighbours[n];
        const lane *properties = (const lane *)work->atoms->properties +
                                 (size_t)neighbour->cluster * MD_CPU_N_PROPERTIES * MD_PARTS;
        const int later = later_neighbour(tile, n)->cluster;
        fetch_item(work->atoms->position, later, MD_CPU_CLUSTER * sizeof(md_vector));
        fetch_item(work->atoms->properties, later, sizeof(lane[MD_CPU_N_PROPERTIES][MD_PARTS]));
        work->others_moved =
            TC_MAX(work->others_moved, work->atoms->cluster_moved[neighbour->cluster]);
        for (int part = 0; part < MD_PARTS; part++, to++) {
            md_stage_position(work->atoms->position, &work->atoms->topology, tile->outer,
                              neighbour->cluster, neighbour->image, part, to->position);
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
        fetch_item(buffer, later_neighbour(work->tile, n)->buffer,
                   MD_CPU_CLUSTER * sizeof(md_vector));
        for (int part = 0; part < MD_PARTS; part++, from++)
            for (int k = 0; k < 3; k++)
                md_add_to_doubles(to + k * MD_CPU_CLUSTER + part * TC_LANES, from->force[k]);
    }
}

static void add_virial(const tile_work *work, double energies[MD_ENERGIES_SIZE])
{
    lane virial[MD_N_VIRIAL] = {0};
    for (int v = 0; v < work->tile->n_neighbours * MD_PARTS; v++)
        md_add_virial(virial, work->stage[v].position, work->stage[v].force);
    for (int c = 0; c < MD_N_VIRIAL; c++)
        energies[MD_PAIR_VIRIAL + c] += lane_sum(virial[c]);
}

/* The cutoff test from the positions in double; only single precision needs it. */
__attribute__((cold, noinline)) static lane_mask inside_exactly(const tile_work *work, int slot,
                                                                const staged *other)
{
    const md_local_topology *topology = &work->atoms->topology;
    const md_cpu_neighbour *neighbour = &work->tile->neighbours[other - work->stage];
    const double cutoff = work->atoms->system->model.cutoff;
    lane_mask inside = (lane_mask)lane_zero();
    for (int member = 0; member < TC_LANES; member++)
        inside[member] = -md_slots_within(work->atoms->position, MD_CPU_CLUSTER, slot,
                                          neighbour->cluster * MD_CPU_CLUSTER + member,
                                          topology->image_shift[neighbour->image], cutoff);
    return inside;
}

TC_INLINE lane_mask inside_cutoff(md_variant v, const tile_work *work, const md_pair_constants *k,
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

#if TC_REAL_BITS == 32 && MD_CPU_CORRECTS_IN_PIECES
/* With AVX-512 a table of 32 floats is two registers, and a look-up one instruction. */
TC_INLINE lane short_correction_force(const tile_work *work, lane r2)
{
    const __m512i piece = (__m512i)(r2 * work->pieces_per_area + 0x1p23f); /* the low bits */
    lane sum = lane_zero();
    TC_UNROLL
    for (int p = MD_PIECE_TERMS - 1; p >= 0; p--) {
        const lane term = _mm512_permutex2var_ps(work->pieces[p][0], piece, work->pieces[p][1]);
        sum = p == MD_PIECE_TERMS - 1 ? term : (lane)(sum * r2 + term);
    }
    return sum;
}
#else
TC_INLINE lane short_correction_force(const tile_work *work, lane r2)
{
    lane above = lane_broadcast(work->numerator[MD_RATIONAL_DEGREE]), below = lane_broadcast(1);
    TC_UNROLL
    for (int p = MD_RATIONAL_DEGREE - 1; p >= 0; p--) {
        above = above * r2 + work->numerator[p];
        below = below * r2 + work->denominator[p];
    }
    return above / below;
}
#endif

static void take_short_form(tile_work *work, const md_ewald_correction *correction)
{
    work->short_form_suffices = md_cpu_short_form_suffices(correction);
    if (MD_CPU_CORRECTS_IN_PIECES) {
        work->pieces_per_area = (MD_CORRECTION_PIECES - 1) * work->constants.over_c2;
        memcpy(work->pieces, correction->pieces, sizeof correction->pieces);
    } else {
        memcpy(work->numerator, correction->numerator, sizeof correction->numerator);
        memcpy(work->denominator, correction->denominator, sizeof correction->denominator);
    }
}

TC_INLINE lane correction_force(md_variant v, const tile_work *work, lane r2)
{
    if (!v.with_pme)
        return lane_zero();
    if (TC_REAL_BITS == 32 && (!v.with_energies || work->short_form_suffices))
        return short_correction_force(work, r2);
    return md_correction_at(&work->constants, false, r2);
}

TC_INLINE md_distance distance_of(md_variant v, const tile_work *work, lane r2)
{
    md_distance d = md_distance_of(r2);
    d.correction_force = correction_force(v, work, r2);
    return d;
}

/* Computing the separation again is cheaper than keeping it in registers. With AVX-512 the
 * multipliers are the limit, so the empty asm keeps the compiler from fusing the product into both
 * sums. With fewer registers the number of instructions is. */
TC_INLINE void apply_force(central_atom *atom, staged *other, lane force_over_r)
{
    for (int k = 0; k < 3; k++) {
        lane force = force_over_r * (atom->position[k] - other->position[k]);
#if TC_SIMD_X86 && TC_SIMD_BYTES == 64
        __asm__("" : "+v"(force));
#endif
        atom->force[k] += force;
        other->force[k] -= force;
    }
}

TC_INLINE lane keep_terms(md_variant v, central_atom *atom, lane_mask interacts,
                          md_pair_terms terms)
{
    if (v.with_energies) {
        atom->vdw += lane_keep(interacts, terms.vdw);
        atom->elec += lane_keep(interacts, terms.elec);
    }
    return lane_keep(interacts, terms.force_over_r);
}

TC_INLINE md_lj_parts mix(const central_atom *atom, const staged *other, md_distance d)
{
    const lane *mine = atom->properties, *its = other->properties;
    return md_lj_mixed(d, mine[MD_CPU_HALF_RMIN] + its[MD_CPU_HALF_RMIN],
                       mine[MD_CPU_DEPTH] * its[MD_CPU_DEPTH]);
}

/* A plain entry before the switch and the cutoff. */
typedef struct {
    md_distance d;
    md_lj_parts lj;
    md_pair_terms coulomb;
} raw_pair;

TC_INLINE raw_pair raw_pair_of(md_variant v, const tile_work *work, const central_atom *atom,
                               const staged *other, md_distance d)
{
    const lane qq = atom->properties[MD_CPU_CHARGE] * other->properties[MD_CPU_CHARGE];
    return (raw_pair){d, mix(atom, other, d),
                      md_coulomb(md_coulomb_form_of(v), &work->constants, d, qq)};
}

TC_INLINE lane plain_force(md_variant v, bool with_lj, const tile_work *work, central_atom *atom,
                           const staged *other, raw_pair raw)
{
    const md_pair_constants *k = &work->constants;
    const lane_mask inside = inside_cutoff(v, work, k, atom, other, raw.d.r2);
    if (v.with_energies)
        atom->minus_pairs += inside;
    return keep_terms(v, atom, inside,
                      with_lj ? md_with_lj(v.form, k, raw.d, raw.lj, raw.coulomb) : raw.coulomb);
}

/* Software pipelining. One entry's chain of dependent operations is longer than the processor's
 * out-of-order window, so each iteration takes five entries through one stage each. */
TC_INLINE void run_plain(md_variant v, bool with_lj, const tile_work *work, central_atom *atom,
                         const uint16_t entries[], int count)
{
    for (int part = 0; part < MD_PARTS && count > 0; part++) {
        staged *const stage = work->stage + part, *at[MD_CPU_LOOKAHEAD + 1];
        lane first_r2[MD_CPU_LOOKAHEAD + 1];
        TC_UNROLL
        for (int e = 0; e <= MD_CPU_LOOKAHEAD; e++)
            first_r2[e] = distance2(atom, at[e] = &stage[entries[e] * MD_PARTS]);
        md_distance d0 = distance_of(v, work, first_r2[0]), d1 = distance_of(v, work, first_r2[1]);
        md_distance d = distance_of(v, work, first_r2[2]);
        raw_pair raw0 = raw_pair_of(v, work, atom, at[0], d0),
                 raw = raw_pair_of(v, work, atom, at[1], d1);
        lane force_over_r = plain_force(v, with_lj, work, atom, at[0], raw0), r2 = first_r2[3];
        for (int e = 1; e < count; e++) {
            apply_force(atom, at[0], force_over_r);
            TC_UNROLL
            for (int i = 0; i < MD_CPU_LOOKAHEAD; i++)
                at[i] = at[i + 1];
            at[3] = &stage[entries[e + 3] * MD_PARTS];
            fetch_item(at[3]->properties, 0, sizeof at[3]->properties); /* wanted two turns later */
            force_over_r = plain_force(v, with_lj, work, atom, at[0], raw);
            raw = raw_pair_of(v, work, atom, at[1], d);
            d = distance_of(v, work, r2);
            r2 = distance2(atom, at[3]);
        }
        apply_force(atom, at[0], force_over_r);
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

TC_INLINE md_lj_parts look_up(const tile_work *work, const central_atom *atom,
                              const md_cpu_special *entry, int part, md_distance d)
{
    const md_cpu_atoms *atoms = work->atoms;
    const int n_types = atoms->system->lj.n_types;
    const int first = work->tile->neighbours[entry->neighbour].cluster * MD_CPU_CLUSTER;
    const lane_mask one_four = mask_from_bits(entry->one_four, part);
    const lane_int column = *(const lane_int *)(atoms->type + first + part * TC_LANES) +
                            (__builtin_convertvector(one_four, lane_int) & n_types * n_types);
    const real *row = (const real *)atoms->lj_table + 2 * (size_t)n_types * atoms->type[atom->slot];
    return md_lj_tabulated(d, lane_gather(row, 2 * column), lane_gather(row + 1, 2 * column));
}

TC_INLINE void run_special(md_variant v, const tile_work *work, central_atom *atom,
                           const md_cpu_special *entry, int part)
{
    const md_pair_constants *k = &work->constants;
    staged *other = &work->stage[entry->neighbour * MD_PARTS + part];
    const md_distance d = distance_of(v, work, distance2(atom, other));
    const md_lj_parts lj =
        entry->needs_table ? look_up(work, atom, entry, part, d) : mix(atom, other, d);
    const lane qq = atom->properties[MD_CPU_CHARGE] * other->properties[MD_CPU_CHARGE];
    const lane scaled_qq =
        lane_select(mask_from_bits(entry->one_four, part), qq * k->one_four_scale, qq);
    const md_pair_terms terms =
        md_pair(v.form, v.with_pme ? MD_BARE : md_coulomb_form_of(v), k, d, scaled_qq, lj);

    const lane_mask inside =
        inside_cutoff(v, work, k, atom, other, d.r2) & ~mask_from_bits(entry->absent, part);
    if (v.with_energies)
        atom->minus_pairs += inside;
    lane force_over_r = keep_terms(v, atom, inside & ~mask_from_bits(entry->excluded, part), terms);
    if (v.with_pme) {
        md_pair_terms correction = md_correction_terms(k, d.r2, qq);
        correction.force_over_r = -qq * d.correction_force;
        force_over_r += keep_terms(v, atom, inside, correction);
    }
    apply_force(atom, other, force_over_r);
}

/* The outermost shell from which a neighbour can have come within the cutoff. */
TC_INLINE int last_shell(const tile_work *work, int slot)
{
    const md_cpu_shells *shells = &work->atoms->shells;
    const float closer = work->atoms->moved[slot] + work->others_moved + work->atoms->shrinkage;
    const float shell = ceilf(closer * (2 * shells->cutoff + closer) * shells->per_area);
    return (int)TC_MIN(shell, MD_CPU_SHELLS - 1.0f);
}

/* Put the plain entries that an atom needs at this step in work->picked, and return their count.
 * Those of the outer shells are tested first, since few have come within the cutoff and a test
 * costs a sixth of computing the forces. */
TC_INLINE int pick_entries(const tile_work *work, const central_atom *atom, const uint16_t plain[],
                           const uint16_t shell_ends[])
{
    enum { BLOCK = MD_CPU_LIST_PADDING };
    const real reach2 = work->constants.c2 * (real)MD_LIST_SLACK;
    const int end = shell_ends[last_shell(work, atom->slot)];
    uint16_t *picked = work->picked;
    int count = shell_ends[0], copied = 0;
    do {
        memcpy(picked + copied, plain + copied, BLOCK * sizeof *plain);
    } while ((copied += BLOCK) < count);
    for (int e = count; e < end; e++) {
        const staged *other = &work->stage[plain[e] * MD_PARTS];
        lane r2 = distance2(atom, other);
        for (int part = 1; part < MD_PARTS; part++)
            r2 = lane_min(r2, distance2(atom, other + part));
        picked[count] = plain[e];
        count += lane_any(r2 < reach2);
    }
    memset(picked + count, 0, MD_CPU_LOOKAHEAD * sizeof *plain);
    return count;
}

TC_INLINE size_t run_atoms(md_variant v, const tile_work *work, double energies[MD_ENERGIES_SIZE])
{
    size_t n_entries = work->tile->total_special;
    const md_cpu_tile *tile = work->tile;
    const uint16_t *plain = tile->plain;
    const md_cpu_special *special = tile->special;
    for (int a = tile->outer->begin; a < tile->outer->end; a++) {
        if (tile->n_plain[a][MD_CPU_SHELLS - 1] + tile->n_special[a] == 0)
            continue;
        staged *own = &work->stage[a / TC_LANES];
        central_atom atom = {.slot = tile->outer->first_slot + a};
        for (int k = 0; k < 3; k++)
            atom.position[k] = lane_broadcast(own->position[k][a % TC_LANES]);
        for (int p = 0; p < MD_CPU_N_PROPERTIES; p++)
            atom.properties[p] = lane_broadcast(own->properties[p][a % TC_LANES]);

        const int n_plain = pick_entries(work, &atom, plain, tile->n_plain[a]);
        for (int e = 0; e < tile->n_special[a]; e++, special++)
            for (int part = 0; part < MD_PARTS; part++)
                run_special(v, work, &atom, special, part);
        if (own->properties[MD_CPU_DEPTH][a % TC_LANES] > 0)
            run_plain(v, true, work, &atom, work->picked, n_plain);
        else
            run_plain(v, false, work, &atom, work->picked, n_plain);
        plain += tile->n_plain[a][MD_CPU_SHELLS - 1];
        fetch_item(plain, 2, 192); /* the lists of the next atoms but two */
        fetch_item(special, 2, 64);
        __builtin_prefetch(tile->n_plain + TC_MIN(a + 8, MD_CPU_LARGEST_TILE - 1));
        n_entries += n_plain;

        const lane_mask own_lane = mask_from_bits(1u << a % TC_LANES, 0);
        for (int k = 0; k < 3; k++)
            own->force[k] += lane_keep(own_lane, lane_broadcast(lane_sum(atom.force[k])));
        if (v.with_energies) {
            energies[MD_ENERGY_VDW] += lane_sum(atom.vdw);
            energies[MD_ENERGY_ELEC] += lane_sum(atom.elec);
            energies[MD_PAIR_COUNT] -= lane_sum(__builtin_convertvector(atom.minus_pairs, lane));
        }
    }
    return n_entries;
}

TC_INLINE size_t run_form(md_form form, const tile_work *work, double energies[MD_ENERGIES_SIZE])
{
    if (work->constants.n_correction_terms)
        return energies ? run_atoms((md_variant){form, true, true}, work, energies)
                        : run_atoms((md_variant){form, true, false}, work, NULL);
    return energies ? run_atoms((md_variant){form, false, true}, work, energies)
                    : run_atoms((md_variant){form, false, false}, work, NULL);
}

size_t TC_REAL_NAME(md_cpu_tile_forces)(const md_cpu_atoms *atoms, const md_cpu_tile *tile,
                                        void *stage, uint16_t picked[], double buffer[],
                                        double sums[MD_ENERGIES_SIZE], bool with_energies)
{
    double *energies = with_energies ? sums : NULL;
    const md_pair_model *model = &atoms->system->model;
    tile_work work = {atoms, tile, stage, picked, .constants = md_pair_constants_of(model)};
    double unused_energies[MD_ENERGIES_SIZE] = {0};
    if (TC_REAL_BITS == 32 && model->beta > 0) {
        take_short_form(&work, &model->correction);
        if (!energies && !work.short_form_suffices)
            energies = unused_energies; /* only that kernel has the whole polynomial too */
    }
    stage_neighbours(&work);
    const size_t n_entries = model->form == MD_SWITCHED ? run_form(MD_SWITCHED, &work, energies)
                             : model->form == MD_FORCE_SWITCHED
                                 ? run_form(MD_FORCE_SWITCHED, &work, energies)
                                 : run_form(MD_TRUNCATED, &work, energies);
    if (sums)
        add_virial(&work, sums);
    unstage_forces(&work, buffer);
    return n_entries;
}
