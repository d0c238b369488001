/* Attention of one head, in tiles of keys by queries that stay in cache. Vectors run along the queries, so a softmax
 * needs no sum across lanes, and it keeps a running maximum from tile to tile. Names that end in _t are transposed:
 * features or keys by queries. */
#include "backend/cpu/attention.h"

#include <float.h>

#include "backend/cpu/simd/exp.h"
#include "backend/cpu/simd/head_moves.h"

enum { QUERIES = ATTENTION_TILE_QUERIES, KEYS = 16 * PRODUCT_ROWS };
enum { TOP, TOTAL, DOT }; /* the rows of `statistics_t` */

struct work {
    const struct head *head;
    struct range queries, keys; /* the present tile */
    struct block k, v, dk, dv;  /* of all the keys */
    struct block q, q_t, dy, dy_t, statistics_t;
    struct block p_t, ds_t;
    struct block sum_t; /* y or dq */
    struct block rows;  /* what is about to be transposed, or has just been */
    int64_t entries;
    struct wanted *wanted;
};

static struct work lay_out(const struct head *h, real *workspace) {
    struct work w = {h};
    const int64_t d = h->key_features, e = h->value_features, backward = h->backward;
    w.k = block_take(workspace, &w.entries, h->keys, d);
    w.v = block_take(workspace, &w.entries, h->keys, e);
    w.dk = block_take(workspace, &w.entries, backward * h->keys, d);
    w.dv = block_take(workspace, &w.entries, backward * h->keys, e);
    w.q = block_take(workspace, &w.entries, QUERIES, d);
    w.q_t = block_take(workspace, &w.entries, d, QUERIES);
    w.dy = block_take(workspace, &w.entries, backward * QUERIES, e);
    w.dy_t = block_take(workspace, &w.entries, backward * e, QUERIES);
    w.statistics_t = block_take(workspace, &w.entries, DOT + 1, QUERIES);
    w.p_t = block_take(workspace, &w.entries, KEYS, QUERIES);
    w.ds_t = block_take(workspace, &w.entries, backward * KEYS, QUERIES);
    w.sum_t = block_take(workspace, &w.entries, max64(d, e), QUERIES);
    w.rows = block_take(workspace, &w.entries, QUERIES, max64(KEYS, max64(d, e)));
    return w;
}

static int64_t workspace_bytes(const struct head *h) {
    return lay_out(h, NULL).entries * (int64_t)sizeof(real);
}

/* ---- Between the tensors and the workspace ---- */

/* Some columns of the tile's queries, as they are and transposed. */
static void load_queries(const struct work *w, struct block to, struct block to_t, enum attention_tensor x,
                         struct range cols) {
    head_load(to, &w->head->matrix[x], w->queries, cols);
    block_transpose(to_t, to, (struct tile){range_length(w->queries), range_length(cols)});
}

static void store_queries(const struct work *w, enum attention_tensor x, int64_t cols, struct block from_t) {
    if (!w->head->matrix[x].data)
        return;
    block_transpose(w->rows, from_t, (struct tile){cols, range_length(w->queries)});
    head_store(&w->head->matrix[x], w->queries, cols, w->rows);
}

/* ---- One tile ---- */

/* Each loop over the queries takes a vector at a time, and runs down that column of a block. */
#define FOR_EACH_QUERY(i, w) for (int64_t i = 0, end_ = range_length((w)->queries); (i) < end_; (i) += LANES)

INLINE void scale_column(struct block b, int64_t rows, int64_t col, vec factor) {
    for (int64_t r = 0; r < rows; r++)
        vec_store(block_row(b, r) + col, factor * vec_load(block_row(b, r) + col));
}

/* to_t (+)= the tile's rows of x, times from_t */
static void multiply_keys(const struct work *w, struct block to_t, struct block x, struct block from_t,
                          int64_t features, bool accumulate) {
    block_multiply(&(struct block_product){to_t, block_from(x, w->keys.lo), from_t, range_length(w->keys),
                                           range_length(w->queries), features, w->wanted, .accumulate = accumulate});
}

/* Both passes find the very same scores, so none exceeds the maximum that the forward pass has kept. */
static void find_scores(const struct work *w) {
    const bool masked = w->head->matrix[ATTENTION_MASK].data;
    if (masked)
        load_queries(w, w->rows, w->p_t, ATTENTION_MASK, w->keys);
    multiply_keys(w, w->p_t, w->k, w->q_t, w->head->key_features, masked);
}

/* sum_t += the transpose of the tile's rows of x, times weights_t */
static void sum_over_keys(const struct work *w, struct block x, int64_t features, struct block weights_t) {
    block_multiply(&(struct block_product){w->sum_t, block_from(x, w->keys.lo), weights_t, features,
                                           range_length(w->queries), range_length(w->keys), w->wanted,
                                           .transposed = true, .accumulate = w->keys.lo > 0});
}

/* The tile's rows of `to` += weights_t times x */
static void sum_over_queries(const struct work *w, struct block to, struct block weights_t, struct block x,
                             int64_t features, bool accumulate) {
    block_multiply(&(struct block_product){block_from(to, w->keys.lo), weights_t, x, range_length(w->keys), features,
                                           range_length(w->queries), w->wanted, .accumulate = accumulate});
}

/* Whether every probability of the tile is 0, as a causal mask makes nearly half of them. The first tile never counts,
 * since it starts the sums. */
static bool is_masked_out(const struct work *w) {
    const int64_t keys = range_length(w->keys), queries = range_length(w->queries);
    if (!w->head->matrix[ATTENTION_MASK].data || w->keys.lo == 0)
        return false;
    const real *top = block_row(w->statistics_t, TOP);
    for (int64_t j = 0; j < keys; j++) {
        const real *scores = block_row(w->p_t, j);
        lane_int counts = 0;
        for (int64_t i = 0; i < queries; i++)
            counts |= !(scores[i] - top[i] < EXP_ZERO_BELOW);
        if (counts)
            return false;
    }
    return true;
}

/* e = exp(score - top) for the next few keys. */
INLINE void exp_scores(vec e[EXP_VECTORS], struct block scores_t, int64_t key, int64_t query, vec top) {
    FOR_EACH_VECTOR (v)
        e[v] = vec_load(block_row(scores_t, key + v) + query) - top;
    exp_nonpositive(e);
}

INLINE vec largest_score(struct block scores_t, int64_t keys, int64_t query, vec least) {
    vec top[EXP_VECTORS];
    FOR_EACH_VECTOR (v)
        top[v] = least;
    for (int64_t j = 0; j < keys; j += EXP_VECTORS)
        FOR_EACH_VECTOR (v)
            top[v] = vec_larger(vec_load(block_row(scores_t, j + v) + query), top[v]);
    FOR_EACH_VECTOR (v)
        least = vec_larger(top[v], least);
    return least;
}

/* Turns scores into exp(score - top). Where the top has risen, what has been summed so far shrinks to match. The top
 * starts finite, so that a tile that is all masked with -infinity adds zeros. */
static void exponentiate(const struct work *w) {
    const struct block p_t = w->p_t;
    const int64_t keys = range_length(w->keys);
    const bool first = w->keys.lo == 0;
    FOR_EACH_QUERY (i, w) {
        real *tops = block_row(w->statistics_t, TOP) + i, *totals = block_row(w->statistics_t, TOTAL) + i;
        for (int64_t j = keys; j % EXP_VECTORS; j++)
            vec_store(block_row(p_t, j) + i, vec_splat(-INFINITY));
        const vec before = first ? vec_splat(REAL_BITS == 32 ? -FLT_MAX : (real)-DBL_MAX) : vec_load(tops);
        const vec top = largest_score(p_t, keys, i, before);
        vec total = {0}, e[EXP_VECTORS] = {before - top};
        if (!first) {
            exp_nonpositive(e);
            total = e[0] * vec_load(totals);
            scale_column(w->sum_t, w->head->value_features, i, e[0]);
        }
        for (int64_t j = 0; j < keys; j += EXP_VECTORS) {
            exp_scores(e, p_t, j, i, top);
            FOR_EACH_VECTOR (v) {
                vec_store(block_row(p_t, j + v) + i, e[v]);
                total += e[v];
            }
        }
        vec_store(tops, top);
        vec_store(totals, total);
    }
}

/* Turns scores into probabilities p, and their gradient dp into that of the scores: p * (dp - the sum of p * dp). */
static void differentiate_softmax(const struct work *w) {
    const struct block p_t = w->p_t, ds_t = w->ds_t;
    const int64_t keys = range_length(w->keys);
    FOR_EACH_QUERY (i, w) {
        const real *statistics = w->statistics_t.at + i;
        const int64_t pitch = w->statistics_t.pitch;
        for (int64_t j = 0; j < keys; j += EXP_VECTORS) {
            vec e[EXP_VECTORS];
            exp_scores(e, p_t, j, i, vec_load(statistics + TOP * pitch));
            const vec reciprocal = vec_load(statistics + TOTAL * pitch), dot = vec_load(statistics + DOT * pitch);
            FOR_EACH_VECTOR (v) {
                real *ds = block_row(ds_t, j + v) + i;
                vec_store(block_row(p_t, j + v) + i, reciprocal * e[v]);
                vec_store(ds, reciprocal * e[v] * (vec_load(ds) - dot));
            }
        }
    }
}

/* ---- Some queries, against all the keys ---- */

static bool next_tile(struct range *tile, int64_t size, int64_t end) {
    *tile = (struct range){tile->hi, min64(tile->hi + size, end)};
    return tile->lo < end;
}

static void forward(struct work *w) {
    const struct head *h = w->head;
    while (next_tile(&w->keys, KEYS, h->keys)) {
        find_scores(w);
        if (is_masked_out(w))
            continue;
        exponentiate(w);
        sum_over_keys(w, w->v, h->value_features, w->p_t);
    }
    FOR_EACH_QUERY (i, w) {
        real *totals = block_row(w->statistics_t, TOTAL) + i;
        vec_store(totals, 1 / vec_load(totals));
        scale_column(w->sum_t, h->value_features, i, vec_load(totals));
    }
    store_queries(w, ATTENTION_Y, h->value_features, w->sum_t);
    store_queries(w, ATTENTION_STATISTICS, DOT, w->statistics_t);
}

/* The sum of p * dp over the keys is that of y * dy over the features. */
static void find_dots(const struct work *w) {
    const int64_t features = w->head->value_features;
    load_queries(w, w->rows, w->sum_t, ATTENTION_Y, (struct range){0, features});
    FOR_EACH_QUERY (i, w) {
        vec dot = {0};
        for (int64_t f = 0; f < features; f++)
            dot += vec_load(block_row(w->sum_t, f) + i) * vec_load(block_row(w->dy_t, f) + i);
        vec_store(block_row(w->statistics_t, DOT) + i, dot);
    }
}

static void backward(struct work *w, bool accumulate) {
    const struct head *h = w->head;
    load_queries(w, w->dy, w->dy_t, ATTENTION_DY, (struct range){0, h->value_features});
    load_queries(w, w->rows, w->statistics_t, ATTENTION_STATISTICS, (struct range){0, DOT});
    find_dots(w);
    while (next_tile(&w->keys, KEYS, h->keys)) {
        find_scores(w);
        if (is_masked_out(w)) {
            if (!accumulate) {
                block_clear(w->dk, w->keys);
                block_clear(w->dv, w->keys);
            }
            continue;
        }
        multiply_keys(w, w->ds_t, w->v, w->dy_t, h->value_features, false);
        differentiate_softmax(w);
        sum_over_queries(w, w->dv, w->p_t, w->dy, h->value_features, accumulate);
        sum_over_queries(w, w->dk, w->ds_t, w->q, h->key_features, accumulate);
        sum_over_keys(w, w->k, h->key_features, w->ds_t);
    }
    store_queries(w, ATTENTION_DQ, h->key_features, w->sum_t);
}

static void scale_rows(struct block b, struct range rows, int64_t cols, double factor) {
    for (int64_t c = 0; c < cols; c += LANES)
        scale_column(block_from(b, rows.lo), range_length(rows), c, vec_splat((real)factor));
}

/* While a tile of queries is worked on: its results, the next tile's operands, and its share of the keys' tensors. */
static void look_ahead(const struct work *w, const struct head *next, struct range queries) {
    const struct head *h = w->head, *coming = w->queries.hi < queries.hi ? h : next;
    const int64_t d = h->key_features, e = h->value_features, first = coming == h ? w->queries.hi : queries.lo;
    const int64_t tiles = ceil_div(range_length(queries), QUERIES), tile = (w->queries.lo - queries.lo) / QUERIES;
    const struct range keys = {h->keys * tile / tiles, h->keys * (tile + 1) / tiles};
    const struct range rows = {first, min64(first + QUERIES, queries.hi)};
    w->wanted->count = 0;
    head_want(w->wanted, next, ATTENTION_K, keys, d);
    head_want(w->wanted, next, ATTENTION_V, keys, e);
    head_want(w->wanted, h, ATTENTION_DK, keys, d);
    head_want(w->wanted, h, ATTENTION_DV, keys, e);
    head_want(w->wanted, coming, ATTENTION_Q, rows, d);
    head_want(w->wanted, coming, ATTENTION_DY, rows, e);
    head_want(w->wanted, h, ATTENTION_DQ, w->queries, d);
    head_want(w->wanted, h->backward ? coming : h, ATTENTION_Y, h->backward ? rows : w->queries, e);
}

/* The keys carry the scale, which the scores and dq thus get for nothing. */
static void attend(const struct head *h, const struct head *next, struct range queries, void *workspace) {
    struct work w = lay_out(h, workspace);
    w.wanted = &(struct wanted){0};
    const struct range keys = {0, h->keys}, key_features = {0, h->key_features};
    head_load(w.k, &h->matrix[ATTENTION_K], keys, key_features);
    scale_rows(w.k, keys, h->key_features, h->scale);
    head_load(w.v, &h->matrix[ATTENTION_V], keys, (struct range){0, h->value_features});
    for (w.queries.hi = queries.lo; next_tile(&w.queries, QUERIES, queries.hi);) {
        load_queries(&w, w.q, w.q_t, ATTENTION_Q, key_features);
        look_ahead(&w, next, queries);
        w.keys = (struct range){0};
        if (h->backward)
            backward(&w, w.queries.lo > queries.lo);
        else
            forward(&w);
    }
}

static void store_total(const struct work *w, int count, enum attention_tensor x, struct block sums, int64_t cols,
                        double factor) {
    for (int64_t j = w->keys.lo; w->head->matrix[x].data && j < w->keys.hi; j++) {
        real *row = block_row(sums, j);
        for (int64_t c = 0; c < cols; c += LANES) {
            vec total = vec_load(row + c);
            for (int other = 1; other < count; other++)
                total += vec_load(row + other * w->entries + c);
            vec_store(row + c, (real)factor * total);
        }
        head_store(&w->head->matrix[x], (struct range){j, j + 1}, cols, block_from(sums, j));
    }
}

static void collect(const struct head *h, struct range keys, void *workspaces, int count) {
    struct work w = lay_out(h, workspaces);
    w.keys = keys;
    store_total(&w, count, ATTENTION_DK, w.dk, h->key_features, h->scale);
    store_total(&w, count, ATTENTION_DV, w.dv, h->value_features, 1);
}

const struct simd_attention FOR_THIS_SET(simd_attention_) = {workspace_bytes, attend, collect};
