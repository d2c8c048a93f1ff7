#include "namd-kernel/input/tcl.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/paths.h"
#include "common/base/ranks.h"
#include "common/base/text.h"
#include "common/base/timers.h"

#include <string.h>
#include <tcl.h>
#include <unistd.h>

enum { DEEPEST_SOURCE = 32 };

/* A file that is being run, and its top-level command that is under way. */
typedef struct {
    const char *path, *end, *command, *command_end;
    int depth;
    long line;        /* of `command` */
    const char *name; /* for `info script` */
} script;

typedef struct {
    Tcl_Interp *tcl;
    const char *main_path;
    md_listener *listener;
    void *context;
    script current;
    bool is_trusted, has_exited;
} interpreter;

/* For Tcl's panic, which has no context. */
static const interpreter *running;

static void postpone_deadline(Tcl_Interp *tcl, Tcl_Time deadline, double seconds)
{
    const long microseconds = deadline.usec + (long)(seconds * 1e6);
    Tcl_LimitSetTime(tcl,
                     &(Tcl_Time){deadline.sec + microseconds / 1000000, microseconds % 1000000});
}

static void tell(const interpreter *in, md_event_kind kind, const char *text, const char *file,
                 long line)
{
    const double before = tc_now();
    in->listener(in->context, &(md_event){kind, text, file, line});
    if (kind == MD_EVENT_CATCH_UP) {
        Tcl_Time deadline;
        Tcl_LimitGetTime(in->tcl, &deadline);
        postpone_deadline(in->tcl, deadline, tc_now() - before);
    }
}

static long line_of(const script *file, const char *place)
{
    long line = file->line;
    for (const char *c = file->command; c < place; c++)
        line += *c == '\n';
    return line;
}

/* The line of the command that called into C. It may lie inside an `if` or a loop. */
static long calling_line(const interpreter *in)
{
    const script *file = &in->current;
    const char *place = NULL;
    if (Tcl_Eval(in->tcl, "::tcl::dict::get [::tcl::info::frame -1] cmd") == TCL_OK) {
        const char *command = Tcl_GetStringResult(in->tcl);
        place = memmem(file->command, file->command_end - file->command, command, strlen(command));
    }
    Tcl_ResetResult(in->tcl);
    return line_of(file, place ? place : file->command);
}

static char *join_words(int count, Tcl_Obj *const words[])
{
    Tcl_Obj *joined = Tcl_ConcatObj(count, words);
    Tcl_IncrRefCount(joined);
    char *text = tc_format("%s", Tcl_GetString(joined));
    Tcl_DecrRefCount(joined);
    return text;
}

/* Tcl's `unknown`, which gets every command that is not Tcl's own. */
static int keyword_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    static const char *const UNSAFE[] = {"exec", "open",   "socket", "pwd", "glob",
                                         "load", "unload", "interp", "chan"};
    const interpreter *in = context;
    const char *name = count > 1 ? Tcl_GetString(words[1]) : "";
    for (size_t i = 0; i < TC_COUNT(UNSAFE); i++)
        if (!strcmp(name, UNSAFE[i])) {
            Tcl_SetObjResult(tcl, Tcl_ObjPrintf("`%s` is refused: a config may read files with "
                                                "`source`, but to run programs, use the network, "
                                                "or open or write files it needs --trust-config",
                                                name));
            return TCL_ERROR;
        }

    int end = 2; /* NAMD takes a comment without the ';' that Tcl asks for */
    while (end < count && Tcl_GetString(words[end])[0] != '#')
        end++;
    char *statement = join_words(TC_MIN(end, count) - 1, words + 1);
    const size_t qualifier = strspn(statement, ":"); /* as in `::run`, from another namespace */
    tell(in, MD_EVENT_KEYWORD, statement + (qualifier > 1 ? qualifier : 0), in->current.path,
         calling_line(in));
    free(statement);
    return TCL_OK;
}

static void read_script(const char *path, Tcl_DString *into)
{
    tc_text *text = tc_text_open(path, "config");
    Tcl_DStringInit(into);
    for (const char *line; (line = tc_text_next(text));) {
        Tcl_DStringAppend(into, line, -1);
        Tcl_DStringAppend(into, "\n", 1);
    }
    tc_text_close(text);
}

static TC_NORETURN void fail(const interpreter *in, const char *message)
{
    tell(in, MD_EVENT_ERROR, message, in->current.path, in->current.line);
    abort();
}

static TC_NORETURN void fail_command(const interpreter *in)
{
    const char *advice = Tcl_LimitExceeded(in->tcl) ? "; --configSeconds raises it" : "";
    const char *cause = Tcl_GetStringResult(in->tcl);
    fail(in,
         tc_format("%.400s%s", *cause ? cause : "`break` or `continue` outside a loop", advice));
}

/* Run the next top-level command; returns whether the file goes on. Errors in the main config end
 * the job here, and so do those in a file that it sources, where the place is still known. */
static bool run_next_command(interpreter *in)
{
    script *file = &in->current;
    Tcl_Parse parse;
    const int parsed = Tcl_ParseCommand(in->tcl, file->command_end,
                                        (int)(file->end - file->command_end), false, &parse);
    const char *command = parse.commandStart ? parse.commandStart : file->command_end;
    file->line = line_of(file, command);
    file->command = command;
    if (parsed != TCL_OK)
        fail_command(in);
    file->command_end = file->command + parse.commandSize;
    Tcl_FreeParse(&parse);

    Tcl_AllowExceptions(in->tcl);
    const int outcome = Tcl_EvalEx(in->tcl, file->command, parse.commandSize, 0);
    if (outcome == TCL_RETURN || in->has_exited)
        return false;
    if (outcome != TCL_OK)
        fail_command(in);
    return *file->command_end != '\0';
}

/* Set what `info script` gives. */
static void name_script(const interpreter *in, const char *name)
{
    Tcl_Obj *words[] = {Tcl_NewStringObj("::tcl::info::script", -1), Tcl_NewStringObj(name, -1)};
    Tcl_EvalObjEx(in->tcl, Tcl_NewListObj(TC_COUNT(words), words), TCL_EVAL_GLOBAL);
    Tcl_ResetResult(in->tcl);
}

/* `name` is the path as seen from the main config. */
static void run_file(interpreter *in, const char *path, const char *name)
{
    Tcl_DString text;
    tell(in, MD_EVENT_READ, NULL, path, 0);
    tc_root_begin();
    read_script(path, &text);
    tc_root_end();
    const script caller = in->current;
    const char *start = Tcl_DStringValue(&text);
    in->current = (script){path, start + strlen(start), start, start, caller.depth + 1, 1, name};
    name_script(in, name);
    while (run_next_command(in))
        continue;
    in->current = caller;
    name_script(in, caller.name);
    Tcl_DStringFree(&text);
}

static int source_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    interpreter *in = context;
    if (count != 2) {
        Tcl_WrongNumArgs(tcl, 1, words, "file");
        return TCL_ERROR;
    }
    char *path = tc_path_beside(in->main_path, Tcl_GetString(words[1]));
    const char *fault = access(path, R_OK) ? strerror(Tcl_GetErrno()) : NULL;
    if (in->current.depth == DEEPEST_SOURCE)
        fault = "files source one another without end";
    if (fault)
        Tcl_SetObjResult(tcl, Tcl_ObjPrintf("cannot source %s: %s", path, fault));
    else
        run_file(in, path, Tcl_GetString(words[1]));
    free(path);
    return fault || in->has_exited ? TCL_ERROR : TCL_OK;
}

/* Unwinds as an error does. */
static int exit_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    interpreter *in = context;
    in->has_exited = count == 1 || !strcmp(Tcl_GetString(words[1]), "0");
    Tcl_SetObjResult(tcl, Tcl_NewStringObj("the config exits with a failure", -1));
    return TCL_ERROR;
}

static int print_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    (void)tcl;
    char *text = join_words(count - 1, words + 1);
    tell(context, MD_EVENT_PRINT, text, NULL, 0);
    free(text);
    return TCL_OK;
}

static int ranks_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    (void)context, (void)count, (void)words;
    Tcl_SetObjResult(tcl, Tcl_NewIntObj(tc_rank_count()));
    return TCL_OK;
}

static int catch_up_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    (void)tcl, (void)count, (void)words;
    tell(context, MD_EVENT_CATCH_UP, NULL, NULL, 0);
    return TCL_OK;
}

static int exists_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    const interpreter *in = context;
    tell(in, MD_EVENT_CATCH_UP, NULL, NULL, 0);
    char *path = tc_path_beside(in->main_path, Tcl_GetString(words[count - 1]));
    Tcl_SetObjResult(tcl, Tcl_NewBooleanObj(access(path, F_OK) == 0));
    free(path);
    return TCL_OK;
}

static int normalize_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    const interpreter *in = context;
    char *path = tc_path_beside(in->main_path, Tcl_GetString(words[count - 1]));
    Tcl_Obj *given = Tcl_NewStringObj(path, -1);
    Tcl_IncrRefCount(given);
    Tcl_Obj *normalized = Tcl_FSGetNormalizedPath(tcl, given);
    if (normalized)
        Tcl_SetObjResult(tcl, normalized);
    Tcl_DecrRefCount(given);
    free(path);
    return normalized ? TCL_OK : TCL_ERROR;
}

/* Give back the harmless parts of what a safe interpreter lacks. A child interpreter could lift its
 * own time limit, and a pipe could block past it. */
static const char SAFE_PRELUDE[] =
    "rename interp {}\n"
    "rename chan {}\n"
    "namespace delete ::tcl::chan\n"
    "proc file {what args} {\n"
    "    if {$what in {join split}} {return [::tcl::file::$what {*}$args]}\n"
    "    if {$what in {dirname extension rootname tail exists normalize}} {\n"
    "        return [tcl:file:$what {*}$args]\n"
    "    }\n"
    "    error \"`file $what` is refused: to inspect or write files a config needs "
    "--trust-config\"\n"
    "}\n"
    "proc puts {args} {print [lindex $args end]}\n";

/* What touches files waits for the runs before it, and works in the config's folder. */
static const char TRUSTED_PRELUDE[] =
    "foreach name {cd puts exec open file glob socket pwd} {rename $name real:$name}\n"
    "proc beside_config {name args} {\n"
    "    catch_up_with_config\n"
    "    set here [real:pwd]\n"
    "    real:cd $::config_folder\n"
    "    try {uplevel 1 [list real:$name {*}$args]} finally {real:cd $here}\n"
    "}\n"
    "foreach name {exec open file glob socket pwd} {interp alias {} $name {} beside_config $name}\n"
    "unset name\n"
    "proc puts {args} {\n"
    "    if {[lindex $args end-1] ni {{} stdout -nonewline}} {tailcall real:puts {*}$args}\n"
    "    print [lindex $args end]\n"
    "}\n";

static const char PRELUDE[] =
    "proc cd {args} {error \"`cd` is not supported: paths are relative to the config\"}\n"
    "proc abort {args} {error [join $args]}\n"
    "proc ::tcl::mathfunc::min {args} {lindex [lsort -real $args] 0}\n"
    "proc ::tcl::mathfunc::max {args} {lindex [lsort -real $args] end}\n"
    "expr {srand(1)}\n";

/* Tcl panics when a script asks for more memory than it can have. */
static TC_NORETURN TC_PRINTF(1) void fail_on_panic(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = tc_format_list(format, arguments);
    va_end(arguments);
    fail(running, tc_format("the config is too much for Tcl: %s", message));
}

static void run_prelude(interpreter *in, const char *text)
{
    in->current = (script){"Tcl's set-up", text + strlen(text), text, text, 0, 1, ""};
    while (run_next_command(in))
        continue;
}

static void make_safe(interpreter *in)
{
    static const char *const PATH_COMMANDS[] = {"tcl:file:dirname", "tcl:file:extension",
                                                "tcl:file:rootname", "tcl:file:tail"};
    Tcl_MakeSafe(in->tcl);
    for (size_t i = 0; i < TC_COUNT(PATH_COMMANDS); i++)
        Tcl_ExposeCommand(in->tcl, PATH_COMMANDS[i], PATH_COMMANDS[i]);
    run_prelude(in, SAFE_PRELUDE);
}

static void make_trusted(interpreter *in)
{
    char *folder = tc_path_beside(in->main_path, ".");
    Tcl_SetVar(in->tcl, "config_folder", folder, TCL_GLOBAL_ONLY);
    free(folder);
    run_prelude(in, TRUSTED_PRELUDE);
}

static void start_interpreter(interpreter *in, double time_limit)
{
    static const struct {
        const char *name;
        Tcl_ObjCmdProc *function;
    } COMMANDS[] = {{"unknown", keyword_command},
                    {"source", source_command},
                    {"exit", exit_command},
                    {"print", print_command},
                    {"numPes", ranks_command},
                    {"numNodes", ranks_command},
                    {"catch_up_with_config", catch_up_command},
                    {"tcl:file:exists", exists_command},
                    {"tcl:file:normalize", normalize_command}};
    Tcl_FindExecutable(NULL);
    Tcl_SetSystemEncoding(NULL, "utf-8"); /* as the config is read, whatever the locale */
    Tcl_SetPanicProc(fail_on_panic);
    in->tcl = Tcl_CreateInterp();
    (in->is_trusted ? make_trusted : make_safe)(in);
    run_prelude(in, PRELUDE);
    for (size_t i = 0; i < TC_COUNT(COMMANDS); i++)
        Tcl_CreateObjCommand(in->tcl, COMMANDS[i].name, COMMANDS[i].function, in, NULL);

    Tcl_Time now;
    Tcl_GetTime(&now);
    postpone_deadline(in->tcl, now, time_limit);
    Tcl_LimitTypeSet(in->tcl, TCL_LIMIT_TIME);
}

void md_interpret(const char *path, double time_limit, bool is_trusted, md_listener *listener,
                  void *context)
{
    interpreter in = {
        .main_path = path, .listener = listener, .context = context, .is_trusted = is_trusted};
    running = &in;
    start_interpreter(&in, time_limit);
    const char *slash = strrchr(path, '/');
    run_file(&in, path, slash ? slash + 1 : path);
    Tcl_DeleteInterp(in.tcl);
    running = NULL;
    listener(context, &(md_event){.kind = MD_EVENT_END});
}
