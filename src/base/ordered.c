/* A treap: a search tree by the pairs, and a heap by random priorities, which keep it shallow. */
#include "base/ordered.h"

#include "base/random.h"

struct ordered_node {
    struct pair pair;
    uint64_t priority;
    struct ordered_node *child[2]; /* before, after */
};

static bool precedes(struct pair a, struct pair b) {
    return a.first != b.first ? a.first < b.first : a.second < b.second;
}

bool ordered_add(struct ordered *set, struct pair pair) {
    struct ordered_node *node = set->spare ? set->spare : POOL_NEW(&set->pool, struct ordered_node, 1);
    if (!node)
        return false;
    set->spare = node->child[0];
    *node = (struct ordered_node){pair, random_bits(0, 0, set->added++)};
    struct ordered_node **link = &set->root;
    while (*link && (*link)->priority > node->priority)
        link = &(*link)->child[precedes((*link)->pair, pair)];

    /* The subtree that the node displaces is split into its two children. */
    struct ordered_node **end[2] = {&node->child[0], &node->child[1]};
    for (struct ordered_node *rest = *link; rest;) {
        const int side = precedes(pair, rest->pair);
        *end[side] = rest;
        end[side] = &rest->child[!side];
        rest = rest->child[!side];
    }
    *end[0] = *end[1] = NULL;
    *link = node;
    return true;
}

void ordered_remove(struct ordered *set, struct pair pair) {
    struct ordered_node **link = &set->root;
    while (*link && (precedes((*link)->pair, pair) || precedes(pair, (*link)->pair)))
        link = &(*link)->child[precedes((*link)->pair, pair)];
    struct ordered_node *node = *link;
    if (!node)
        return;

    /* Its children are merged into its place. */
    struct ordered_node **rest = node->child;
    while (rest[0] && rest[1]) {
        const int side = rest[1]->priority > rest[0]->priority;
        *link = rest[side];
        link = &rest[side]->child[!side];
        rest[side] = *link;
    }
    *link = rest[0] ? rest[0] : rest[1];
    node->child[0] = set->spare;
    set->spare = node;
}

bool ordered_find(const struct ordered *set, int64_t first, struct pair *out) {
    bool found = false;
    for (const struct ordered_node *node = set->root; node; node = node->child[node->pair.first < first])
        if (node->pair.first >= first) {
            *out = node->pair;
            found = true;
        }
    return found;
}

void ordered_free(struct ordered *set) {
    pool_free(&set->pool);
    *set = (struct ordered){0};
}
