#include "namd-kernel/system/labels.h"

#include "common/base/memory.h"

#include <stdio.h>
#include <string.h>

static md_label residue_of(md_residues run, int id)
{
    const int n_before = run.size ? (id - run.first_id) / run.size : 0;
    if (n_before)
        snprintf(run.label.residue_id, sizeof run.label.residue_id, "%lu",
                 (strtoul(run.label.residue_id, NULL, 10) + n_before) % 100000);
    return run.label;
}

static bool fits(md_residues run, int id, const md_label *label)
{
    const md_label its = residue_of(run, id);
    return !strcmp(its.residue_id, label->residue_id) && !strcmp(its.residue, label->residue) &&
           !strcmp(its.segment, label->segment);
}

void md_set_residue(md_labels *labels, int id, md_label label)
{
    if (labels->count) {
        md_residues *last = &labels->residues[labels->count - 1], longer = *last;
        if (!last->size && !fits(*last, id, &label))
            longer.size = id - last->first_id;
        if (fits(longer, id, &label)) {
            *last = longer;
            return;
        }
    }
    labels->residues =
        tc_reserve(labels->residues, &labels->capacity, labels->count + 1, sizeof(md_residues));
    labels->residues[labels->count++] = (md_residues){id, 0, label};
}

md_label md_label_of(const md_structure *structure, int id)
{
    const md_labels *labels = &structure->labels;
    const md_residues *run = labels->residues;
    for (size_t left = labels->count; left > 1; left -= left / 2)
        run += run[left / 2].first_id <= id ? left / 2 : 0;
    md_label label = residue_of(*run, id);
    snprintf(label.name, sizeof label.name, "%.4s",
             labels->names ? labels->names[md_template_atom(&structure->blocks, id)] : "X");
    return label;
}
