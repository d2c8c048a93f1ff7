#include "namd-kernel/output/dcd.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "namd-kernel/system/units.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Three Fortran records, each between two copies of its length. */
typedef struct {
    int32_t opens_control;
    char magic[4];
    int32_t n_frames, first_step, interval, last_step, unused[5];
    float timestep;
    int32_t has_cell, also_unused[8], version, closes_control;

    int32_t opens_titles, n_titles;
    char title[80];
    int32_t closes_titles;

    int32_t opens_count, n_atoms, closes_count;
} header;

typedef struct __attribute__((packed)) {
    int32_t opens;
    double a, cos_gamma, b, cos_beta, cos_alpha, c;
    int32_t closes;
} cell_record;

/* The lengths of the records, and the version of CHARMM that NAMD claims. */
enum { CONTROL_BYTES = 84, TITLE_BYTES = 84, CELL_BYTES = 48, CHARMM_VERSION = 24 };

typedef struct {
    int file, error;
    off_t coordinates, record_bytes; /* where the frame's x begins, and how far y and z follow */
} writer;

static void put(writer *w, const void *data, size_t bytes, off_t offset)
{
    errno = ENOSPC; /* a short write sets none */
    if (!w->error && pwrite(w->file, data, bytes, offset) != (ssize_t)bytes)
        w->error = errno;
}

static void put_header(writer *w, const md_dcd *dcd, const md_frame *frame)
{
    header h = {.opens_control = CONTROL_BYTES,
                .magic = {'C', 'O', 'R', 'D'},
                .n_frames = (int32_t)dcd->n_frames,
                .first_step = (int32_t)dcd->first_step,
                .interval = (int32_t)dcd->interval,
                .last_step = (int32_t)(dcd->n_frames ? frame->step : 0),
                .timestep = (float)(frame->timestep_fs / MD_TIME_UNIT_FS),
                .has_cell = dcd->has_cell,
                .version = CHARMM_VERSION,
                .closes_control = CONTROL_BYTES,
                .opens_titles = TITLE_BYTES,
                .n_titles = 1,
                .title = "REMARKS written by tercet-md " TC_VERSION,
                .closes_titles = TITLE_BYTES,
                .opens_count = 4,
                .n_atoms = frame->system->structure.n_atoms,
                .closes_count = 4};
    memset(h.title + strlen(h.title), ' ', sizeof h.title - strlen(h.title));
    put(w, &h, sizeof h, 0);
}

static void put_cell(writer *w, const md_cell *cell, off_t offset)
{
    double lengths[3], cosines[3];
    md_cell_shape(cell, lengths, cosines);
    const cell_record record = {CELL_BYTES, lengths[0], cosines[2], lengths[1],
                                cosines[1], cosines[0], lengths[2], CELL_BYTES};
    put(w, &record, sizeof record, offset);
}

static void put_range(void *context, int first, int count, md_vector vectors[])
{
    writer *w = context;
    float *values = TC_NEW(float, count);
    for (int k = 0; k < 3; k++) {
        for (int i = 0; i < count; i++)
            values[i] = (float)vectors[i][k];
        put(w, values, count * sizeof(float),
            w->coordinates + k * w->record_bytes + 4 + 4 * (off_t)first);
    }
    free(values);
}

/* The last word is written last, so a reader that goes by the file's size sees no half frame. */
static void put_frame(writer *w, md_dcd *dcd, const md_frame *frame)
{
    const int32_t length = 4 * frame->system->structure.n_atoms;
    const off_t cell_bytes = dcd->has_cell ? sizeof(cell_record) : 0;
    w->record_bytes = (off_t)length + 8;
    w->coordinates =
        (off_t)sizeof(header) + dcd->n_frames * (cell_bytes + 3 * w->record_bytes) + cell_bytes;
    if (tc_rank() == 0 && dcd->has_cell)
        put_cell(w, &frame->system->cell, w->coordinates - cell_bytes);
    md_frame_gather(frame, dcd->quantity, put_range, w);
    dcd->n_frames++;
    if (tc_rank() > 0)
        return;
    for (int k = 0; k < 3; k++)
        for (off_t end = 0; end < 2; end++)
            put(w, &length, 4, w->coordinates + k * w->record_bytes + end * (length + 4));
    put_header(w, dcd, frame);
    if (w->error && dcd->file >= 0 && ftruncate(w->file, w->coordinates - cell_bytes) != 0)
        w->error = errno;
}

void md_dcd_append(md_dcd *dcd, const md_frame *frame)
{
    writer w = {.file = dcd->file};
    if (tc_rank() == 0 && !dcd->n_frames) {
        dcd->first_step = frame->step;
        dcd->file = w.file = md_back_up(dcd->path)
                                 ? open(dcd->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)
                                 : -1;
        w.error = w.file < 0 ? errno : 0;
        put_header(&w, dcd, frame);
    }
    put_frame(&w, dcd, frame);
    tc_fail_if_any(w.error, TC_EXIT_FAILED, "%s: cannot write the frame of step %ld: %s", dcd->path,
                   frame->step, strerror(w.error));
}

md_span md_dcd_header_span(void)
{
    return (md_span){0, sizeof(header)};
}

void md_dcd_reopen(md_dcd *dcd)
{
    header h = {0};
    const bool failed = tc_rank() == 0 && ((dcd->file = open(dcd->path, O_RDWR | O_CLOEXEC)) < 0 ||
                                           read(dcd->file, &h, sizeof h) != sizeof h);
    tc_fail_if_any(failed, TC_EXIT_FAILED, "%s: cannot append to it: %s", dcd->path,
                   strerror(errno));
    dcd->first_step = h.first_step;
}

void md_dcd_close(const md_dcd *dcd)
{
    const bool failed = tc_rank() == 0 && dcd->n_frames && close(dcd->file) != 0;
    tc_fail_if_any(failed, TC_EXIT_FAILED, "%s: cannot write it: %s", dcd->path, strerror(errno));
}
