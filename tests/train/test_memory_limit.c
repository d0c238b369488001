/* --memory_limit on four ranks, each with a working directory of its own. */
#include <sunder/mpi.h>

#include "train/planned.h"

static sunder_context *alone, *together;

TEST(a_sample_that_one_rank_refuses_trains_on_four) {
    struct outcome outcome = run_on(alone, VOLUME, "--memory_limit=8 --max_steps=1 --out=refused");
    assert_false(outcome.started);
    assert_int_equal(outcome.status, SUNDER_ERR_INPUT);
    assert_contains(outcome.err.message, "the limit is 8 MiB; try more ranks");
    assert_false(scratch_has("refused"));

    outcome = run_on(together, VOLUME, "--memory_limit=8 --max_steps=1 --out=refused --parallel=data");
    assert_false(outcome.started);
    assert_contains(outcome.err.message, "on 4 rank(s) the largest needs");

    outcome = run_on(together, VOLUME, "--memory_limit=8 --max_steps=2 --out=four");
    assert_ok(outcome.status, &outcome.err);
    if (sunder_context_rank(together) != 0)
        return;
    assert_contains(outcome.progress, "depth=");
    outcome = run_on(alone, VOLUME, "--max_steps=2 --out=one");
    assert_ok(outcome.status, &outcome.err);
    const double expected = event_number(scratch_events("one", NULL), 1, "objective");
    assert_near(event_number(scratch_events("four", NULL), 1, "objective"), expected, 1e-4 * expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH(a_sample_that_one_rank_refuses_trains_on_four)};
    RUN_TOGETHER_AND_ALONE(tests, together, alone);
}
