/* Reading a PSF file or an Amber topology takes little memory for molecules that are alike. */
#include "validate/testing.h"

#include "common/base/memory.h"
#include "namd-kernel/readers/parm7.h"
#include "namd-kernel/readers/psf.h"
#include "namd-kernel/system/labels.h"
#include "namd-kernel/system/templates.h"

#include <malloc.h>
#include <stdio.h>

enum { N_WATERS = 10000, N_ATOMS = 3 * N_WATERS, ODD_ONE = 700 };

static const char *const NAMES[] = {"O", "H1", "H2"};

/* In both files one water lacks its angle. */
static FILE *write_psf(void)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    fprintf(file, "PSF\n%d !NATOM\n", N_ATOMS);
    for (int id = 0; id < N_ATOMS; id++)
        fprintf(file, "%d W %d TIP3 %s %s 0\n", id + 1, id / 3 % 9999 + 1, NAMES[id % 3],
                id % 3 ? "HT 0.417 1.008" : "OT -0.834 15.9994");
    fprintf(file, "%d !NBOND\n", 2 * N_WATERS);
    for (int oxygen = 1; oxygen < N_ATOMS; oxygen += 3)
        fprintf(file, "%d %d %d %d\n", oxygen, oxygen + 1, oxygen + 2, oxygen);
    fprintf(file, "%d !NTHETA\n", N_WATERS - 1);
    for (int oxygen = 1; oxygen < N_ATOMS; oxygen += 3)
        if (oxygen / 3 != ODD_ONE)
            fprintf(file, "%d %d %d\n", oxygen + 1, oxygen, oxygen + 2);
    fprintf(file, "0 !NPHI\n0 !NIMPHI\n");
    fflush(file);
    return file;
}

static void begin_section(FILE *file, const char *name, const char *format)
{
    fprintf(file, "\n%%FLAG %s\n%%FORMAT(%s)\n", name, format);
}

/* Each water gets a line with these numbers, the first `n_growing` of them plus `step` a water. */
static void write_list(FILE *file, const char *name, const int numbers[3], int n_growing, int step)
{
    begin_section(file, name, "10I8");
    for (int water = 0; water < N_WATERS; water++)
        for (int i = 0; i < 3; i++)
            fprintf(file, i < 2 ? "%8d" : "%8d\n", numbers[i] + (i < n_growing) * step * water);
}

static FILE *write_parm7(void)
{
    static const char *const SINGLE[] = {"NONBONDED_PARM_INDEX", "LENNARD_JONES_ACOEF",
                                         "LENNARD_JONES_BCOEF",  "BOND_FORCE_CONSTANT",
                                         "BOND_EQUIL_VALUE",     "ANGLE_FORCE_CONSTANT",
                                         "ANGLE_EQUIL_VALUE"};
    static const char *const EMPTY[] = {"ANGLES_WITHOUT_HYDROGEN",    "DIHEDRALS_INC_HYDROGEN",
                                        "DIHEDRALS_WITHOUT_HYDROGEN", "DIHEDRAL_FORCE_CONSTANT",
                                        "DIHEDRAL_PERIODICITY",       "DIHEDRAL_PHASE"};
    const int pointers[31] = {N_ATOMS,        1,        N_WATERS, N_WATERS, N_WATERS - 1,
                              [10] = N_ATOMS, N_WATERS, N_WATERS, [15] = 1, 1};
    FILE *file = tmpfile();
    assert_non_null(file);
    begin_section(file, "POINTERS", "10I8");
    for (size_t i = 0; i < TC_COUNT(pointers); i++)
        fprintf(file, "%8d", pointers[i]);
    begin_section(file, "ATOM_NAME", "20a4");
    for (int id = 0; id < N_ATOMS; id++)
        fprintf(file, "%-4s\n", NAMES[id % 3]);
    write_list(file, "CHARGE", (int[]){-16, 8, 8}, 0, 0);
    write_list(file, "MASS", (int[]){16, 1, 1}, 0, 0);
    write_list(file, "RADII", (int[]){2, 1, 1}, 0, 0);
    write_list(file, "ATOM_TYPE_INDEX", (int[]){1, 1, 1}, 0, 0);
    write_list(file, "NUMBER_EXCLUDED_ATOMS", (int[]){2, 1, 0}, 0, 0);
    write_list(file, "EXCLUDED_ATOMS_LIST", (int[]){2, 3, 3}, 3, 3);
    write_list(file, "BONDS_INC_HYDROGEN", (int[]){0, 3, 1}, 2, 9);
    write_list(file, "BONDS_WITHOUT_HYDROGEN", (int[]){0, 6, 1}, 2, 9);
    begin_section(file, "RESIDUE_LABEL", "20a4");
    for (int water = 0; water < N_WATERS; water++)
        fprintf(file, "TIP3\n");
    begin_section(file, "RESIDUE_POINTER", "10I8");
    for (int water = 0; water < N_WATERS; water++)
        fprintf(file, "%8d\n", 3 * water + 1);
    begin_section(file, "ANGLES_INC_HYDROGEN", "10I8");
    for (int water = 0; water < N_WATERS; water++)
        if (water != ODD_ONE)
            fprintf(file, "%8d%8d%8d%8d\n", 9 * water + 3, 9 * water, 9 * water + 6, 1);
    for (size_t i = 0; i < TC_COUNT(SINGLE); i++) {
        begin_section(file, SINGLE[i], "10I8");
        fprintf(file, "%8d", 1);
    }
    for (size_t i = 0; i < TC_COUNT(EMPTY); i++)
        begin_section(file, EMPTY[i], "10I8");
    fflush(file);
    return file;
}

static md_topology read_psf(const char *path)
{
    return md_read_psf(path, true);
}

static md_topology read_parm7(const char *path)
{
    return md_read_parm7(path, (md_one_four_rule){true, 1, 2, true}, true);
}

/* Nothing goes back to the system meanwhile, so the heap grows by the most that was in use, and by
 * what an array leaves behind as it doubles. The labels alone would take 21 bytes an atom. */
static void check_waters(FILE *file, md_topology (*read)(const char *path), int n_integers)
{
    char *path = tc_format("/proc/self/fd/%d", fileno(file));
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    mallopt(M_TOP_PAD, 0);
    malloc_trim(0);
    const size_t before = mallinfo2().arena;
    md_topology topology = read(path);
    md_find_templates(&topology);
    assert_in_range(mallinfo2().arena - before, 1, (n_integers + 2) * sizeof(int) * N_ATOMS);

    const md_structure *s = &topology.structure;
    assert_int_equal(s->n_template_atoms, 6);
    assert_int_equal(s->blocks.count, 3);
    assert_int_equal(s->blocks.each[1].first_id, 3 * ODD_ONE);
    assert_int_equal(s->n_copies[0], N_WATERS - 1);
    assert_int_equal(s->terms[MD_BOND].count, 4);
    assert_int_equal(s->terms[MD_ANGLE].count, 1);
    for (int id = 0; id < N_ATOMS; id++) {
        const md_label label = md_label_of(s, id);
        assert_string_equal(label.name, NAMES[id % 3]);
        assert_string_equal(label.residue, "TIP3");
        assert_int_equal(strtol(label.residue_id, NULL, 10), id / 3 % 9999 + 1);
    }
    md_system_free(
        &(md_system){topology.structure, .lj = topology.lj, .bonded.tables = topology.tables});
    free(path);
    fclose(file);
}

TEST(an_atom_of_a_psf_takes_one_integer)
{
    check_waters(write_psf(), read_psf, 1);
}

TEST(an_atom_of_a_parm7_takes_two)
{
    check_waters(write_parm7(), read_parm7, 2);
}

TEST_MAIN(cmocka_unit_test(an_atom_of_a_psf_takes_one_integer),
          cmocka_unit_test(an_atom_of_a_parm7_takes_two))
