/* Which graphs become attention, and that the op then gives what their plain ops give. */
#include <omp.h>

#include "base/memory.h"
#include "ops/harness.h"

/* second(softmax(formula(first(a, b))), c). The formula has the scores s, and the positions i and j along their last
 * two dims. */
struct spelling {
    struct op_case c;
    const char *first, *second;
    int softmax_axis;
    enum { AS_IS, VALUES_FIRST, TAPPED, SQUARED_TOO } twist;
    bool stays_plain;
};

// clang-format off
static const struct spelling spellings[] = {
    {{"by heads",         .in = {"2 3 5 4", "2 3 7 4", "2 3 7 6"}, .text = "0.3 * s"}, "nhik,nhjk->nhij", "nhik,nhkj->nhij", 3},
    {{"features first",   .in = {"2 3 4 5", "2 3 4 7", "2 3 6 7"}, .text = "s + i * j / 9"}, "nhki,nhkj->nhij", "nhik,nhjk->nhij", 3},
    {{"one head",         .in = {"2 5 4", "2 4 7", "2 7 6"}, .text = "s"}, "nik,nkj->nij", "nik,nkj->nij", 2},
    {{"keys first",       .in = {"2 7 4", "2 5 4", "2 7 6"}, .text = "s + i * j / 9"}, "nik,njk->nij", "nki,nkj->nij", 1},
    {{"values first",     .in = {"2 7 4", "2 5 4", "2 6 7"}, .text = "s"}, "nik,njk->nij", "nik,nkj->nij", 1, VALUES_FIRST},
    {{"two masks",        .in = {"2 5 4", "2 7 4", "2 7 6"}, .text = "(sin(j) + s * 2) * 0.25 + i * j"}, "nik,njk->nij", "nik,nkj->nij", 2},
    {{"a mask of scores", .in = {"2 5 4", "2 7 4", "2 7 6"}, .text = "s + square(s)"}, "nik,njk->nij", "nik,nkj->nij", 2},
    {{"another reader",   .in = {"2 5 4", "2 7 4", "2 7 7"}, .text = "s"}, "nik,njk->nij", "nik,nkj->nij", 2, SQUARED_TOO},
    {{"a row masked out", .in = {"2 5 4", "2 7 4", "2 7 6"}, .text = "s + (i == 2) * -1e30"}, "nik,njk->nij", "nik,nkj->nij", 2},
    {{"wide scores",      .in = {"1 3 1", "1 300 1", "1 300 2"}, .text = "s + (j - 150) * (i - 1) * 8"}, "nik,njk->nij", "nik,nkj->nij", 2},
    {{"a long sequence",  .in = {"1 131 17", "1 203 17", "1 203 70"}, .text = "s + log(j <= 2 * i)"}, "nik,njk->nij", "nik,nkj->nij", 2},
    {{"causal heads",     .in = {"4 131 3", "4 203 3", "4 203 5"}, .text = "s + (j > i) * -1e9"}, "nik,njk->nij", "nik,nkj->nij", 2},
    {{"a wide head",      .in = {"1 3 530", "1 5 530", "1 5 521"}, .text = "0.1 * s"}, "nik,njk->nij", "nik,nkj->nij", 2},
    {{"over the queries", .in = {"2 5 4", "2 7 4", "2 7 6"}, .text = "s"}, "nik,njk->nij", "nik,nkj->nij", 1, .stays_plain = true},
    {{"capped scores",    .in = {"2 5 4", "2 7 4", "2 7 6"}, .text = "tanh(s)"}, "nik,njk->nij", "nik,nkj->nij", 2, .stays_plain = true},
    {{"gated scores",     .in = {"2 5 4", "2 7 4", "2 7 6"}, .text = "s * j"}, "nik,njk->nij", "nik,nkj->nij", 2, .stays_plain = true},
    {{"shared keys",      .in = {"2 5 4", "7 4", "2 7 6"}, .text = "s"}, "nik,jk->nij", "nik,nkj->nij", 2, .stays_plain = true},
    {{"tapped",           .in = {"2 5 4", "2 7 4", "2 7 6"}, .text = "s"}, "nik,njk->nij", "nik,nkj->nij", 2, TAPPED, .stays_plain = true},
};
// clang-format on

static bool fuses;

static struct value build(struct graph *g, const struct op_case *c, const struct value *in) {
    const struct spelling *how = (const struct spelling *)c;
    const struct value s = graph_matmul(g, in[0], in[1], how->first);
    const struct tensor_type *type = graph_type(g, s);
    const struct value i = graph_iota(g, type, type->shape.rank - 2), j = graph_iota(g, type, type->shape.rank - 1);
    struct value p = graph_softmax(g, MAP(g, c->text, s, i, j), AXIS(how->softmax_axis));
    if (how->twist == TAPPED)
        p = graph_expand(g, p, type);
    struct value y =
        how->twist == VALUES_FIRST ? graph_matmul(g, in[2], p, how->second) : graph_matmul(g, p, in[2], how->second);
    if (fuses)
        y = graph_as_attention(g, y);
    return how->twist == SQUARED_TOO ? MAP(g, "y + square(p)", y, p) : y;
}

static void check(const struct spelling *how, const struct outcome *plain, const struct setting *setting) {
    struct trial *trial = trial_create(&how->c, setting, true);
    char *listing = trial_listing(trial);
    if (how->stays_plain != !strstr(listing, ":attention_grad"))
        FAIL("%s is compiled as\n%s", how->c.name, listing);
    struct outcome got = trial_run(trial, NULL);
    expect_same(&how->c, setting->backend, &got, plain, setting->dtype);
    outcome_free(&got);
    mem_free(listing);
    trial_free(trial);
}

TEST(attention_is_found_and_agrees_with_its_plain_ops) {
    struct comm *comm;
    sunder_error err;
    assert_ok(comm_create_world(&comm, &err), &err);
    omp_set_num_threads(3); /* which share a long sequence's one head */
    for (int i = 0; i < COUNT(spellings); i++) {
        struct spelling how = spellings[i];
        how.c.build = build;
        fuses = false;
        struct outcome plain = case_run(&how.c, &(struct setting){comm, .backend = "cpu", DTYPE_F64});
        fuses = true;
        for (int next = 0; next_instruction_set(&next);)
            for (enum dtype dtype = DTYPE_F32; dtype <= DTYPE_F64; dtype++)
                check(&how, &plain, &(struct setting){comm, .backend = "cpu", dtype});
        outcome_free(&plain);
    }
    comm_free(comm);
}

/* Query 1 meets a NaN at key 150, in a tile that is otherwise masked out. */
TEST(a_score_that_is_not_a_number_spoils_its_query_and_no_other) {
    const struct spelling how = {{"NaN",
                                  build,
                                  {"1 3 2", "1 200 2", "1 200 1"},
                                  .text = "s + log(j < 9) + sqrt(abs(i - 1) + abs(j - 150) - 0.5)"},
                                 "nik,njk->nij",
                                 "nik,nkj->nij",
                                 2};
    struct comm *comm;
    sunder_error err;
    assert_ok(comm_create_world(&comm, &err), &err);
    fuses = true;
    for (int next = 0; next_instruction_set(&next);) {
        struct outcome got = case_run(&how.c, &(struct setting){comm, .backend = "cpu", DTYPE_F32});
        assert_true(isfinite(got.tensor[0].at[0]) && isnan(got.tensor[0].at[1]) && isfinite(got.tensor[0].at[2]));
        outcome_free(&got);
    }
    comm_free(comm);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(attention_is_found_and_agrees_with_its_plain_ops),
                                       cmocka_unit_test(a_score_that_is_not_a_number_spoils_its_query_and_no_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
