/* settings.h: the keywords and flags that tercet-md acts on. */
#ifndef MD_SETTINGS_H
#define MD_SETTINGS_H

#include "common/options.h"
#include "namd-kernel/exclusions.h"

typedef enum { MD_TERMS_ALL, MD_TERMS_NONBONDED } md_terms;

typedef struct {
    char *structure, *coordinates, *binary_coordinates, *extended_system;
    tc_paths parameters;
    bool charmm_parameters;
    tc_reals water_box, cell_vectors[3], cell_origin;

    md_terms terms;
    md_exclude_rule exclude;
    bool switching, force_switching;
    double cutoff, switch_distance, one_four_scale, dielectric;

    double pairlist_distance, prune_buffer;
    tc_integers grid;
    long repeat;
    double config_seconds;
    char *forces;
} md_settings;

extern const tc_option md_options[];

/* Refuse settings that are incomplete or contradict one another. */
void md_settings_check(const md_settings *settings, const tc_options *options);

md_pair_model md_settings_model(const md_settings *settings);
double md_settings_list_radius(const md_settings *settings);
double md_settings_pruned_radius(const md_settings *settings);

#endif
