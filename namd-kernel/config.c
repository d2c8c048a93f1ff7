#include "namd-kernel/config.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/paths.h"
#include "common/report.h"
#include "common/text.h"
#include "namd-kernel/settings.h"

#include <string.h>
#include <tcl.h>
#include <unistd.h>

enum { DEEPEST_SOURCE = 32 };

/* A file that is being run, and its top-level command that is under way. */
typedef struct {
    const char *path, *text, *command, *command_end;
    int depth;
} script;

typedef struct {
    Tcl_Interp *tcl;
    const char *main_path;
    tc_options *options;
    md_keywords *keywords;
    script current;
    bool has_run, has_exited;
} interpreter;

static long line_of(const script *file, const char *place)
{
    long line = 1;
    for (const char *c = file->text; c < place; c++)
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

static const tc_option *find_option(const char *name)
{
    for (const tc_option *option = md_options; option->name; option++)
        if (!strcasecmp(option->name, name) || (option->alias && !strcasecmp(option->alias, name)))
            return option;
    return NULL;
}

static bool set_option(const interpreter *in, const char *name, const char *value, long line)
{
    const tc_option *option = find_option(name);
    if (option && in->has_run)
        tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: %s cannot be set after `run`", in->current.path, line,
                name);
    if (in->has_run && !strcasecmp(name, "output"))
        return false; /* NAMD's command that writes restart files, not our HDF5 file */

    const bool is_input = option && (option->type == TC_OPT_PATH || option->type == TC_OPT_PATHS);
    if (!is_input || in->current.depth == 1 || !*value)
        return tc_options_set(in->options, name, value, in->current.path, line);
    char *folder = getcwd(NULL, 0), *relative = tc_path_beside(in->main_path, value);
    char *absolute = tc_format("%s/%s", *relative == '/' ? "" : folder, relative);
    tc_options_set(in->options, name, absolute, in->current.path, line);
    free(absolute);
    free(relative);
    free(folder);
    return true;
}

/* "name value" or "name = value", with or without the blanks. */
static void take_keyword(interpreter *in, char *statement)
{
    const char *name = statement;
    char *name_end = statement + strcspn(statement, " =");
    const char *value = name_end + strspn(name_end, " =");
    *name_end = '\0';
    const long line = calling_line(in);
    if (!set_option(in, name, value, line)) {
        char *origin = tc_format("%s:%ld", in->current.path, line);
        md_keywords_set(in->keywords, name, value, origin);
        free(origin);
    }
    in->has_run |= !strcasecmp(name, "run") || !strcasecmp(name, "minimize");
}

/* Tcl's `unknown`, which gets every command that is not Tcl's own. */
static int keyword_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    static const char *const UNSAFE[] = {"exec", "open", "socket", "cd",     "pwd",
                                         "glob", "load", "unload", "interp", "chan"};
    interpreter *in = context;
    const char *name = count > 1 ? Tcl_GetString(words[1]) : "";
    for (size_t i = 0; i < TC_COUNT(UNSAFE); i++)
        if (!strcmp(name, UNSAFE[i])) {
            Tcl_SetObjResult(tcl, Tcl_ObjPrintf("`%s` is refused: a config may read files with "
                                                "`source`, but may not run programs, use the "
                                                "network, or open or write files",
                                                name));
            return TCL_ERROR;
        }

    int end = 2; /* NAMD takes a comment without the ';' that Tcl asks for */
    while (end < count && Tcl_GetString(words[end])[0] != '#')
        end++;
    char *statement = join_words(TC_MIN(end, count) - 1, words + 1);
    take_keyword(in, statement);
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

static TC_NORETURN void fail_command(const interpreter *in)
{
    const char *advice = Tcl_LimitExceeded(in->tcl) ? "; --configSeconds raises it" : "";
    const char *cause = Tcl_GetStringResult(in->tcl);
    tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: %.400s%s", in->current.path,
            line_of(&in->current, in->current.command),
            *cause ? cause : "`break` or `continue` outside a loop", advice);
}

/* Run the next top-level command; returns whether the file goes on. Errors in the main config end
 * the job here, and so do those in a file that it sources, where the place is still known. */
static bool run_next_command(interpreter *in)
{
    script *file = &in->current;
    Tcl_Parse parse;
    const int parsed = Tcl_ParseCommand(in->tcl, file->command_end, -1, false, &parse);
    file->command = parse.commandStart ? parse.commandStart : file->command_end;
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

static void run_file(interpreter *in, const char *path)
{
    Tcl_DString text;
    read_script(path, &text);
    const script caller = in->current;
    const char *start = Tcl_DStringValue(&text);
    in->current = (script){path, start, start, start, caller.depth + 1};
    while (run_next_command(in))
        continue;
    in->current = caller;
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
    const char *fault = in->current.depth == DEEPEST_SOURCE ? "files source one another without end"
                        : access(path, R_OK)                ? strerror(Tcl_GetErrno())
                                                            : NULL;
    if (fault)
        Tcl_SetObjResult(tcl, Tcl_ObjPrintf("cannot source %s: %s", path, fault));
    else
        run_file(in, path);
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
    (void)context, (void)tcl;
    char *text = join_words(count - 1, words + 1);
    tc_say("TCL: %s", text);
    free(text);
    return TCL_OK;
}

static int exists_command(void *context, Tcl_Interp *tcl, int count, Tcl_Obj *const words[])
{
    const interpreter *in = context;
    char *path = tc_path_beside(in->main_path, Tcl_GetString(words[count - 1]));
    Tcl_SetObjResult(tcl, Tcl_NewBooleanObj(access(path, F_OK) == 0));
    free(path);
    return TCL_OK;
}

/* Give back the harmless parts of what a safe interpreter lacks. A child interpreter could lift its
 * own time limit, a pipe could block past it, and all ranks must draw the same random numbers. */
static const char PRELUDE[] =
    "rename interp {}\n"
    "rename chan {}\n"
    "namespace delete ::tcl::chan\n"
    "proc file {what args} {\n"
    "    if {$what in {join split}} {return [::tcl::file::$what {*}$args]}\n"
    "    if {$what in {dirname extension rootname tail exists}} {return [tcl:file:$what "
    "{*}$args]}\n"
    "    error \"`file $what` is refused: a config may not inspect or write files\"\n"
    "}\n"
    "proc puts {args} {print [lindex $args end]}\n"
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
    tc_fail(TC_EXIT_BAD_INPUT, "the config is too much for Tcl: %s", message);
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
                    {"tcl:file:exists", exists_command}};
    static const char *const PATH_COMMANDS[] = {"tcl:file:dirname", "tcl:file:extension",
                                                "tcl:file:rootname", "tcl:file:tail"};
    Tcl_FindExecutable(NULL);
    Tcl_SetPanicProc(fail_on_panic);
    in->tcl = Tcl_CreateInterp();
    Tcl_MakeSafe(in->tcl);
    for (size_t i = 0; i < TC_COUNT(PATH_COMMANDS); i++)
        Tcl_ExposeCommand(in->tcl, PATH_COMMANDS[i], PATH_COMMANDS[i]);
    for (size_t i = 0; i < TC_COUNT(COMMANDS); i++)
        Tcl_CreateObjCommand(in->tcl, COMMANDS[i].name, COMMANDS[i].function, in, NULL);
    in->current = (script){"Tcl's set-up", PRELUDE, PRELUDE, PRELUDE, 0};
    while (run_next_command(in))
        continue;

    Tcl_Time deadline;
    Tcl_GetTime(&deadline);
    const long microseconds = deadline.usec + (long)(time_limit * 1e6);
    deadline = (Tcl_Time){deadline.sec + microseconds / 1000000, microseconds % 1000000};
    Tcl_LimitSetTime(in->tcl, &deadline);
    Tcl_LimitTypeSet(in->tcl, TCL_LIMIT_TIME);
}

void md_config_run(const char *path, double time_limit, tc_options *options, md_keywords *keywords)
{
    if (!path)
        return;
    interpreter in = {.main_path = path, .options = options, .keywords = keywords};
    start_interpreter(&in, time_limit);
    run_file(&in, path);
    Tcl_DeleteInterp(in.tcl);
}
