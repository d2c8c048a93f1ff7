/* libFuzzer's entry to the file readers; TERCET_FUZZ_FORMAT chooses one. This file stands in for
 * common/base/fail.c, so that a refusal ends the input and not the process. */
#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/text.h"
#include "common/io/options.h"
#include "lqcd/gauge/gauge_header.h"
#include "namd-kernel/input/keywords.h"
#include "namd-kernel/readers/coordinates.h"
#include "namd-kernel/readers/extra_bonds.h"
#include "namd-kernel/readers/parm7.h"
#include "namd-kernel/readers/psf.h"
#include "namd-kernel/system/parameters.h"
#include "namd-kernel/system/tables.h"
#include "namd-kernel/system/templates.h"
#include "scf/basis/basis_set.h"
#include "scf/basis/xyz.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N_ATOMS = 3 }; /* as in the seeds */

static jmp_buf refusal;
static FILE *open_file;

void tc_fail(tc_exit_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(tc_format_list(format, arguments));
    va_end(arguments);
    if (status != TC_EXIT_BAD_INPUT)
        abort();
    longjmp(refusal, 1);
}

void tc_fail_if_any(bool failed, tc_exit_status status, const char *format, ...)
{
    if (failed)
        tc_fail(status, "%s", format);
}

/* One rank, without MPI. */
// clang-format off
int tc_rank(void) { return 0; }
int tc_rank_count(void) { return 1; }
bool tc_root_begin(void) { return true; }
void tc_root_end(void) {}
// clang-format on

void *tc_gather_items(const void *items, size_t count, size_t item_bytes, size_t *n_received)
{
    return tc_copy_of(items, *n_received = count, item_bytes);
}

void tc_warn(const char *format, ...)
{
    (void)format;
}

/* The linker sends the readers' calls here, so that the file of a refusal can be closed. */
FILE *__real_fopen(const char *path, const char *mode);
int __real_fclose(FILE *file);

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return open_file = __real_fopen(path, mode);
}

int __wrap_fclose(FILE *file)
{
    open_file = NULL;
    return __real_fclose(file);
}

/* An option of each type, named a, b, c and so on. */
static void read_ini(const char *path)
{
    enum { N_TYPES = TC_OPT_DURATION + 1 };
    static char names[N_TYPES][2];
    tc_option table[N_TYPES + 1] = {0};
    tc_paths fields[N_TYPES] = {0}; /* no kind of field is larger */
    for (int type = 0; type < N_TYPES; type++) {
        names[type][0] = (char)('a' + type);
        table[type] = (tc_option){.name = names[type],
                                  .type = type,
                                  .offset = type * sizeof *fields,
                                  .choices = "one|two"};
    }
    tc_options *options = tc_options_create();
    tc_options_add(options, table, fields);
    tc_options_read_ini(options, path);
    tc_options_destroy(options);
}

/* A line is a keyword, a space and a value, as Tcl hands them over. */
static void read_keywords(const char *path)
{
    static tc_options *options;
    static md_keywords *keywords; /* a refusal leaves it to the next input */
    if (keywords)
        md_keywords_destroy(keywords);
    options = options ? options : tc_options_create();
    keywords = md_keywords_create(options);
    tc_text *text = tc_text_open(path, "config");
    for (char *value; (value = tc_text_next(text));) {
        const char *name = strsep(&value, " ");
        md_keywords_set(keywords, name, value ? value : "", path);
    }
    tc_text_close(text);
    md_keywords_check(keywords);
}

static void read_xyz(const char *path)
{
    static tc_options *none;
    none = none ? none : tc_options_create();
    scf_molecule molecule = scf_xyz_read(path, SCF_ANGSTROM, none);
    scf_molecule_free(&molecule);
}

static void free_topology(md_topology t)
{
    md_find_templates(&t);
    md_system_free(&(md_system){t.structure, .lj = t.lj, .bonded.tables = t.tables});
}

static void read_as(const char *format, const char *path)
{
    md_parameters parameters = {0};
    if (!strcmp(format, "ini")) {
        read_ini(path);
    } else if (!strcmp(format, "xyz")) {
        read_xyz(path);
    } else if (!strcmp(format, "basis")) {
        scf_basis_set_destroy(scf_basis_set_read(path, NULL));
    } else if (!strcmp(format, "psf")) {
        free_topology(md_read_psf(path, true));
    } else if (!strcmp(format, "coordinates")) {
        free(md_read_text_coordinates(path, N_ATOMS));
    } else if (!strcmp(format, "rst7")) {
        md_columns *file = md_columns_open_amber(path, N_ATOMS);
        for (int id = 0; id < N_ATOMS; id++)
            md_columns_next(file, (double[MD_N_COLUMNS]){0});
        md_columns_close(file);
    } else if (!strcmp(format, "parm7")) {
        free_topology(md_read_parm7(path, (md_one_four_rule){true, 1, 2, true}, true));
    } else if (!strcmp(format, "extra")) {
        md_topology topology = md_topology_begin();
        for (int id = 0; id < 4; id++)
            md_add_atom(&topology, 0, 0, 1);
        md_read_extra_bonds(path, true, &topology);
        free_topology(topology);
    } else if (!strcmp(format, "binary")) {
        free(md_read_binary_coordinates(path, N_ATOMS));
    } else if (!strcmp(format, "keywords")) {
        read_keywords(path);
    } else if (!strcmp(format, "xsc")) {
        md_read_extended_system(path, &(md_cell){0});
    } else if (!strcmp(format, "charmm")) {
        md_read_charmm_parameters(path, &parameters);
    } else if (!strcmp(format, "xplor")) {
        md_read_xplor_parameters(path, &parameters);
    } else if (!strcmp(format, "gauge")) {
        lq_gauge_file_open(path, LQ_GAUGE_FIELD);
    } else {
        abort();
    }
    md_parameters_free(&parameters);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int file = memfd_create("input", 0), next_file = dup(file);
    close(next_file);
    if (write(file, data, size) != (ssize_t)size)
        abort();
    char *path = tc_format("/proc/self/fd/%d", file);
    const char *const format = getenv("TERCET_FUZZ_FORMAT");
    if (!format)
        abort();
    if (!setjmp(refusal))
        read_as(format, path);
    if (open_file)
        __wrap_fclose(open_file);
    close(next_file); /* a refused gauge file's */
    close(file);
    free(path);
    return 0;
}
