#include "lqcd/optimised/site_order.h"

#include "common/base/memory.h"

/* A half-box shift is a set of axes, one bit each: it moves a site by half the box along all of
 * them. */
enum { N_HALF_SHIFTS = 1 << LQ_DIMS };

static lq_point shift_of(const lq_lattice *lattice, int half_shift)
{
    lq_point shift;
    for (int mu = 0; mu < LQ_DIMS; mu++)
        shift.x[mu] = half_shift >> mu & 1 ? lattice->local[mu] / 2 : 0;
    return shift;
}

static lq_point shifted(const lq_lattice *lattice, lq_point point, lq_point shift)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        if (shift.x[mu])
            point.x[mu] = lq_wrap(point.x[mu] + shift.x[mu], lattice->local[mu]);
    return point;
}

/* How unsuitable a shift is for a lane. Along a short axis many hops wrap and need a shuffle; along
 * an axis that is cut between ranks they need a gather. Ties go to the earlier axes, which
 * keeps a time slice of slots small, and the threads far apart. */
enum { CUT_COST = 10 };

static double half_shift_cost(const lq_lattice *lattice, int half_shift)
{
    double cost = 0;
    for (int mu = 0; mu < LQ_DIMS; mu++)
        if (half_shift >> mu & 1)
            cost +=
                (lattice->grid.shape[mu] > 1 ? CUT_COST : 0) + 1.0 / lattice->local[mu] + 1e-9 * mu;
    return cost;
}

/* Fill in the half-box shift of each lane that holds a site, and return their number. */
static int choose_half_shifts(const lq_lattice *lattice, int group, int of_lane[N_HALF_SHIFTS])
{
    int n_lanes = 1;
    unsigned taken = 1;
    of_lane[0] = 0;
    for (; n_lanes < group; n_lanes *= 2) {
        int best = 0;
        for (int half_shift = 1; half_shift < N_HALF_SHIFTS; half_shift++)
            if (!(taken >> half_shift & 1) && lq_parity(shift_of(lattice, half_shift)) == LQ_EVEN &&
                (!best || half_shift_cost(lattice, half_shift) < half_shift_cost(lattice, best)))
                best = half_shift;
        if (!best)
            break;
        for (int l = 0; l < n_lanes; l++) {
            of_lane[n_lanes + l] = of_lane[l] ^ best;
            taken |= 1u << of_lane[n_lanes + l];
        }
    }
    return n_lanes;
}

/* Whether there is a quarter-box shift that keeps the parity and, done twice, is this half-box
 * shift. */
static bool can_halve(const lq_lattice *lattice, int half_shift)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        if (half_shift == 1 << mu)
            return lattice->grid.shape[mu] == 1 && lattice->local[mu] % 8 == 0;
    return false;
}

/* The third bit stands for a quarter of x also where nothing is cut, if a long hop stays within
 * such a quarter. A plane of slots is then half as large, and the caches keep the neighbours along
 * z. */
enum { MIN_QUARTERED = 16 };

/* Fill in how far each lane that holds a site lies from the first, and return their number. */
static int choose_shifts(lq_site_order *layout, int group, lq_point of_lane[N_HALF_SHIFTS])
{
    const lq_lattice *lattice = layout->lattice;
    int half_shifts[N_HALF_SHIFTS] = {0};
    const int n_lanes = lattice->n_sites ? choose_half_shifts(lattice, group, half_shifts) : 1;
    of_lane[0] = (lq_point){{0}};
    for (int bit = 1; bit < n_lanes; bit *= 2) {
        const bool thins_planes = bit == 4 && layout->reach > 1 && half_shifts[1] == 1 &&
                                  lattice->local[0] >= MIN_QUARTERED;
        const bool quarter =
            (thins_planes || half_shift_cost(lattice, half_shifts[bit]) > CUT_COST) &&
            can_halve(lattice, half_shifts[bit >> 2]);
        lq_point shift = shift_of(lattice, half_shifts[quarter ? bit >> 2 : bit]);
        for (int mu = 0; mu < LQ_DIMS && quarter; mu++)
            shift.x[mu] /= 2;
        layout->quarters |= quarter ? bit : 0;
        for (int l = 0; l < bit; l++)
            of_lane[bit + l] = shifted(lattice, of_lane[l], shift);
    }
    return n_lanes;
}

/* Sites go slab by slab, each a few layers of z thick and taken from the first time to the last, so
 * that neighbours in time are still in the cache. Long hops would leave any slab thin enough. */
static int slab_layers(const lq_site_order *layout, const lq_point shifts[], int n_lanes)
{
    enum { SLICE_SLOTS = 4096 };
    const int *local = layout->lattice->local;
    int in_plane = 0;
    for (int l = 0; l < n_lanes; l++)
        in_plane += shifts[l].x[2] == 0 && shifts[l].x[3] == 0;
    const int layer_slots = TC_MAX(local[0] * local[1] / 2 * n_lanes / in_plane, 1);
    return layout->reach > 1 ? local[2] : TC_MAX(SLICE_SLOTS / layer_slots, 2);
}

typedef struct {
    lq_site_order *layout;
    int group, n_lanes;
    lq_point shifts[N_HALF_SHIFTS];
    size_t next[2]; /* the first free slot of each parity */
} placing;

/* Give slots to the groups that begin in the row of `point`, from its x up to `end`. */
static void place_row(placing *p, lq_point point, int end)
{
    lq_site_order *layout = p->layout;
    for (size_t first = lq_site_at(layout->lattice, point); point.x[0] < end;
         point.x[0]++, first++) {
        if (layout->slot[first] != LQ_NO_SITE)
            continue;
        const int parity = lq_parity(point);
        for (int l = 0; l < p->n_lanes; l++) {
            const size_t site =
                l ? lq_site_at(layout->lattice, shifted(layout->lattice, point, p->shifts[l]))
                  : first;
            layout->slot[site] = (int32_t)p->next[parity] + l;
            layout->site[parity][layout->slot[site]] = (int32_t)site;
        }
        p->next[parity] += (size_t)p->group;
    }
}

/* The same for all sites with begin <= x < end. */
static void place_layers(placing *p, int begin, int end)
{
    const int *local = p->layout->lattice->local;
    const int layers = slab_layers(p->layout, p->shifts, p->n_lanes);
    for (int first_z = 0; first_z < local[2]; first_z += layers)
        for (int t = 0; t < local[3]; t++)
            for (int z = first_z; z < TC_MIN(first_z + layers, local[2]); z++)
                for (int y = 0; y < local[1]; y++)
                    place_row(p, (lq_point){{begin, y, z, t}}, end);
}

static int32_t *new_unset(size_t count)
{
    int32_t *array = TC_NEW(int32_t, count);
    for (size_t i = 0; i < count; i++)
        array[i] = LQ_NO_SITE;
    return array;
}

lq_site_order lq_site_order_make(const lq_lattice *lattice, int group, int tile, int reach)
{
    lq_site_order layout = {.lattice = lattice, .tile = (size_t)tile, .reach = reach};
    placing p = {&layout, .group = group};
    p.n_lanes = choose_shifts(&layout, group, p.shifts);
    const size_t n_groups = lattice->n_sites / 2 / (size_t)p.n_lanes;
    layout.n_slots = TC_CEIL_DIV(n_groups * (size_t)group, layout.tile) * layout.tile;
    layout.slot = new_unset(lattice->n_sites);
    layout.site[0] = new_unset(2 * layout.n_slots);
    layout.site[1] = layout.site[0] + layout.n_slots;

    const int nx = lattice->local[0],
              face = group == 1 && lattice->grid.shape[0] > 1 ? reach + reach % 2 : 0;
    for (int begin = 0, end; begin < nx; begin = end) {
        end = begin >= face && begin < nx - face ? nx - face : begin + 2;
        place_layers(&p, begin, end);
    }
    return layout;
}

void lq_site_order_free(lq_site_order *layout)
{
    free(layout->site[0]);
    free(layout->slot);
}
