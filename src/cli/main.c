/* The sunder program. It uses only the public interface, and is the one place that prints errors and exits. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <sunder/sunder.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2, EXIT_STOPPED = 75 };

static const char usage[] = "Usage: sunder train FILE... [flags]     train, validate and test an experiment\n"
                            "       sunder --prototext=FILE [flags]  the same, in LBANN's form\n"
                            "       sunder plan FILE... --ranks N    show its layout, memory and predicted time\n"
                            "       sunder --help | --version\n";

static const char introduction[] =
    "\n"
    "An experiment is one or more LBANN prototext files, merged in order.\n"
    "For several ranks, start it with mpiexec or srun.\n"
    "Exit status: 0 done, 1 failed while running, 2 bad input or usage, 75 stopped with a checkpoint.\n\n";

static const char *const future_commands[] = {"predict", "export", "import", "report", NULL};

/* Ranks agree on every error but a failure of MPI itself, so one of them tells it. */
static int fail(sunder_context *context, const sunder_error *err, int exit_status) {
    if (!context || err->status == SUNDER_ERR_COMM || sunder_context_rank(context) == 0)
        fprintf(stderr, "sunder: %s\n", err->message);
    if (err->status == SUNDER_ERR_COMM)
        sunder_context_abort(context, exit_status);
    return exit_status;
}

/* Before training starts, whatever is not the machine's fault is the input's. */
static int fail_setup(sunder_context *context, const sunder_error *err) {
    const bool machine =
        err->status == SUNDER_ERR_MEMORY || err->status == SUNDER_ERR_COMM || err->status == SUNDER_ERR_BACKEND;
    return fail(context, err, machine ? EXIT_FAILED : EXIT_BAD_INPUT);
}

static int train_or_plan(sunder_context *context, bool plan, int count, char **words) {
    sunder_experiment *experiment = NULL;
    sunder_trainer *trainer = NULL;
    sunder_error err;
    int exit_status = EXIT_DONE;
    if (sunder_experiment_create(context, &experiment, &err) != SUNDER_OK ||
        sunder_experiment_add_arguments(experiment, count, words, &err) != SUNDER_OK ||
        (plan ? sunder_experiment_plan(experiment, &err) : sunder_trainer_create(experiment, &trainer, &err)) !=
            SUNDER_OK)
        exit_status = fail_setup(context, &err);
    else if (!plan && sunder_trainer_run(trainer, &err) != SUNDER_OK)
        exit_status = fail(context, &err, err.status == SUNDER_STOPPED ? EXIT_STOPPED : EXIT_FAILED);
    sunder_trainer_free(trainer);
    sunder_experiment_free(experiment);
    return exit_status;
}

static int help(sunder_context *context) {
    sunder_error err;
    if (sunder_context_rank(context) == 0)
        printf("%s%s", usage, introduction); /* the next call flushes it, and finds any failure */
    return sunder_context_print_options(context, &err) == SUNDER_OK ? EXIT_DONE : fail(context, &err, EXIT_FAILED);
}

static int version(const sunder_context *context) {
    if (sunder_context_rank(context) == 0 && (printf("sunder %s\n", sunder_version()) < 0 || fflush(stdout))) {
        perror("sunder: writing the version");
        return EXIT_FAILED;
    }
    return EXIT_DONE;
}

/* `command` is NULL if there was none. */
static int refuse_command(const sunder_context *context, const char *command) {
    const char *const *future = future_commands;
    while (command && *future && strcmp(command, *future) != 0)
        future++;
    if (sunder_context_rank(context) != 0)
        return EXIT_BAD_INPUT;
    if (!command)
        fputs(usage, stderr);
    else if (*future)
        fprintf(stderr, "sunder: the command '%s' is not supported yet\n", command);
    else if (strpbrk(command, "./"))
        fprintf(stderr, "sunder: unknown command '%s'; did you mean 'sunder train %s'?\n", command, command);
    else
        fprintf(stderr, "sunder: unknown command '%s'; did you mean 'train'?\n", command);
    return EXIT_BAD_INPUT;
}

static int dispatch(sunder_context *context, int count, char **words) {
    if (count == 0)
        return refuse_command(context, NULL);
    const bool has_command = words[0][0] != '-', plan = strcmp(words[0], "plan") == 0;
    if (strcmp(words[0], "help") == 0)
        return help(context);
    if (has_command && !plan && strcmp(words[0], "train") != 0)
        return refuse_command(context, words[0]);
    for (int i = 0; i < count; i++) {
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return help(context);
        if (strcmp(words[i], "--version") == 0)
            return version(context);
    }
    return train_or_plan(context, plan, count - has_command, words + has_command);
}

static void request_stop(int number) {
    (void)number;
    sunder_request_stop();
}

/* These are how schedulers announce the end of a job. */
static void stop_on_signals(void) {
    const struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* so that a write past `ulimit -f` fails like any other */
    sunder_context *context = NULL;
    sunder_error err;
    if (argc > 1 && (argv[1][0] == '-' || strcmp(argv[1], "train") == 0))
        stop_on_signals();
    if (sunder_context_create(&context, &err) != SUNDER_OK)
        return fail_setup(NULL, &err);
    const int exit_status = dispatch(context, argc - 1, argv + 1);
    sunder_context_free(context);
    return exit_status;
}
