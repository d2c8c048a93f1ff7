/* lists.h: the CPU's pruned pair list, and the data that its kernel works on.
 *
 * A cluster is as many nearby atoms as fill a SIMD vector, and a tile is a compact set of clusters.
 * One SIMD operation pairs one atom with one cluster. Each atom lists only the clusters that hold
 * an atom within the list radius of it, which wastes far fewer lanes than a list of cluster pairs.
 * The entries are sorted into shells by that distance, so that the kernel can skip the outer shells
 * that no atom can have crossed yet. An entry is plain unless it is special, as defined below. */
#ifndef MD_CPU_LISTS_H
#define MD_CPU_LISTS_H

#include "common/simd/simd.h"
#include "namd-kernel/backend/backend.h"
#include "namd-kernel/cpu/pairlist.h"

/* A cluster fills one vector of floats, or two of doubles. */
enum { MD_CPU_CLUSTER = TC_SIMD_BYTES / 4, MD_CPU_LARGEST_TILE = 256 };

/* In single precision the kernel takes the Ewald correction's force from a short form, if that
 * suffices: piecewise cubics with AVX-512, and otherwise the rational function. */
#define MD_CPU_CORRECTS_IN_PIECES (TC_SIMD_X86 && TC_SIMD_BYTES == 64)

TC_INLINE bool md_cpu_short_form_suffices(const md_ewald_correction *correction)
{
    return MD_CPU_CORRECTS_IN_PIECES ? correction->pieces_suffice : correction->rational_suffices;
}

/* The kernel reads some entries ahead and copies them in blocks, so lists are padded at the end. */
enum { MD_CPU_LOOKAHEAD = 3, MD_CPU_LIST_PADDING = 64 };

/* Shell 0 lies within the cutoff; the others divide the rest evenly by squared distance. */
enum { MD_CPU_SHELLS = 12 };
typedef struct {
    float cutoff, per_area;
} md_cpu_shells;

typedef struct {
    int cluster, image;
    int buffer; /* its place in the force buffer of the thread that has the tile */
} md_cpu_neighbour;

/* An entry whose pairs are not all ordinary, or not all mixed by rule. The masks have a bit per
 * member of the cluster; absent pairs belong to another entry. */
typedef struct {
    uint16_t neighbour, absent, excluded, one_four;
    bool needs_table;
} md_cpu_special;

typedef struct {
    const md_tile_list *outer;
    int n_neighbours;
    md_cpu_neighbour *neighbours; /* those in use, the tile's own clusters first */
    uint16_t n_plain[MD_CPU_LARGEST_TILE][MD_CPU_SHELLS]; /* each atom's entries up to each shell */
    uint16_t n_special[MD_CPU_LARGEST_TILE];
    uint16_t *plain; /* neighbours, atom after atom */
    md_cpu_special *special;
    size_t total_plain, total_special;
} md_cpu_tile;

/* A cluster's properties: each for all members, as reals of the kernel's precision. */
enum {
    MD_CPU_CHARGE,    /* times the square root of Coulomb's constant */
    MD_CPU_HALF_RMIN, /* Rmin / 2 */
    MD_CPU_DEPTH,     /* the square root of 12 epsilon md_lj_scale() */
    MD_CPU_N_PROPERTIES
};

typedef struct {
    const md_system *system;
    md_local_topology topology;
    md_cpu_shells shells;
    double *position;     /* where the atoms are now, laid out as the topology's */
    float *moved;         /* by slot: the distance between the two, once the second is scaled */
    float *cluster_moved; /* the largest of a cluster's */
    float shrinkage;      /* what the cell's scaling may have taken from a listed distance */
    void *properties;     /* [cluster][property][member] */
    int *type;            /* by slot */
    void *lj_table;
} md_cpu_atoms;

/* A new array with a tile for each list. Sets the shells. */
md_cpu_tile *md_cpu_prune(md_cpu_atoms *atoms, const md_pairlist *pairlist, double radius);
void md_cpu_tiles_free(md_cpu_tile tiles[], int n_tiles);

/* The memory that the kernel needs to stage one neighbour, in reals. */
enum { MD_CPU_STAGED_REALS = (6 + MD_CPU_N_PROPERTIES) * MD_CPU_CLUSTER };

/* Add a tile's forces to `buffer`, which holds clusters, and if `energies` is not NULL to the
 * virial in those, or `with_energies` to all. `picked` holds an entry per neighbour, and the
 * padding. Returns the number of entries that it ran. */
typedef size_t md_cpu_kernel(const md_cpu_atoms *atoms, const md_cpu_tile *tile, void *stage,
                             uint16_t picked[], double buffer[], double energies[MD_ENERGIES_SIZE],
                             bool with_energies);
md_cpu_kernel md_cpu_tile_forces_f32, md_cpu_tile_forces_f64;

#endif
