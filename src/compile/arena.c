/* The memory plan: one walk over the program, which takes each buffer from the arena at its first use and gives it back
 * after its last. The smallest gap that fits is used, and an expression writes over an input that dies with it. */
#include <string.h>

#include "base/ordered.h"
#include "compile/program.h"

#define ARENA_MAX_BYTES (INT64_C(1) << 60)

struct life {
    enum { UNBORN, ALIVE, GONE } stage;
    int last_use;
};

struct planner {
    struct program *program;
    struct life *life;              /* by buffer */
    struct ordered by_size, by_end; /* the gaps, which never touch: (length, start) and (end, start) */
    bool failed;
};

static int64_t padded(int64_t bytes) {
    return round_up(bytes, MEM_ALIGNMENT);
}

static void add_gap(struct planner *p, struct range gap) {
    if (range_length(gap) > 0 && !p->failed)
        p->failed = !ordered_add(&p->by_size, (struct pair){range_length(gap), gap.lo}) ||
                    !ordered_add(&p->by_end, (struct pair){gap.hi, gap.lo});
}

static void remove_gap(struct planner *p, struct range gap) {
    ordered_remove(&p->by_size, (struct pair){range_length(gap), gap.lo});
    ordered_remove(&p->by_end, (struct pair){gap.hi, gap.lo});
}

/* Removes the gaps that touch a range, and returns it widened by them. */
static struct range absorb_gaps(struct planner *p, struct range range) {
    for (struct pair gap; ordered_find(&p->by_end, range.lo, &gap) && gap.second <= range.hi;) {
        remove_gap(p, (struct range){gap.second, gap.first});
        range = (struct range){min64(range.lo, gap.second), max64(range.hi, gap.first)};
    }
    return range;
}

static int64_t take(struct planner *p, int64_t bytes) {
    bytes = padded(bytes);
    struct pair best;
    if (ordered_find(&p->by_size, bytes, &best)) {
        const struct range gap = {best.second, best.second + best.first};
        remove_gap(p, gap);
        add_gap(p, (struct range){gap.lo + bytes, gap.hi});
        return gap.lo;
    }
    const int64_t end = p->program->arena_bytes, offset = absorb_gaps(p, (struct range){end, end}).lo;
    p->program->arena_bytes = min64(offset + bytes, ARENA_MAX_BYTES); /* which no machine can then allocate */
    return offset;
}

static void give_back(struct planner *p, int64_t offset, int64_t bytes) {
    if (bytes > 0)
        add_gap(p, absorb_gaps(p, (struct range){offset, offset + padded(bytes)}));
}

static bool same_entries(const struct call *call, const struct address *address, int a, int b) {
    const struct view *x = &call->view[a], *y = &call->view[b];
    return address[a].offset == address[b].offset && x->dtype == y->dtype &&
           memcmp(x->stride, y->stride, (size_t)x->box.rank * sizeof *x->stride) == 0;
}

/* A buffer that dies in this expression or epilogue, and whose entries are read just where those of the instruction's
 * address `written` are; or -1. */
static int overwritable(const struct planner *p, int index, int written) {
    const struct instruction *in = &p->program->code.at[index];
    const struct buffer *buffers = p->program->buffers.at;
    const struct call *call = in->call.epilogue ? &in->call.epilogue->call : &in->call;
    const int first = in->n_addresses - call->n_in - call->n_out, output = written - first;
    if (in->kind != DO_KERNEL || call->op || output < call->n_in ||
        ((const struct expr *)call->params)->result[output - call->n_in].combine != COMBINE_NONE)
        return -1;
    const struct address *address = in->address + first;
    for (int i = 0; i < call->n_in; i++) {
        const int b = address[i].buffer;
        bool fits = buffers[b].kind == BUFFER_ARENA && p->life[b].stage == ALIVE && p->life[b].last_use == index &&
                    buffers[b].bytes == buffers[address[output].buffer].bytes;
        for (int j = -first; fits && j < call->n_in; j++) /* the op's own views come first, and must not have it */
            fits = address[j].buffer != b || (j >= 0 && same_entries(call, address, j, output));
        if (fits)
            return b;
    }
    return -1;
}

static void allocate(struct planner *p, int index) {
    struct instruction *in = &p->program->code.at[index];
    for (int i = 0; i < in->n_addresses; i++) {
        const int b = in->address[i].buffer;
        struct buffer *buffer = &p->program->buffers.at[b];
        if (p->life[b].stage != UNBORN || buffer->kind == BUFFER_STATE || buffer->kind == BUFFER_FEED)
            continue;
        const int dying = overwritable(p, index, i);
        if (dying >= 0)
            p->life[dying].stage = GONE;
        buffer->offset = dying >= 0 ? p->program->buffers.at[dying].offset : take(p, buffer->bytes);
        p->life[b].stage = ALIVE;
    }
    if (in->workspace > 0) {
        in->workspace_offset = take(p, in->workspace);
        give_back(p, in->workspace_offset, in->workspace);
    }
}

static void release(struct planner *p, const struct instruction *user, int index) {
    for (int i = 0; i < user->n_addresses; i++) {
        const struct buffer *buffer = &p->program->buffers.at[user->address[i].buffer];
        struct life *life = &p->life[user->address[i].buffer];
        if (buffer->kind == BUFFER_ARENA && life->stage == ALIVE && life->last_use == index) {
            life->stage = GONE;
            give_back(p, buffer->offset, buffer->bytes);
        }
    }
}

sunder_status program_plan_memory(struct program *program, sunder_error *err) {
    struct planner p = {program, NEW(struct life, program->buffers.count)};
    if (!p.life)
        return error_memory(err);
    const struct instruction *code = program->code.at;
    for (int index = 0; index < program->code.count; index++)
        for (int i = 0; i < code[index].n_addresses; i++) {
            struct life *life = &p.life[code[index].address[i].buffer];
            const int until = code[index].kind == DO_KERNEL ? index : code[index].transfer.done_at;
            life->last_use = (int)max64(life->last_use, until);
        }
    program->arena_bytes = 0;
    for (int index = 0; index < program->code.count; index++) {
        allocate(&p, index);
        release(&p, &code[index], index);
        for (int64_t waited = code[index].waits_for.lo; waited < code[index].waits_for.hi; waited++)
            release(&p, &code[waited], index);
    }
    mem_free(p.life);
    ordered_free(&p.by_size);
    ordered_free(&p.by_end);
    return p.failed ? error_memory(err) : SUNDER_OK;
}
