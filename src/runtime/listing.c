/* A program as text, for people. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/internal.h"

static void print_expr(FILE *out, const struct call *call) {
    static const char *const results[] = {"store", "sum", "max", "min"};
    const struct expr *expr = call->params;
    fprintf(out, " %d in:", call->n_in);
    for (int i = 0; i < expr->n_terms; i++)
        if (expr->term[i].kind == TERM_APPLY)
            fprintf(out, " %s", scalar_table[expr->term[i].scalar].name);
    fprintf(out, " ->");
    for (int i = 0; i < call->n_out; i++)
        fprintf(out, " %s", results[expr->result[i].combine]);
}

static void print_instruction(FILE *out, const struct executable *e, int index) {
    const struct instruction *in = &e->program.code.at[index];
    const struct transfer *t = &in->transfer;
    fprintf(out, "%5d  %-32s ", index, in->origin);
    if (in->kind == DO_KERNEL) {
        const struct view *result = &in->call.view[in->call.n_in];
        const struct shape shape = box_shape(&result->box);
        fprintf(out, "%-24s %s %s", e->kernel[index].name, dtype_name(result->dtype), shape_text(&shape).s);
        if (!in->call.op)
            print_expr(out, &in->call);
        else if (in->call.epilogue)
            print_expr(out, &in->call.epilogue->call);
    } else if (in->kind == DO_ALLREDUCE) {
        fprintf(out, "%-24s %" PRId64 " bytes among %d ranks", t->blocking ? "all-reduce" : "start all-reduce",
                t->bytes, e->program.teams.at[t->team].size);
    } else if (in->kind == DO_WAIT) {
        fprintf(out, "%-24s for %" PRId64 " to %" PRId64, "wait", in->waits_for.lo, in->waits_for.hi - 1);
    } else {
        fprintf(out, "%-24s %" PRId64 " bytes with rank %d", in->kind == DO_SEND ? "start send" : "start receive",
                t->bytes, t->peer);
    }
    fputc('\n', out);
}

char *executable_listing(const struct executable *executable) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    for (int index = 0; index < executable->program.code.count; index++)
        print_instruction(out, executable, index);
    const bool complete = !ferror(out);
    if (fclose(out) == 0 && complete)
        return text;
    mem_free(text);
    return NULL;
}
