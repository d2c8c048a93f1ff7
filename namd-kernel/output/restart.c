#include "namd-kernel/output/restart.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/paths.h"
#include "common/base/ranks.h"
#include "namd-kernel/system/labels.h"
#include "namd-kernel/system/units.h"
#include "namd-kernel/system/water.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

void md_print_cell_heading(FILE *file, const md_cell *cell, bool has_rates)
{
    fprintf(file, "# NAMD extended system configuration, written by tercet-md\n#$LABELS step");
    for (int axis = 0; axis < 3; axis++)
        if (cell->periodic[axis])
            fprintf(file, " %c_x %c_y %c_z", 'a' + axis, 'a' + axis, 'a' + axis);
    fprintf(file, " o_x o_y o_z%s\n", has_rates ? " s_x s_y s_z s_u s_v s_w" : "");
}

/* With 15 digits where those give the same number back. */
static void print_exactly(FILE *file, const double vector[3])
{
    for (int k = 0; k < 3; k++) {
        char text[32];
        snprintf(text, sizeof text, "%.15g", vector[k]);
        fprintf(file, " %.*g", strtod(text, NULL) == vector[k] ? 15 : 17, vector[k]);
    }
}

void md_print_cell(FILE *file, const md_cell *cell, bool has_rates, long step)
{
    fprintf(file, "%ld", step);
    for (int axis = 0; axis < 3; axis++)
        if (cell->periodic[axis])
            print_exactly(file, cell->basis[axis]);
    print_exactly(file, cell->origin);
    if (has_rates)
        print_exactly(file, cell->strain_rate);
    fprintf(file, has_rates ? " 0 0 0\n" : "\n");
}

typedef struct {
    FILE *file;
    const md_structure *structure;
    double factor;
} writer;

static void put_binary(void *context, int first, int count, md_vector vectors[])
{
    (void)first;
    fwrite(vectors, sizeof(md_vector), count, ((const writer *)context)->file);
}

/* A number gives up decimals to stay within its eight columns. */
static void put_pdb(void *context, int first, int count, md_vector vectors[])
{
    const writer *w = context;
    for (int i = 0; i < count; i++) {
        const md_label own = w->structure->labels.count ? md_label_of(w->structure, first + i)
                                                        : md_water_label(first + i),
                       *label = &own;
        const size_t id_length = strlen(label->residue_id);
        const bool has_code =
            id_length == 5 || isalpha((unsigned char)label->residue_id[id_length - 1]);
        fprintf(w->file, first + i < 99999 ? "ATOM  %5d " : "ATOM  ***** ", first + i + 1);
        fprintf(w->file, strlen(label->name) < 4 ? " %-3s " : "%s ", label->name);
        fprintf(w->file, has_code ? "%-4s %5s   " : "%-4s %4s    ", label->residue,
                label->residue_id);
        for (int k = 0; k < 3; k++) {
            const double value = w->factor * vectors[i][k];
            const int excess = snprintf(NULL, 0, "%8.3f", value) - 8;
            fprintf(w->file, "%8.*f", TC_MAX(3 - excess, 0), value);
        }
        fprintf(w->file, "  1.00  0.00      %-4s\n", label->segment);
    }
}

static void print_pdb_cell(FILE *file, const md_cell *cell)
{
    double lengths[3], cosines[3];
    md_cell_shape(cell, lengths, cosines);
    fprintf(file, "CRYST1%9.3f%9.3f%9.3f", lengths[0], lengths[1], lengths[2]);
    for (int axis = 0; axis < 3; axis++)
        fprintf(file, "%7.2f", acos(cosines[axis]) * 180 / M_PI);
    fprintf(file, " P 1           1\n");
}

static void write_vectors(FILE *file, const md_frame *frame, md_quantity quantity, bool is_binary)
{
    const md_system *system = frame->system;
    writer w = {file, &system->structure, quantity == MD_VELOCITIES ? MD_VELOCITY_UNIT_PER_PS : 1};
    if (file && is_binary)
        fwrite(&(int32_t){system->structure.n_atoms}, sizeof(int32_t), 1, file);
    if (file && !is_binary) {
        fprintf(file, "REMARK  %s of step %ld, written by tercet-md\n",
                quantity == MD_VELOCITIES ? "velocities" : "coordinates", frame->step);
        if (md_cell_is_periodic(&system->cell))
            print_pdb_cell(file, &system->cell);
    }
    md_frame_gather(frame, quantity, is_binary ? put_binary : put_pdb, &w);
    if (file && !is_binary)
        fprintf(file, "END\n");
}

enum { XSC = 2, N_FILES };
static const char *const ENDINGS[] = {
    [MD_POSITIONS] = "coor", [MD_VELOCITIES] = "vel", [XSC] = "xsc"};

void md_clear_drafts(const char *stem)
{
    for (int f = 0; f < N_FILES; f++) {
        char *draft = tc_format("%s.%s.new", stem, ENDINGS[f]);
        tc_output_prepare_series(draft);
        free(draft);
    }
}

bool md_is_restart_file(const char *path, const char *stem)
{
    static const char *const SUFFIXES[] = {"", ".old", ".BAK"};
    bool is_one = false;
    for (size_t i = 0; path && stem && i < N_FILES * TC_COUNT(SUFFIXES); i++) {
        char *name = tc_format("%s.%s%s", stem, ENDINGS[i % N_FILES], SUFFIXES[i / N_FILES]);
        is_one |= tc_same_output(path, name);
        free(name);
    }
    return is_one;
}

void md_write_restart(const md_frame *frame, const char *stem, bool is_numbered, bool is_binary,
                      const char *suffix)
{
    char *paths[N_FILES], *drafts[N_FILES];
    for (int f = 0; f < N_FILES; f++) {
        paths[f] = is_numbered ? tc_format("%s.%ld.%s", stem, frame->step, ENDINGS[f])
                               : tc_format("%s.%s", stem, ENDINGS[f]);
        drafts[f] = tc_format("%s.%s.new", stem, ENDINGS[f]);
        FILE *file = tc_output_open(drafts[f]);
        if (f != XSC) {
            write_vectors(file, frame, f, is_binary);
        } else if (file) {
            md_print_cell_heading(file, &frame->system->cell, frame->settings->piston.is_on);
            md_print_cell(file, &frame->system->cell, frame->settings->piston.is_on, frame->step);
        }
        tc_output_close(file);
    }

    bool failed = false;
    for (int f = 0; f < N_FILES && tc_rank() == 0; f++)
        failed = failed || !md_set_aside(paths[f], suffix);
    for (int f = 0; f < N_FILES && tc_rank() == 0; f++)
        failed = failed || rename(drafts[f], paths[f]) != 0;
    tc_fail_if_any(failed, TC_EXIT_FAILED, "%s: cannot give the new files their names: %s", stem,
                   strerror(errno));
    if (tc_rank() == 0)
        tc_sync_folder_of(stem);
    for (int f = 0; f < N_FILES; f++) {
        free(paths[f]);
        free(drafts[f]);
    }
}
