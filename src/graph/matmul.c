/* y = the sum of a * b over the axes that only they share. An axis that all three have is a batch axis. */
#include <string.h>

#include "graph/op.h"

/* The axes of a tensor, as letters. */
struct labels {
    int count;
    char letter[LOOPS_MAX + 1];
};

static void describe(struct graph *g, const struct node *n, struct description *d) {
    const struct matmul_params *p = n->params;
    if (!operands_agree(g, n))
        return;
    d->rank = p->rank;
    d->n_loops = p->n_loops;
    for (int i = 0; i < 2; i++) {
        const struct shape *operand = graph_shape(g, n->in[i]);
        for (int dim = 0; dim < operand->rank; dim++) {
            const int loop = p->loop_of[i][dim];
            if (d->loop[loop].extent && d->loop[loop].extent != operand->dim[dim])
                graph_fail(g, SUNDER_ERR_SHAPE, "cannot multiply shapes %s and %s",
                           shape_text(graph_shape(g, n->in[0])).s, shape_text(graph_shape(g, n->in[1])).s);
            d->loop[loop].extent = operand->dim[dim];
            d->loop[loop].role = p->role[loop];
            d->loop[loop].combine = loop < p->rank ? COMBINE_NONE : COMBINE_SUM;
            d->reads[i][dim] = along(loop);
        }
    }
}

static int find(const struct labels *labels, char letter) {
    const char *at = strchr(labels->letter, letter);
    return at ? (int)(at - labels->letter) : -1;
}

/* For a gradient, letter 'a' + i stands for loop i of the `forward` node. */
static struct value contract(struct graph *g, const struct value *in, const struct labels *operand,
                             const struct labels *result, const struct node *forward) {
    struct matmul_params p = {.rank = result->count};
    struct labels loops = *result;
    for (int i = 0; i < 2; i++)
        for (int dim = 0; dim < operand[i].count; dim++) {
            if (find(&loops, operand[i].letter[dim]) < 0) {
                if (loops.count == LOOPS_MAX)
                    return graph_fail(g, SUNDER_ERR_SHAPE, "a product has more than %d axes", LOOPS_MAX);
                loops.letter[loops.count++] = operand[i].letter[dim];
            }
            p.loop_of[i][dim] = find(&loops, operand[i].letter[dim]);
        }
    p.n_loops = loops.count;
    for (int loop = 0; forward && loop < loops.count; loop++)
        p.role[loop] = forward->loop[loops.letter[loop] - 'a'].role;
    return graph_add(g, &op_matmul, 2, in, &p);
}

/* Each gradient is the product of dy and the other operand, with the same letters. */
static void grad(struct graph *g, const struct node *n, struct value dy, struct value *dx) {
    const struct matmul_params *p = n->params;
    struct labels operand[2] = {0}, result = {.count = p->rank};
    for (int dim = 0; dim < p->rank; dim++)
        result.letter[dim] = (char)('a' + dim);
    for (int i = 0; i < 2; i++)
        for (; operand[i].count < graph_shape(g, n->in[i])->rank; operand[i].count++)
            operand[i].letter[operand[i].count] = (char)('a' + p->loop_of[i][operand[i].count]);
    dx[0] = contract(g, (struct value[]){dy, n->in[1]}, (struct labels[]){result, operand[1]}, &operand[0], n);
    dx[1] = contract(g, (struct value[]){dy, n->in[0]}, (struct labels[]){result, operand[0]}, &operand[1], n);
}

const struct op_def op_matmul = {"matmul", OP_KERNEL, sizeof(struct matmul_params), describe, grad};

/* Reads distinct letters up to `end`, and returns what follows that; NULL if the text is anything else. */
static const char *read_labels(const char *text, const char *end, struct labels *labels) {
    for (; text && *text && !strchr(",-", *text); text++) {
        if (labels->count == LOOPS_MAX || find(labels, *text) >= 0)
            return NULL;
        labels->letter[labels->count++] = *text;
    }
    return text && strncmp(text, end, strlen(end)) == 0 ? text + strlen(end) : NULL;
}

struct value graph_matmul(struct graph *g, struct value a, struct value b, const char *notation) {
    struct labels term[3] = {0};
    const char *rest = read_labels(read_labels(read_labels(notation, ",", &term[0]), "->", &term[1]), "", &term[2]);
    bool valid = rest && !*rest;
    for (int i = 0; i < 3; i++)
        for (const char *letter = term[i].letter; *letter; letter++)
            valid &= find(&term[(i + 1) % 3], *letter) >= 0 || find(&term[(i + 2) % 3], *letter) >= 0;
    if (!valid || term[0].count != graph_shape(g, a)->rank || term[1].count != graph_shape(g, b)->rank)
        return graph_fail(g, SUNDER_ERR_SHAPE, "\"%s\" is no product of shapes %s and %s", notation,
                          shape_text(graph_shape(g, a)).s, shape_text(graph_shape(g, b)).s);
    return contract(g, (struct value[]){a, b}, term, &term[2], NULL);
}
