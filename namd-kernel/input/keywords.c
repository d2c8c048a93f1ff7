#include "namd-kernel/input/keywords.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/io/option_value.h"

#include <string.h>

typedef enum {
    IGNORED,
    REFUSED,
    REFUSED_UNLESS_OFF,
    REFUSED_UNLESS_NEUTRAL /* the group names the values that change nothing */
} treatment;

typedef struct {
    treatment treatment;
    const char *neutral, *names;
} keyword_group;

static const keyword_group GROUPS[] = {
    {REFUSED_UNLESS_NEUTRAL, "0", "limitdist maximumMove"},
    {REFUSED_UNLESS_NEUTRAL, "1", "nonbondedScaling"},
    {REFUSED_UNLESS_NEUTRAL, "tip3", "waterModel"},
    {REFUSED_UNLESS_NEUTRAL, "impulse verletI", "MTSAlgorithm"},
    {REFUSED_UNLESS_OFF, NULL,
     "BerendsenPressure MonteCarloPressure multigrator excludeFromPressure tCouple loweAndersen "
     "zeroMomentumAlt LJPME MSM FMA FMM FullDirect GBIS SASA LJcorrectionAlt martiniSwitching "
     "vdwGeometricSigma drude gromacs gromacsPair GoForcesOn velocityQuenching movingConstraints "
     "rotConstraints sphericalConstraints colvars tclForces tclBC SMD TMD symmetryRestraints "
     "eFieldOn constantForce consForce consTorqueOn movDragOn rotDragOn gridforce mgridforce "
     "sphericalBC cylindricalBC alch les pairInteraction soluteScaling accelMD qmForces "
     "extForces tabulatedEnergies freeEnergy IMDon molly useCompressedPsf genCompressedPsf "
     "usePluginIO groupRestraints stirOn cosAngles adaptTempMD langevinBAOAB pressureProfile "
     "miscForces ignoreMass commOnly restartsavedcd gpuGlobal hbonds COLD dihedral useDPME"},
    {REFUSED, NULL,
     "langevinFile grotopfile grocoorfile cv reinitatoms reloadCharges coorfile moveallby move "
     "measure callback checkpoint revert pH cphRun cphConfigFile cwd consAtomListFile "
     "fixedAtomListFile myReplica numReplicas"},
    /* tuning */
    {IGNORED, NULL,
     "margin pairlistsPerCycle pairlistShrink pairlistGrow pairlistTrigger pairlistMinProcs "
     "usePairlists outputPairlists splitPatch hgroupCutoff twoAwayX twoAwayY twoAwayZ maxPatches "
     "minAtomsPerPatch ldBalancer ldbStrategy ldbPeriod firstLdbStep ldbUnloadZero ldbUnloadPME "
     "CUDASOAintegrate GPUResident DeviceMigration GPUAtomMigration CUDAForceTable GPUForceTable "
     "useCUDA2 useAVXTiles bondedCUDA bondedGPU usePMECUDA usePMEGPU PMEOffload PMEProcessors "
     "PMEPencils FFTWEstimate FFTWUseWisdom FFTWWisdomFile startup paraTypeXplor longSplitting "
     "rigidDieOnError minTinyStep minBabyStep minLineGoal PMEBarrier langevinPistonBarrier "
     "noPatchesOnZero noPatchesOnOne SOAintegrate FFTWPatient PMEPencilsX PMEPencilsY "
     "PMEPencilsZ PMEMinSlices PMEMinPoints lastLdbStep ldbUnloadOne ldbBackgroundScaling "
     "useCkLoop proxySendSpanningTree proxyRecvSpanningTree maxExclusionFlags mshake lincs "
     "oldParmReader PMEPencilsXLayout PMEPencilsYLayout PMESendOrder hybridGroupSize "
     "ldbPMEBackgroundScaling ldbHomeBackgroundScaling ldbRelativeGrainsize maxSelfPart "
     "maxPairPart "
     "numinputprocs numoutputprocs numoutputwriters staticAtomAssignment replicaUniformPatchGrids"},
    /* output that we lack */
    {IGNORED, NULL,
     "mergeCrossterms outputPressure outputMomenta forceDCDfile forceDCDfreq outputCudaTiming "
     "outputMaps stochRescaleHeat printBadContacts minVerbose movingAverageWindowSize "
     "fixedAtomsForceOutput outputPatchDetails"},
    /* details of a feature that is refused where it is turned on; * stands for any ending */
    {IGNORED, NULL,
     "tclForcesScript lonepairs langevinCol solventDielectric ionConcentration alphaCutoff "
     "alphaMax intrinsicRadiusOffset surfaceTension eFieldNormalized alchDecouple IMDwait "
     "IMDignore movingConsVel tCouple* loweAndersen* BerendsenPressure* MonteCarlo* multigrator* "
     "excludeFromPressure* MSM* FMA* FMM* GBIS* drude* colvars* SMD* TMD* symmetry* eField* "
     "consForce* consTorque* movDrag* rotDrag* rotCons* gridforce* mgridforce* spherical* "
     "cylindricalBC* alch* les* pairInteraction* soluteScaling* accelMD* adaptTemp* qm* IMD* "
     "tclBC* stir* cph* pressureProfile* singleTopology sdBondScaling unperturbedBondFile fsMax "
     "extForcesCommand extCoordFilename extForceFilename miscForcesScript freeEnergyConfig "
     "tabulatedEnergiesFile tableNumTypes tableInterpType GoParameters GoCoordinates GoMethod "
     "mollyTolerance mollyIterations martiniDielAllow gpuGlobal*"},
};

typedef struct {
    char *name;
    const keyword_group *group;
    char *refusal; /* the keyword, its value and its origin, if that value is refused */
    bool given, by_flag, is_named;
} keyword;

struct md_keywords {
    const tc_options *options;
    keyword *all;
    size_t count, capacity;
};

/* The callback that reads flags has no context to keep them in. */
static struct {
    char **words; /* name, value, name, value, ... */
    size_t count, capacity;
} kept_flags;

bool md_keywords_keep_flag(const char *name, const char *value)
{
    kept_flags.words =
        tc_reserve(kept_flags.words, &kept_flags.capacity, kept_flags.count + 2, sizeof(char *));
    kept_flags.words[kept_flags.count++] = tc_format("%s", name);
    kept_flags.words[kept_flags.count++] = tc_format("%s", value);
    return true;
}

static void append(char **list, const char *item)
{
    char *longer = *list ? tc_format("%s, %s", *list, item) : tc_format("%s", item);
    free(*list);
    *list = longer;
}

/* A new string, or NULL. */
static char *list_refusals(const md_keywords *keywords)
{
    char *refused = NULL;
    for (const keyword *word = keywords->all; word < keywords->all + keywords->count; word++)
        if (word->refusal)
            append(&refused, word->refusal);
    return refused;
}

/* An unknown keyword may well be a detail of a refused feature, so those are named too. */
static TC_NORETURN void fail_unknown(const md_keywords *keywords, const char *name,
                                     const char *origin)
{
    tc_option *names = TC_NEW(tc_option, keywords->count + 2);
    size_t count = 0;
    for (const keyword *word = keywords->all; word < keywords->all + keywords->count; word++)
        if (!strchr(word->name, '*'))
            names[count++].name = word->name;
    names[count].name = tc_options_nearest(keywords->options, name);
    tc_options *candidates = tc_options_create();
    tc_options_add(candidates, names, &(bool){false});

    const char *nearest = tc_options_nearest(candidates, name);
    const char *advice =
        nearest ? tc_format("did you mean %s%s?", origin ? "" : "--", nearest) : "see --help";
    const char *refused = list_refusals(keywords);
    if (refused)
        advice = tc_format("%s\n  also not supported: %s", advice, refused);
    if (origin)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: unknown keyword '%.60s'; %s", origin, name, advice);
    tc_fail(TC_EXIT_BAD_INPUT, "unknown option --%s; %s", name, advice);
}

static bool is_refused(const keyword_group *group, const char *value)
{
    double number, neutral;
    if (group->treatment == IGNORED || group->treatment == REFUSED)
        return group->treatment == REFUSED;
    if (group->treatment == REFUSED_UNLESS_OFF)
        return tc_option_switch_word(value) != 0;
    if (tc_parse_real(group->neutral, &neutral) && tc_parse_real(value, &number))
        return number != neutral;
    for (const char *word = group->neutral; *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        if (strlen(value) == length && !strncasecmp(value, word, length))
            return false;
        word += length;
    }
    return true;
}

static keyword *add(md_keywords *keywords, const char *name, size_t length,
                    const keyword_group *group)
{
    keywords->all =
        tc_reserve(keywords->all, &keywords->capacity, keywords->count + 1, sizeof(keyword));
    keywords->all[keywords->count] =
        (keyword){.name = tc_format("%.*s", (int)length, name), .group = group};
    return &keywords->all[keywords->count++];
}

static bool has_switch(const md_keywords *keywords, const char *start, size_t length)
{
    bool has = false;
    for (const keyword *word = keywords->all; word < keywords->all + keywords->count; word++)
        has |= word->given && word->group->treatment != IGNORED &&
               !strncasecmp(word->name, start, length);
    return has;
}

/* Or NULL. A detail that says "on" may be its feature's switch, mistyped, unless that was given. */
static keyword *find(md_keywords *keywords, const char *name, const char *value)
{
    keyword *end = keywords->all + keywords->count;
    for (keyword *word = keywords->all; word < end; word++)
        if (!strcasecmp(word->name, name))
            return word;
    const bool says_on = tc_option_switch_word(value) == 1 && strcmp(value, "1") != 0;
    for (const keyword *word = keywords->all; word < end; word++) {
        const size_t length = strcspn(word->name, "*");
        if (word->name[length] && !strncasecmp(word->name, name, length) &&
            (!says_on || has_switch(keywords, name, length)))
            return add(keywords, name, strlen(name), word->group);
    }
    return NULL;
}

/* A NULL origin is the command line. */
void md_keywords_set(md_keywords *keywords, const char *name, const char *value, const char *origin)
{
    keyword *word = find(keywords, name, value);
    if (!word)
        fail_unknown(keywords, name, origin);
    if (origin && (word->by_flag || word->refusal)) /* a run may lie between two values */
        return;
    word->given = true;
    word->by_flag = !origin;
    free(word->refusal);
    word->refusal = is_refused(word->group, value)
                        ? tc_format("%s%s%.*s (%s)", word->name, *value ? " " : "",
                                    (int)TC_MIN(strcspn(value, "\n"), 40), value,
                                    origin ? origin : "command line")
                        : NULL;
}

md_keywords *md_keywords_create(const tc_options *options)
{
    md_keywords *keywords = TC_NEW(md_keywords, 1);
    keywords->options = options;
    for (const keyword_group *group = GROUPS; group < GROUPS + TC_COUNT(GROUPS); group++)
        for (const char *name = group->names; *name; name += strspn(name, " ")) {
            const size_t length = strcspn(name, " ");
            add(keywords, name, length, group);
            name += length;
        }

    for (size_t i = 0; i < kept_flags.count; i += 2) {
        md_keywords_set(keywords, kept_flags.words[i], kept_flags.words[i + 1], NULL);
        free(kept_flags.words[i]);
        free(kept_flags.words[i + 1]);
    }
    kept_flags.count = 0;
    return keywords;
}

void md_keywords_refuse(const md_keywords *keywords)
{
    const char *refused = list_refusals(keywords);
    if (refused)
        tc_fail(TC_EXIT_BAD_INPUT,
                "not supported: %s\n  to run without one, override the config with a flag such as "
                "--colvars off",
                refused);
}

void md_keywords_check(md_keywords *keywords)
{
    md_keywords_refuse(keywords);
    char *ignored = NULL;
    for (keyword *word = keywords->all; word < keywords->all + keywords->count; word++) {
        if (word->given && word->group->treatment == IGNORED && !word->is_named)
            append(&ignored, word->name);
        word->is_named = word->given;
    }
    if (ignored)
        tc_warn("ignored, as they do not change the physics here: %s", ignored);
    free(ignored);
}

void md_keywords_destroy(md_keywords *keywords)
{
    for (size_t i = 0; i < keywords->count; i++)
        free(keywords->all[i].name);
    free(keywords->all);
    free(keywords);
}
