/* The order of the tasks. The forward and backward passes keep the order in which they were built. A deferred task,
 * such as an optimizer's update, runs as soon as it can, while its gradient is in cache and before the next needs
 * memory; but if it would wait for an all-reduce it runs last, so that the transfer overlaps with everything else.
 * The update of sharded weights waits for only two more kernels, or every whole gradient would be kept to the end.
 * Where any state is split, so does a scalar, since all updates may depend on one: whether the loss is finite.
 * What waits for a second all-reduce runs after all that waits for only one. Inversions that have owners all run when
 * the last is ready, or a rank would wait for another's inverse before it began its own. */
#include <stdlib.h>
#include <string.h>

#include "compile/tasks.h"

enum { LARGE_ENTRIES = 1 << 18 };

struct slot {
    int64_t time;
    int position, task;
};

struct scheduler {
    const struct tasks *t;
    int64_t *time;      /* by task */
    int64_t *last_read; /* by the id of a state */
    int64_t end;        /* later than every position */
    int64_t inversions; /* the time of those that have owners */
    int task;           /* the one being timed */
    bool splits_state;
    int *next_kernel; /* by position: that of the first kernel after it, or else the last */
};

/* Whether the task in hand needs only a part of a large value, so that running it soon frees memory. */
static bool keeps_a_shard(const struct scheduler *s, const struct fate *input) {
    const struct placement reader = placement_of_result(s->t->layout, s->t->fate[s->t->list.at[s->task].first].node);
    const struct placement whole = placement_of_result(s->t->layout, input->node);
    return shape_entries(&input->node->type.shape) >= LARGE_ENTRIES && placement_is_split(&reader) &&
           (reader.rank != whole.rank || !placement_equal(&reader, &whole));
}

static bool is_wanted_soon(const struct scheduler *s, const struct fate *input) {
    return shape_entries(&input->node->type.shape) == 1 ? s->splits_state : keeps_a_shard(s, input);
}

static bool splits_state(const struct tasks *t) {
    for (int id = 0; id < graph_size(t->g); id++) {
        const struct node *n = t->fate[id].node;
        if (!n || n->op != &op_assign)
            continue;
        const struct placement placement = placement_of_result(t->layout, n);
        if (placement_is_split(&placement))
            return true;
    }
    return false;
}

static void find_next_kernels(struct scheduler *s) {
    for (int position = graph_size(s->t->g) - 1, next = position; position >= 0; position--) {
        const struct node *n = s->t->fate[position].node;
        s->next_kernel[position] = next;
        if (n && n->self.id == position && n->op->kind == OP_KERNEL)
            next = position;
    }
}

/* The position by which so many more kernels have run. */
static int64_t after_kernels(const struct scheduler *s, int64_t position, int kernels) {
    for (; kernels > 0 && position < graph_size(s->t->g); kernels--)
        position = s->next_kernel[position];
    return position;
}

static void wait_for(struct fate *input, void *context) {
    struct scheduler *s = context;
    int64_t ready = s->time[input->task];
    if (!input->urgent && partial_team(s->t->layout, input->node, 0).size > 1)
        ready = ready < s->end && is_wanted_soon(s, input) ? after_kernels(s, ready, 2) : ready + s->end;
    s->time[s->task] = max64(s->time[s->task], ready);
}

static void note_read(struct fate *input, void *context) {
    struct scheduler *s = context;
    s->last_read[input->viewed_state] = max64(s->last_read[input->viewed_state], s->time[s->task]);
}

static bool is_owned_inversion(const struct tasks *t, int task) {
    const struct node *n = t->fate[t->list.at[task].first].node;
    if (n->op != &op_inverse)
        return false;
    const struct placement placement = placement_of_result(t->layout, n);
    return placement_is_split(&placement);
}

static void choose_time(struct scheduler *s, int index) {
    const struct task *task = &s->t->list.at[index];
    const struct fate *fate = s->t->fate, *first = &fate[task->first];
    s->task = index;
    s->time[index] = first->deferred ? 0 : task->position;
    if (is_owned_inversion(s->t, index))
        s->time[index] = max64(s->time[index], s->inversions);
    for (int id = task->first; id; id = fate[id].next) {
        const struct node *n = fate[id].node;
        tasks_visit_inputs(s->t, n, wait_for, s);
        if (n->op == &op_assign)
            s->time[index] = max64(s->time[index], s->last_read[((const struct assign_params *)n->params)->state.id]);
    }
    for (int id = task->first; id; id = fate[id].next)
        tasks_visit_inputs(s->t, fate[id].node, note_read, s);
}

/* Of slots in the order of their positions. Returns the first time at which every owned inversion is ready, or 0. */
static int64_t choose_times(struct scheduler *s, struct slot *slots) {
    int64_t ready = 0;
    memset(s->last_read, 0, (size_t)graph_size(s->t->g) * sizeof *s->last_read);
    for (struct slot *slot = slots; slot < slots + s->t->list.count; slot++) {
        choose_time(s, slot->task);
        slot->time = s->time[slot->task];
        if (is_owned_inversion(s->t, slot->task))
            ready = max64(ready, max64(slot->time + 1, s->end));
    }
    return ready;
}

static int compare_slots(const void *left, const void *right) {
    const struct slot *a = left, *b = right;
    if (a->time != b->time)
        return a->time > b->time ? 1 : -1;
    return a->position != b->position ? a->position - b->position : a->task - b->task;
}

bool tasks_schedule(struct tasks *t) {
    const int count = t->list.count, size = graph_size(t->g);
    struct scheduler s = {t, NEW(int64_t, count), NEW(int64_t, size), .end = 2 * (int64_t)size,
                          .splits_state = splits_state(t)};
    struct slot *slots = NEW(struct slot, count);
    t->order = NEW(int, count);
    s.next_kernel = NEW(int, size);
    const bool allocated = s.next_kernel && s.time && s.last_read && slots && t->order;
    if (allocated) {
        find_next_kernels(&s);
        for (int i = 0; i < count; i++)
            slots[i] = (struct slot){0, t->list.at[i].position, i};
        qsort(slots, (size_t)count, sizeof *slots, compare_slots);
        s.inversions = choose_times(&s, slots);
        if (s.inversions)
            choose_times(&s, slots);
        qsort(slots, (size_t)count, sizeof *slots, compare_slots);
        for (int i = 0; i < count; i++)
            t->order[i] = slots[i].task;
    }
    mem_free(s.next_kernel);
    mem_free(s.time);
    mem_free(s.last_read);
    mem_free(slots);
    return allocated;
}
