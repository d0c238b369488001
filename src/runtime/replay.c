/* Runs a program. */
#include "base/clock.h"
#include "runtime/internal.h"

static void *pointer_to(const struct executable *e, struct address address) {
    char *base = e->base[address.buffer];
    return address.offset ? base + address.offset : base; /* an empty feed may be NULL */
}

static void locate_buffers(struct executable *e, const void *const *feeds) {
    for (int b = 0; b < e->program.buffers.count; b++) {
        const struct buffer *buffer = &e->program.buffers.at[b];
        if (buffer->kind == BUFFER_FEED)
            e->base[b] = (char *)feeds[buffer->slot]; /* which no instruction writes */
        else if (buffer->kind != BUFFER_STATE)
            e->base[b] = e->runtime->arena + buffer->offset;
    }
}

static sunder_status run_kernel(struct executable *e, int index, sunder_error *err) {
    const struct instruction *in = &e->program.code.at[index];
    void *data[2 * EXPR_MAX_TERMS];
    for (int i = 0; i < in->n_addresses; i++)
        data[i] = pointer_to(e, in->address[i]);
    const struct kernel *kernel = &e->kernel[index];
    if (kernel->run(kernel, data, e->runtime->arena + in->workspace_offset, err) != SUNDER_OK)
        return error_context(err, "%s", in->origin);
    return SUNDER_OK;
}

static sunder_status all_reduce(struct executable *e, int index, sunder_error *err) {
    const struct instruction *in = &e->program.code.at[index];
    const struct transfer *t = &in->transfer;
    struct comm *comm = e->team[t->team] ? e->team[t->team] : e->runtime->comm;
    const enum comm_op op = t->combine == COMBINE_SUM ? COMM_SUM : t->combine == COMBINE_MAX ? COMM_MAX : COMM_MIN;
    void *data = pointer_to(e, *in->address);
    const int64_t count = t->bytes / dtype_size(t->dtype);
    return t->blocking ? comm_allreduce(comm, data, count, t->dtype, op, err)
                       : comm_start_allreduce(comm, data, count, t->dtype, op, &e->request[index], err);
}

static sunder_status communicate(struct executable *e, int index, sunder_error *err) {
    const struct instruction *in = &e->program.code.at[index];
    const struct transfer *t = &in->transfer;
    struct comm *comm = e->runtime->comm;
    if (in->kind == DO_ALLREDUCE)
        return all_reduce(e, index, err);
    if (in->kind == DO_SEND)
        return comm_start_send(comm, pointer_to(e, *in->address), t->bytes, t->peer, &e->request[index], err);
    if (in->kind == DO_RECEIVE)
        return comm_start_receive(comm, pointer_to(e, *in->address), t->bytes, t->peer, &e->request[index], err);
    sunder_status st = SUNDER_OK;
    for (int64_t i = in->waits_for.lo; i < in->waits_for.hi && st == SUNDER_OK; i++)
        st = comm_wait(comm, &e->request[i], err);
    return st;
}

static void note_time(struct executable *e, int index) {
    if (e->runtime->timing)
        e->clock[index] = seconds_now();
}

sunder_status executable_run(struct executable *executable, const void *const *feeds, sunder_error *err) {
    locate_buffers(executable, feeds);
    sunder_status computed = SUNDER_OK, communicated = SUNDER_OK;
    int oldest = 0; /* no request before this one is open */
    for (int index = 0; index < executable->program.code.count && communicated == SUNDER_OK; index++) {
        note_time(executable, index);
        if (executable->program.code.at[index].kind != DO_KERNEL) {
            communicated = communicate(executable, index, err);
            continue;
        }
        if (computed == SUNDER_OK)
            computed = run_kernel(executable, index, err);

        /* Testing one request lets MPI advance them all. */
        while (oldest < index && !executable->request[oldest].open)
            oldest++;
        communicated = comm_test(executable->runtime->comm, &executable->request[oldest], err);
    }
    note_time(executable, executable->program.code.count);
    return communicated != SUNDER_OK ? communicated : computed;
}

struct box executable_output_box(const struct executable *executable, int slot) {
    return *executable->program.buffers.at[executable->output[slot]].box;
}

const void *executable_output(const struct executable *executable, int slot) {
    return executable->base[executable->output[slot]];
}
