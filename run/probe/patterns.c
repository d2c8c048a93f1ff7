/* Sparse, irregular exchanges: each rank gathers scattered items into a few messages of unequal
 * length for random peers, and scatters what it gets. They go through our exchange and through a
 * plain MPI_Alltoallv. */
#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/random.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "run/probe/model.h"
#include "run/probe/probe.h"

#include <math.h>
#include <mpi.h>
#include <string.h>

/* A pattern's bytes per rank, and the words of an item: from a number to a colour matrix. */
static const double MIN_BYTES = 256, MAX_BYTES = 1 << 20;
static const int ITEM_WORDS[] = {1, 3, 9, 18};
enum { FIELD_WORDS = 1 << 19 };

/* One direction of a pattern. The messages lie in the order of their peers. */
typedef struct {
    int n_items, *index;  /* of each item in the field */
    int *counts, *starts; /* in words, by rank */
} side;

typedef struct {
    int words;
    side out, in;
    tc_exchange *exchange;
    const double *from; /* the fields, which all patterns share */
    double *to;
    probe_sample sample;
} pattern;

/* Uniform in (0, 1), and the same on all ranks. */
static double draw(int which, int rank, int number)
{
    double uniform[2];
    tc_random_pair(0, (uint64_t)rank, (uint32_t)which, (uint32_t)number, uniform);
    return uniform[0];
}

static double draw_between(int which, int number, double least, double most)
{
    return least * pow(most / least, draw(which, -1, number));
}

/* Message m travels along a random cyclic permutation of the ranks, so each sends one and gets
 * one. */
static void find_peers(int which, int m, int *to, int *from)
{
    const int n = tc_rank_count();
    int *next = TC_NEW(int, n);
    for (int i = 0; i < n; i++) { /* put rank i behind a random one of those before it */
        const int earlier = (int)(i * draw(which, i, PROBE_MAX_MESSAGES + m));
        next[i] = next[earlier];
        next[earlier] = i;
    }
    *to = next[tc_rank()];
    for (*from = 0; next[*from] != tc_rank();)
        ++*from;
    free(next);
}

/* Choose indices in ascending order with random gaps, like those of a halo in a field. */
static void choose_items(side *s, int which, int words, int salt)
{
    for (int rank = 1; rank < tc_rank_count(); rank++)
        s->starts[rank] = s->starts[rank - 1] + s->counts[rank - 1];
    s->index = TC_NEW(int, s->n_items);
    for (int i = 0, at = 0; i < s->n_items; i++) {
        at += draw(which, tc_rank(), salt - 2 * i) < 0.25 ? 2 : 1;
        s->index[i] = at * words;
    }
}

static void add_message(side *s, int peer, int n_items, int words)
{
    s->n_items += n_items;
    s->counts[peer] += n_items * words;
}

/* Keep the messages of the rank that sends most, for the model. */
static void keep_busiest(probe_sample *sample)
{
    double most = sample->n_items;
    tc_allreduce_max(&most, 1);
    tc_broadcast(sample, sizeof *sample, tc_ranks_first(sample->n_items == most));
}

static int by_receiver(const void *a, const void *b)
{
    const tc_channel *x = a, *y = b;
    return x->send_to != y->send_to ? x->send_to - y->send_to : x->tag - y->tag;
}

static int by_sender(const void *a, const void *b)
{
    const tc_channel *x = a, *y = b;
    return x->receive_from != y->receive_from ? x->receive_from - y->receive_from : x->tag - y->tag;
}

static pattern make_pattern(int which, const double *from, double *to)
{
    enum { WORDS, MESSAGES, BYTES, SHARES };
    const int n_ranks = tc_rank_count(),
              n = (int)draw_between(which, MESSAGES, 1, PROBE_MAX_MESSAGES + 1);
    pattern p = {ITEM_WORDS[(int)(draw(which, -1, WORDS) * (int)TC_COUNT(ITEM_WORDS))],
                 .out = {.counts = TC_NEW(int, n_ranks), .starts = TC_NEW(int, n_ranks)},
                 .in = {.counts = TC_NEW(int, n_ranks), .starts = TC_NEW(int, n_ranks)},
                 .from = from,
                 .to = to,
                 .sample.n_messages = n};
    const size_t item_bytes = p.words * sizeof(double);
    double shares[PROBE_MAX_MESSAGES], all_shares = 0;
    for (int m = 0; m < n; m++)
        all_shares += shares[m] = draw_between(which, SHARES + m, 1, 30);

    tc_channel channels[2 * PROBE_MAX_MESSAGES]; /* n that only send, then n that only receive */
    for (int m = 0; m < n; m++) {
        const double mean = draw_between(which, BYTES, MIN_BYTES, MAX_BYTES) * shares[m] /
                            all_shares / (double)item_bytes;
        int receiver, sender;
        find_peers(which, m, &receiver, &sender);
        const int n_out = (int)ceil(mean * (0.75 + draw(which, tc_rank(), m) / 2));
        const int n_in = (int)ceil(mean * (0.75 + draw(which, sender, m) / 2));
        add_message(&p.out, receiver, n_out, p.words);
        add_message(&p.in, sender, n_in, p.words);
        channels[m] = (tc_channel){receiver, sender, m, n_out * item_bytes, 0};
        channels[n + m] = (tc_channel){receiver, sender, m, 0, n_in * item_bytes};
        p.sample.bytes[m] = (double)channels[m].send_bytes;
    }
    qsort(channels, (size_t)n, sizeof *channels, by_receiver);
    qsort(channels + n, (size_t)n, sizeof *channels, by_sender);
    p.exchange = tc_exchange_create(channels, 2 * n, TC_HOST_MEMORY);
    choose_items(&p.out, which, p.words, -1);
    choose_items(&p.in, which, p.words, -2);
    p.sample.n_items = p.out.n_items;
    keep_busiest(&p.sample);
    return p;
}

static void free_pattern(pattern *p)
{
    tc_exchange_destroy(p->exchange);
    for (int i = 0; i < 2; i++) {
        const side *s = i ? &p->in : &p->out;
        free(s->index);
        free(s->counts);
        free(s->starts);
    }
}

TC_INLINE void move_items(const side *s, double *restrict to, const double *restrict from,
                          int words, bool gathers)
{
    for (int i = 0; i < s->n_items; i++)
        memcpy(to + (gathers ? i * words : s->index[i]), from + (gathers ? s->index[i] : i * words),
               words * sizeof(double));
}

/* The length of an item is a constant in each loop, as it is in an app's. */
TC_INLINE void move(const side *s, double *to, const double *from, int words, bool gathers)
{
    TC_UNROLL
    for (size_t kind = 0; kind < TC_COUNT(ITEM_WORDS); kind++)
        if (words == ITEM_WORDS[kind])
            move_items(s, to, from, ITEM_WORDS[kind], gathers);
}

static void run_pattern(const pattern *p, long repeats, bool plain)
{
    double *out = tc_exchange_send_buffer(p->exchange, 0);
    double *in = tc_exchange_receive_buffer(p->exchange, 0);
    for (long repeat = 0; repeat < repeats; repeat++) {
        move(&p->out, out, p->from, p->words, true);
        if (plain) {
            MPI_Alltoallv(out, p->out.counts, p->out.starts, MPI_DOUBLE, in, p->in.counts,
                          p->in.starts, MPI_DOUBLE, MPI_COMM_WORLD);
        } else {
            tc_exchange_begin(p->exchange, NULL);
            tc_exchange_end(p->exchange, NULL);
        }
        move(&p->in, p->to, in, p->words, false);
    }
}

static void run_ours(void *p, long repeats)
{
    run_pattern(p, repeats, false);
}

static void run_plain(void *p, long repeats)
{
    run_pattern(p, repeats, true);
}

static bool both_ways_agree(const pattern *p)
{
    const size_t bytes = (size_t)p->in.n_items * p->words * sizeof(double);
    void *in = tc_exchange_receive_buffer(p->exchange, 0), *ours = tc_allocate(bytes, 1);
    run_pattern(p, 1, false);
    memcpy(ours, in, bytes);
    memset(in, 0, bytes);
    run_pattern(p, 1, true);
    const bool same = memcmp(ours, in, bytes) == 0;
    free(ours);
    return same;
}

/* A quick measure of latency: the best time of a few global sums in a row. */
static double latency(void)
{
    enum { TRIES = 4, SUMS = 4 };
    double best = INFINITY, zero = 0;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        const double start = tc_now();
        for (int i = 0; i < SUMS; i++)
            tc_allreduce_sum(&zero, 1);
        best = fmin(best, tc_now() - start);
    }
    tc_allreduce_max(&best, 1);
    return best;
}

/* Every round times all patterns, so that a slow spell of the machine affects them alike. `seconds`
 * gets the times of our exchange, and then those of MPI_Alltoallv. */
static void time_patterns(pattern patterns[], int count, int n_rounds, double seconds[])
{
    probe_task *const ways[] = {run_ours, run_plain};
    probe_timing *timings = TC_NEW(probe_timing, (size_t)2 * count * n_rounds);
    double last_latency = latency();
    for (int round = 0; round < n_rounds; round++)
        for (int i = 0; i < count; i++)
            for (int way = 0; way < 2; way++) {
                pattern *p = &patterns[i];
                const long repeats = 1 + (long)(32768 / (2048 + p->sample.n_items * p->words));
                ways[way](p, 2); /* into the caches */
                probe_timing *timing = &timings[(way * count + i) * n_rounds + round];
                timing->latency_before = last_latency;
                timing->seconds = probe_time(ways[way], p, repeats);
                timing->latency_after = last_latency = latency();
            }
    probe_finalise_times(timings, 2 * count, n_rounds, seconds);
    free(timings);
}

static void report_model(const probe_sample samples[], int count)
{
    static const char *const KEYS[PROBE_N_COSTS] = {
        "model.exchange_seconds",      "model.handshake_seconds",  "model.item_seconds",
        "model.short_message_seconds", "model.short_byte_seconds", "model.long_message_seconds",
        "model.long_byte_seconds"};
    const int n_left_out = count / 3, n_fitted = count - n_left_out;
    const probe_model model = probe_model_fit(samples, n_fitted);
    const probe_score score = probe_model_score(&model, samples + n_fitted, n_left_out);
    tc_report_integer("model.long_from_bytes", (int64_t)model.long_from);
    for (int c = 0; c < PROBE_N_COSTS; c++)
        tc_report_real(KEYS[c], model.seconds[c], NULL);
    tc_report_integer("model.patterns_fitted", n_fitted);
    tc_report_integer("model.patterns_left_out", n_left_out);
    tc_report_real("model.r_squared", score.r_squared, NULL);
    tc_report_real("model.median_relative_error", score.median_relative_error, NULL);
    if (!(score.r_squared >= 0.95))
        tc_warn("the model fits badly; measure on idle cores, one or more for each rank");

    double *rows = TC_NEW(double, 2 * n_left_out);
    for (int i = 0; i < n_left_out; i++) {
        rows[i] = 1e6 * samples[n_fitted + i].seconds;
        rows[n_left_out + i] = 1e6 * probe_model_seconds(&model, &samples[n_fitted + i]);
    }
    tc_report_vector("model.left_out_measured_us", rows, (size_t)n_left_out, NULL);
    tc_report_vector("model.left_out_predicted_us", rows + n_left_out, (size_t)n_left_out, NULL);
    free(rows);
}

void probe_patterns(const probe_settings *settings)
{
    const int count = (int)settings->patterns;
    double *from = TC_NEW(double, 2 * FIELD_WORDS), n_different = 0;
    for (int i = 0; i < FIELD_WORDS; i++)
        from[i] = (double)tc_rank() * FIELD_WORDS + i + 1;
    pattern *patterns = TC_NEW(pattern, count);
    for (int i = 0; i < count; i++) {
        patterns[i] = make_pattern(i, from, from + FIELD_WORDS);
        n_different += !both_ways_agree(&patterns[i]);
    }
    tc_allreduce_sum(&n_different, 1);
    tc_report_check("exchange_equals_alltoallv", n_different, 0);

    double *ours = TC_NEW(double, 3 * count), *plain = ours + count, *ratios = plain + count;
    time_patterns(patterns, count, 2 * (int)settings->rounds, ours);
    probe_sample *samples = TC_NEW(probe_sample, count);
    for (int i = 0; i < count; i++) {
        samples[i] = patterns[i].sample;
        samples[i].seconds = ours[i];
        ratios[i] = plain[i] / ours[i];
        free_pattern(&patterns[i]);
    }
    tc_report_real("exchange.median_us", 1e6 * probe_quantile(ours, count, 0.5), NULL);
    tc_report_real("exchange.alltoallv_median_us", 1e6 * probe_quantile(plain, count, 0.5), NULL);
    tc_report_real("exchange.alltoallv_over_ours", probe_quantile(ratios, count, 0.5), NULL);
    report_model(samples, count);
    free(samples);
    free(ours);
    free(patterns);
    free(from);
}
