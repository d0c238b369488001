/* Real signals to the program. The environment gives SUNDER, MPIEXEC if there is one, and perhaps KILLS and RANKS. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "train/resumable.h"

enum { POLL_MICROSECONDS = 500 };

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

/* Each rank adds its process's id to the file `ranks`. */
static pid_t start(int ranks, const char *flags) {
    scratch_write("ranks", "");
    scratch_write("experiment", RESUMABLE);
    const char *command = scratch_format(
        "exec %s sh -c 'echo $$ >>ranks; exec \"$SUNDER\" train experiment --omp_num_threads=1 %s' "
        "</dev/null >log 2>&1",
        ranks > 1 ? scratch_format("env ASAN_OPTIONS=detect_leaks=0 \"$MPIEXEC\" -n %d", ranks) : "", flags);
    const pid_t job = fork();
    assert_true(job >= 0);
    if (job == 0) {
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    return job;
}

/* The exit status, or minus the signal. */
static int finish(pid_t job) {
    int status;
    assert_int_equal(waitpid(job, &status, 0), job);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void assert_exit(pid_t job, int expected) {
    const int status = finish(job);
    if (status != expected)
        FAIL("exit %d, not %d: %s", status, expected, scratch_read("log"));
}

static bool has_ended(pid_t job) {
    siginfo_t info = {0};
    assert_int_equal(waitid(P_PID, (id_t)job, &info, WEXITED | WNOHANG | WNOWAIT), 0);
    return info.si_pid != 0;
}

static void await_file(pid_t job, const char *path) {
    struct stat info;
    while ((stat(path, &info) != 0 || info.st_size == 0) && !has_ended(job))
        usleep(POLL_MICROSECONDS);
}

/* The ranks from the `first` to have started. */
static void signal_ranks(int first, int number) {
    char *ids = scratch_read("ranks");
    for (int i = 0; *ids; i++, ids++) {
        const pid_t id = (pid_t)strtol(ids, &ids, 10);
        if (i >= first && id > 0)
            kill(id, number);
    }
}

TEST(a_signal_to_one_rank_brings_a_checkpoint_and_exit_75) {
    const int most = SUNDER_HAVE_MPI ? 2 : 1;
    const int cases[][2] = {{1, SIGTERM}, {1, SIGUSR1}, {most, SIGTERM}};
    for (int c = 0; c < COUNT(cases); c++) {
        const pid_t job = start(cases[c][0], scratch_format("--out=%d --num_epochs=1000000000", c));
        await_file(job, scratch_format("%d/metrics.jsonl", c));
        signal_ranks(cases[c][0] - 1, cases[c][1]);
        assert_exit(job, 75);
        const char *log = scratch_read("log");
        assert_int_equal(occurrences(log, "stopped after step "), 1);
        const int step = (int)number_after(log, "stopped after step ");
        assert_int_equal(json_array_size(scratch_events(scratch_format("%d", c), NULL)), step);
        assert_exit(start(1, scratch_format("--out=%d --num_epochs=1000000000 --resume --time_limit=0", c)), 75);
        assert_contains(scratch_read("log"), scratch_format("resuming after step %d ", step));
    }
}

/* With a checkpoint after every step, most of a job's time is in saves. The moments are drawn from a third of the time
 * of a whole run, counted from when the job has said that it starts. */
TEST(kills_at_random_moments_change_no_bit) {
    const int ranks = setting("RANKS", 1);
    const char *flags = "--num_epochs=10 --parallel=sharded --resume --checkpoint_every=1";
    pid_t job = start(ranks, scratch_format("%s --out=whole", flags));
    await_file(job, "log");
    const double began = seconds_now();
    assert_exit(job, 0);
    double span = (seconds_now() - began) / 3;
    unsigned seed = 4;
    int in_saves = 0;
    for (int kills = 0, wanted = setting("KILLS", 5); kills < wanted;) {
        assert_int_equal(unlink("log"), 0);
        job = start(ranks,
                    scratch_format("%s --out=run --checkpoint_form=%s", flags, kills % 2 ? "shared" : "distributed"));
        await_file(job, "log");
        usleep((useconds_t)(1e6 * span * rand_r(&seed) / RAND_MAX));
        if (!has_ended(job))
            signal_ranks(0, SIGKILL);
        const int status = finish(job);
        assert_null(strstr(scratch_read("log"), "damaged"));
        assert_null(strstr(scratch_read("log"), "sunder: "));
        kills += status != 0;
        in_saves += scratch_has("run/checkpoints") && strstr(names_in("run/checkpoints"), ".partial");
        if (status == 0) {
            assert_same_run("run", "whole");
            assert_int_equal(scratch_remove("run"), 0);
            span *= 0.9; /* so that this ends, even if the first run was slow */
        }
    }
    assert_exit(start(ranks, scratch_format("%s --out=run", flags)), 0);
    assert_same_run("run", "whole");
    print_message("%d of the kills left a checkpoint unfinished\n", in_saves);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_signal_to_one_rank_brings_a_checkpoint_and_exit_75),
        IN_SCRATCH(kills_at_random_moments_change_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
