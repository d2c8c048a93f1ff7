#include "lqcd/gauge/field_file.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/paths.h"
#include "common/base/progress.h"
#include "common/base/ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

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

static void print_checksum(lq_checksum kind, const uint32_t sum[2], char text[LQ_CHECKSUM_TEXT])
{
    if (kind == LQ_NO_CHECKSUM)
        snprintf(text, LQ_CHECKSUM_TEXT, "none");
    else if (kind == LQ_NERSC_CHECKSUM)
        snprintf(text, LQ_CHECKSUM_TEXT, "%08x", sum[0]);
    else
        snprintf(text, LQ_CHECKSUM_TEXT, "%08x %08x", sum[0], sum[1]);
}

/* ---- Reading, one line of sites along x at a time */

static void read_lines(const lq_gauge_file *file, const lq_lattice *lattice, lq_site_taker *take,
                       void *field, uint32_t sum[2])
{
    const size_t length = (size_t)lattice->local[0], site_bytes = lq_site_bytes(file);
    const char *what = lq_field_names[file->kind];
    unsigned char *line = tc_allocate(length, site_bytes);
    bool failed = false;
    errno = EIO;
    for (size_t first = 0; first < lattice->n_sites && !failed; first += length) {
        const int64_t number = lq_global_number(lattice, lq_point_of(lattice, first));
        const int64_t offset = file->data_offset + number * (int64_t)site_bytes;
        failed = pread(file->descriptor, line, length * site_bytes, offset) !=
                 (ssize_t)(length * site_bytes);
        for (size_t x = 0; x < length && !failed; x++) {
            double reals[LQ_GAUGE_REALS];
            for (int i = 0; i < file->site_reals; i++)
                reals[i] = lq_decode_real(file, line + x * site_bytes + i * file->real_bytes);
            add_to_checksum(file, line + x * site_bytes, number + (int64_t)x, sum);
            take(field, first + x, reals, file->site_reals);
        }
        tc_progress((double)first / (double)lattice->n_sites, "reading the %s field", what);
    }
    tc_fail_if_any(failed, TC_EXIT_BAD_INPUT, "%s: cannot read the links: %s", file->path,
                   strerror(errno));
    free(line);
}

void lq_read_sites(const lq_gauge_file *file, const lq_lattice *lattice, lq_site_taker *take,
                   void *field, char checksum[LQ_CHECKSUM_TEXT])
{
    uint32_t sum[2] = {0, 0};
    read_lines(file, lattice, take, field, sum);
    close(file->descriptor);
    finish_checksum(file->checksum_kind, sum);

    char stated[LQ_CHECKSUM_TEXT];
    print_checksum(file->checksum_kind, sum, checksum);
    print_checksum(file->checksum_kind, file->checksum, stated);
    if (strcmp(stated, checksum) != 0)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: the file is corrupt: its links have checksum %s, not %s",
                file->path, checksum, stated);
}

/* ---- Writing */

typedef union {
    float value;
    uint32_t bits;
} milc_real;

/* Returns 0, or the reason for the failure. */
static int write_bytes(int descriptor, const void *bytes, size_t count, int64_t offset)
{
    errno = ENOSPC; /* what a short write means */
    return pwrite(descriptor, bytes, count, offset) == (ssize_t)count ? 0 : errno;
}

static int write_lines(int descriptor, int site_reals, const lq_lattice *lattice,
                       lq_site_giver *give, const void *field, uint32_t sum[2])
{
    const size_t length = (size_t)lattice->local[0], site_bytes = site_reals * sizeof(milc_real);
    milc_real *line = tc_allocate(length, site_bytes);
    int error = 0;
    for (size_t first = 0; first < lattice->n_sites && !error; first += length) {
        const int64_t number = lq_global_number(lattice, lq_point_of(lattice, first));
        for (size_t x = 0; x < length; x++) {
            double reals[LQ_GAUGE_REALS];
            give(field, first + x, reals);
            for (int i = 0; i < site_reals; i++) {
                milc_real *word = &line[x * site_reals + i];
                word->value = (float)reals[i];
                fold(sum, word->bits, (number + (int64_t)x) * site_reals + i);
            }
        }
        error = write_bytes(descriptor, line, length * site_bytes,
                            (int64_t)(sizeof(lq_milc_header) + (size_t)number * site_bytes));
    }
    free(line);
    return error;
}

void lq_write_sites(const char *path, lq_field_kind kind, const lq_lattice *lattice,
                    lq_site_giver *give, const void *field)
{
    lq_milc_header header = {.magic = lq_milc_magic[kind], .time_stamp = "written by tercet-lqcd"};
    for (int mu = 0; mu < LQ_DIMS; mu++)
        header.extent[mu] = (uint32_t)lattice->extent[mu];

    const int descriptor = open(tc_output_begin(path), O_WRONLY);
    int error = descriptor < 0 ? errno
                               : write_lines(descriptor, lq_milc_reals[kind], lattice, give, field,
                                             header.checksum);
    finish_checksum(LQ_MILC_CHECKSUM, header.checksum);
    if (!error && tc_rank() == 0)
        error = write_bytes(descriptor, &header, sizeof header, 0);
    if (descriptor >= 0 && close(descriptor) != 0 && !error)
        error = errno;
    tc_fail_if_any(error != 0, TC_EXIT_FAILED, "%s: cannot write the %s file: %s", path,
                   lq_field_names[kind], strerror(error));
    tc_output_commit();
}
