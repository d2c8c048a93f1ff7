#include "lqcd/gauge/gauge_file.h"

#include "common/base/fail.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* Far above the rounding of 32-bit links and of a header's printed digits. */
#define LINK_TOLERANCE 1e-4
#define HEADER_TOLERANCE 1e-4

static void take_links(void *gauge, size_t site, const double reals[], int n_reals)
{
    const size_t link_reals = (size_t)n_reals / LQ_DIMS;
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        lq_matrix *link = lq_link(gauge, site, mu);
        memcpy(link->e, reals + mu * link_reals, link_reals * sizeof *reals);
        if (n_reals < LQ_GAUGE_REALS)
            lq_complete_third_row(link);
    }
}

static bool is_special_unitary(const lq_matrix *link)
{
    lq_matrix change = lq_reunitarised(*link);
    lq_add(&change, -1, *link);
    return lq_norm2(&change) <= LINK_TOLERANCE * LINK_TOLERANCE;
}

/* This finds damage that a checksum cannot: in a file without one, or from before it was taken. */
static void check_unitarity(const lq_gauge_file *file, const lq_gauge *gauge)
{
    const lq_lattice *lattice = &gauge->lattice;
    const size_t n_links = LQ_DIMS * lattice->n_sites;
    size_t i = 0;
    while (i < n_links && is_special_unitary(lq_link(gauge, i / LQ_DIMS, i % LQ_DIMS)))
        i++;
    const lq_point at = i < n_links ? lq_point_of(lattice, i / LQ_DIMS) : (lq_point){{0}};
    const int *origin = lattice->origin;
    tc_fail_if_any(i < n_links, TC_EXIT_BAD_INPUT,
                   "%s: the file is corrupt: the %c link of site %d,%d,%d,%d is not in SU(3)",
                   file->path, lq_axis_name(i % LQ_DIMS), origin[0] + at.x[0], origin[1] + at.x[1],
                   origin[2] + at.x[2], origin[3] + at.x[3]);
}

static void check_stated(const lq_gauge_file *file, const char *what, double stated, double found)
{
    if (fabs(stated - found) > HEADER_TOLERANCE)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s: the file is corrupt: its header gives the %s as %.8f, its links as %.8f",
                file->path, what, stated, found);
}

void lq_gauge_file_extent(const char *path, int extent[LQ_DIMS])
{
    const lq_gauge_file file = lq_gauge_file_open(path, LQ_GAUGE_FIELD);
    close(file.descriptor);
    memcpy(extent, file.extent, sizeof file.extent);
}

lq_gauge_source lq_gauge_read(lq_gauge *gauge, const char *path)
{
    const lq_gauge_file file = lq_gauge_file_open(path, LQ_GAUGE_FIELD);
    lq_gauge_source source = {.format = file.format};
    lq_read_sites(&file, &gauge->lattice, take_links, gauge, source.checksum);
    lq_gauge_fill_ghosts(gauge);
    check_unitarity(&file, gauge);
    if (!isnan(file.plaquette) || !isnan(file.link_trace)) {
        const lq_gauge_means means = lq_gauge_measure(gauge);
        check_stated(&file, "plaquette", file.plaquette, means.plaquette);
        check_stated(&file, "link trace", file.link_trace, means.link_trace);
    }
    return source;
}

static void give_links(const void *gauge, size_t site, double reals[])
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        memcpy(reals + mu * LQ_GAUGE_REALS / LQ_DIMS, lq_link(gauge, site, mu), sizeof(lq_matrix));
}

void lq_gauge_write(const lq_gauge *gauge, const char *path)
{
    lq_write_sites(path, LQ_GAUGE_FIELD, &gauge->lattice, give_links, gauge);
}
