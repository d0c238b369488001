/* Lowering turns tasks into one rank's instructions. Shared by the files that do it; running out of memory is sticky.
 */
#ifndef SUNDER_COMPILE_LOWERING_H
#define SUNDER_COMPILE_LOWERING_H

#include "compile/piece.h"
#include "compile/tasks.h"

/* Another form of a value, kept for later readers: moved to another placement, or copied to another order. */
struct variant {
    struct variant *next;
    bool moved;
    struct placement placement; /* if moved */
    struct piece piece;
};

/* This rank's piece of a value. */
struct held {
    struct piece piece;
    int bucket; /* 1 + the bucket that completes it, or 0 */
    struct variant *variants;
};

/* Partial values that lie side by side in one buffer, for one all-reduce. */
struct bucket {
    enum { BUCKET_FILLING, BUCKET_STARTED, BUCKET_COMPLETE } stage;
    bool urgent;
    int buffer;
    int64_t weight; /* its bytes on rank 0, which all ranks know */
    struct transfer transfer;
    struct range instructions;
};

struct lowering {
    const struct tasks *tasks;
    const struct target *target;
    int rank;
    struct program *program;
    struct pool pool;
    struct held **held; /* by node id */
    LIST(struct bucket) buckets;
    int first_filling; /* no bucket before this one is still filling */
    const char *graph_origin, *origin;
    bool failed;
};

/* emit.c */
void *lower_keep(struct lowering *l, const void *source, size_t bytes); /* a copy that the program owns */
int lower_buffer(struct lowering *l, struct buffer buffer);
struct piece lower_temporary(struct lowering *l, enum dtype dtype, const struct box *box,
                             const struct nesting *nesting);
void lower_hold(struct lowering *l, const struct node *n, const struct piece *piece, int bucket);
void emit_call(struct lowering *l, struct call call, const struct piece *pieces);
void emit_copy(struct lowering *l, const struct piece *from, const struct piece *to);
void emit_identity(struct lowering *l, const struct piece *to, enum combiner combiner); /* 0, or an infinity */
void emit_transfer(struct lowering *l, struct instruction start, struct address address);
void emit_wait(struct lowering *l, struct range instructions);

/* buckets.c */
struct piece lower_result(struct lowering *l, const struct node *n, const struct nesting *nesting);
void buckets_start_full(struct lowering *l);
void buckets_complete(struct lowering *l, int index);

/* fetch.c: the box of an operand that this rank reads, complete and in the given order. */
struct piece lower_operand(struct lowering *l, const struct node *n, int operand, enum order order);

/* lower_fused.c */
void lower_fused(struct lowering *l, const struct task *task);

#endif
