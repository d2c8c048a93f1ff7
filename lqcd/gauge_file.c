#include "lqcd/gauge_file.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/paths.h"
#include "common/progress.h"
#include "common/ranks.h"
#include "lqcd/gauge_header.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* Far above the rounding of 32-bit links and of a header's printed digits. */
#define LINK_TOLERANCE 1e-4
#define HEADER_TOLERANCE 1e-4

enum { MILC_SITE_WORDS = LQ_DIMS * 18 };

/* ---- Checksums. Each rank adds up its own sites, in any order. */

static uint32_t rotated(uint32_t word, int64_t bits)
{
    return word << bits | word >> (32 - bits) % 32;
}

static void fold(uint32_t sum[2], uint32_t word, int64_t position)
{
    sum[0] ^= rotated(word, position % 29);
    sum[1] ^= rotated(word, position % 31);
}

static void add_to_checksum(const lq_gauge_file *file, const unsigned char site[], int64_t number,
                            uint32_t sum[2])
{
    const int n_words = (int)lq_site_bytes(file) / 4;
    if (file->checksum_kind == LQ_SCIDAC_CHECKSUM) {
        fold(sum, (uint32_t)crc32(0, site, 4 * (unsigned)n_words), number);
        return;
    }
    for (int i = 0; i < n_words; i++) {
        const uint32_t word = (uint32_t)lq_decode(site + 4 * i, 4, file->big_endian);
        if (file->checksum_kind == LQ_MILC_CHECKSUM)
            fold(sum, word, number * n_words + i);
        else
            sum[0] += word;
    }
}

static void finish_checksum(lq_checksum kind, uint32_t sum[2])
{
    MPI_Allreduce(MPI_IN_PLACE, sum, 2, MPI_UINT32_T,
                  kind == LQ_NERSC_CHECKSUM ? MPI_SUM : MPI_BXOR, MPI_COMM_WORLD);
}

static void print_checksum(lq_checksum kind, const uint32_t sum[2], char text[18])
{
    if (kind == LQ_NO_CHECKSUM)
        snprintf(text, 18, "none");
    else if (kind == LQ_NERSC_CHECKSUM)
        snprintf(text, 18, "%08x", sum[0]);
    else
        snprintf(text, 18, "%08x %08x", sum[0], sum[1]);
}

/* ---- Reading, one line of sites along x at a time */

static double decode_real(const lq_gauge_file *file, const unsigned char bytes[])
{
    if (file->real_bytes == 8) {
        const union {
            uint64_t bits;
            double value;
        } wide = {lq_decode(bytes, 8, file->big_endian)};
        return wide.value;
    }
    const union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)lq_decode(bytes, 4, file->big_endian)};
    return narrow.value;
}

static void decode_site(const lq_gauge_file *file, const unsigned char *bytes, lq_gauge *gauge,
                        size_t site)
{
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        lq_matrix *link = lq_link(gauge, site, mu);
        double *reals = (double *)link->e;
        for (int i = 0; i < 6 * file->rows; i++, bytes += file->real_bytes)
            reals[i] = decode_real(file, bytes);
        if (file->rows == 2)
            lq_complete_third_row(link);
    }
}

static void read_links(const lq_gauge_file *file, lq_gauge *gauge, uint32_t sum[2])
{
    const lq_lattice *lattice = &gauge->lattice;
    const size_t length = (size_t)lattice->local[0], site_bytes = lq_site_bytes(file);
    unsigned char *line = tc_allocate(length, site_bytes);
    bool failed = false;
    errno = EIO;
    for (size_t first = 0; first < lattice->n_sites && !failed; first += length) {
        const int64_t number = lq_global_number(lattice, lq_point_of(lattice, first));
        const int64_t offset = file->data_offset + number * (int64_t)site_bytes;
        failed = pread(file->descriptor, line, length * site_bytes, offset) !=
                 (ssize_t)(length * site_bytes);
        for (size_t x = 0; x < length && !failed; x++) {
            add_to_checksum(file, line + x * site_bytes, number + (int64_t)x, sum);
            decode_site(file, line + x * site_bytes, gauge, first + x);
        }
        tc_progress((double)first / (double)lattice->n_sites, "reading the gauge field");
    }
    tc_fail_if_any(failed, TC_EXIT_BAD_INPUT, "%s: cannot read the links: %s", file->path,
                   strerror(errno));
    free(line);
    finish_checksum(file->checksum_kind, sum);
    lq_gauge_fill_rim(gauge);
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
                   file->path, "xyzt"[i % LQ_DIMS], origin[0] + at.x[0], origin[1] + at.x[1],
                   origin[2] + at.x[2], origin[3] + at.x[3]);
}

static void check_stated(const lq_gauge_file *file, const char *what, double stated, double found)
{
    if (fabs(stated - found) > HEADER_TOLERANCE)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s: the file is corrupt: its header gives the %s as %.8f, its links as %.8f",
                file->path, what, stated, found);
}

lq_gauge *lq_gauge_read(const char *path, const long shape[LQ_DIMS], lq_gauge_source *source)
{
    const lq_gauge_file file = lq_gauge_file_open(path);
    lq_gauge *gauge = lq_gauge_create(file.extent, shape);
    uint32_t sum[2] = {0, 0};
    read_links(&file, gauge, sum);
    close(file.descriptor);

    char stated[sizeof source->checksum];
    source->format = file.format;
    print_checksum(file.checksum_kind, sum, source->checksum);
    print_checksum(file.checksum_kind, file.checksum, stated);
    if (strcmp(stated, source->checksum) != 0)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: the file is corrupt: its links have checksum %s, not %s",
                path, source->checksum, stated);
    check_unitarity(&file, gauge);
    if (!isnan(file.plaquette) || !isnan(file.link_trace)) {
        const lq_gauge_means means = lq_gauge_measure(gauge);
        check_stated(&file, "plaquette", file.plaquette, means.plaquette);
        check_stated(&file, "link trace", file.link_trace, means.link_trace);
    }
    return gauge;
}

/* ---- Writing, in this machine's byte order */

typedef union {
    float value;
    uint32_t bits;
} milc_real;

static void encode_site(const lq_gauge *gauge, size_t site, int64_t number, milc_real words[],
                        uint32_t sum[2])
{
    for (int i = 0; i < MILC_SITE_WORDS; i++) {
        words[i].value = (float)((const double *)lq_link(gauge, site, i / 18)->e)[i % 18];
        fold(sum, words[i].bits, number * MILC_SITE_WORDS + i);
    }
}

/* Returns 0, or the reason for the failure. */
static int write_bytes(int descriptor, const void *bytes, size_t count, int64_t offset)
{
    errno = ENOSPC; /* what a short write means */
    return pwrite(descriptor, bytes, count, offset) == (ssize_t)count ? 0 : errno;
}

static int write_links(int descriptor, const lq_gauge *gauge, uint32_t sum[2])
{
    const lq_lattice *lattice = &gauge->lattice;
    const size_t length = (size_t)lattice->local[0];
    const size_t site_bytes = MILC_SITE_WORDS * sizeof(milc_real);
    milc_real *line = tc_allocate(length, site_bytes);
    int error = 0;
    for (size_t first = 0; first < lattice->n_sites && !error; first += length) {
        const int64_t number = lq_global_number(lattice, lq_point_of(lattice, first));
        for (size_t x = 0; x < length; x++)
            encode_site(gauge, first + x, number + (int64_t)x, line + x * MILC_SITE_WORDS, sum);
        error = write_bytes(descriptor, line, length * site_bytes,
                            (int64_t)(sizeof(lq_milc_header) + (size_t)number * site_bytes));
    }
    free(line);
    return error;
}

void lq_gauge_write(const lq_gauge *gauge, const char *path)
{
    lq_milc_header header = {.magic = LQ_MILC_MAGIC, .time_stamp = "written by tercet-lqcd"};
    for (int mu = 0; mu < LQ_DIMS; mu++)
        header.extent[mu] = (uint32_t)gauge->lattice.extent[mu];

    const int descriptor = open(tc_output_begin(path), O_WRONLY);
    int error = descriptor < 0 ? errno : write_links(descriptor, gauge, header.checksum);
    finish_checksum(LQ_MILC_CHECKSUM, header.checksum);
    if (!error && tc_rank() == 0)
        error = write_bytes(descriptor, &header, sizeof header, 0);
    if (descriptor >= 0 && close(descriptor) != 0 && !error)
        error = errno;
    tc_fail_if_any(error != 0, TC_EXIT_FAILED, "%s: cannot write the gauge file: %s", path,
                   strerror(error));
    tc_output_commit();
}
