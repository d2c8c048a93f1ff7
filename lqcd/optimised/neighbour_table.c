#include "lqcd/optimised/neighbour_table.h"

#include "common/base/memory.h"

lq_table_draft lq_table_start(const lq_real_kernels *kernels, size_t n_slots, int n_hops,
                              int quarters)
{
    const size_t n_entries = n_slots / (size_t)kernels->lanes * (size_t)n_hops;
    return (lq_table_draft){kernels, (size_t)n_hops, n_entries, .quarters = quarters,
                            .entries = TC_NEW(int32_t, n_entries)};
}

void lq_table_enter(lq_table_draft *draft, size_t first, int hop, const int32_t read[])
{
    const int lanes = draft->kernels->lanes;
    int32_t entry = TC_MAX(read[0], 0);
    bool regular = true;
    for (int l = 0; l < lanes; l++)
        regular =
            regular && (read[l] == LQ_ANY_SLOT || read[l] == LQ_ACROSS(entry, l, draft->quarters));
    if (!regular) {
        entry = ~(int32_t)draft->n_scattered;
        draft->scattered = tc_reserve(draft->scattered, &draft->capacity,
                                      draft->n_scattered + (size_t)lanes, sizeof(int32_t));
        for (int l = 0; l < lanes; l++)
            draft->scattered[draft->n_scattered++] = TC_MAX(read[l], 0);
    }
    const size_t tile = (size_t)(draft->kernels->tile / lanes);
    draft->entries[lq_tiled(first / (size_t)lanes, draft->n_hops, tile) + hop * tile] = entry;
}

lq_table lq_table_finish(const lq_workspace *space, lq_table_draft *draft)
{
    draft->n_scattered += LQ_SPARE_LISTS * (size_t)draft->kernels->lanes;
    draft->scattered =
        tc_reserve(draft->scattered, &draft->capacity, draft->n_scattered, sizeof(int32_t));
    const lq_table table = {
        lq_workspace_clone(space, draft->entries, draft->n_entries * sizeof(int32_t)),
        lq_workspace_clone(space, draft->scattered, draft->n_scattered * sizeof(int32_t))};
    free(draft->entries);
    free(draft->scattered);
    return table;
}

lq_table lq_table_of(const lq_workspace *space, lq_precision precision, const int32_t read[],
                     size_t n_slots)
{
    lq_table_draft draft = lq_table_start(space->kernels->real[precision], n_slots, 1, 0);
    for (size_t first = 0; first < n_slots; first += (size_t)draft.kernels->lanes)
        lq_table_enter(&draft, first, 0, read + first);
    return lq_table_finish(space, &draft);
}

void lq_table_free(const lq_workspace *space, lq_table table)
{
    space->kernels->release(table.entries);
    space->kernels->release(table.scattered);
}
