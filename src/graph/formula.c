/* Reads the formulas of MAP and of the scalar table, by recursive descent, straight into nodes. */
#include <ctype.h>
#include <float.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "graph/builder.h"
#include "graph/map.h"

struct parser {
    struct graph *g;
    const char *formula, *at;
    const char *names;
    int count;
    const struct value *values;
};

/* From the loosest binding to the tightest. A symbol stands before any that it starts with. */
static const struct infix {
    const char *symbol;
    int level;
    enum scalar scalar;
    bool swap;
} infixes[] = {
    {"<=", 0, SCALAR_less_equal}, {">=", 0, SCALAR_less_equal, true},
    {"<", 0, SCALAR_less},        {">", 0, SCALAR_less, true},
    {"==", 0, SCALAR_equal},      {"!=", 0, SCALAR_not_equal},
    {"+", 1, SCALAR_add},         {"-", 1, SCALAR_sub},
    {"*", 2, SCALAR_mul},         {"/", 2, SCALAR_div},
};

static struct value parse_from_level(struct parser *p, int level);

static struct value malformed(struct parser *p) {
    return graph_fail(p->g, SUNDER_ERR_INPUT, "formula \"%s\" makes no sense from \"%s\" on", p->formula, p->at);
}

static bool accept(struct parser *p, const char *symbol) {
    p->at += strspn(p->at, " ");
    const bool found = strncmp(p->at, symbol, strlen(symbol)) == 0;
    p->at += found ? strlen(symbol) : 0;
    return found;
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool same_word(const char *a, const char *b) {
    return word_length(a) == word_length(b) && strncmp(a, b, word_length(a)) == 0;
}

static struct value parse_number(struct parser *p) {
    const locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* the host's may have a decimal comma */
    if (!c)
        return graph_fail_memory(p->g);
    char *end;
    const double number = strtod_l(p->at, &end, c);
    freelocale(c);
    p->at = end;
    return graph_scalar(p->g, number);
}

static struct value parse_call(struct parser *p, const char *name) {
    for (enum scalar scalar = 0; scalar < SCALAR_COUNT; scalar++) {
        if (!same_word(name, scalar_table[scalar].name))
            continue;
        struct value operands[SCALAR_MAX_ARITY] = {0};
        for (int i = 0; i < scalar_table[scalar].arity; i++) {
            operands[i] = parse_from_level(p, 0);
            if (!accept(p, i + 1 < scalar_table[scalar].arity ? "," : ")"))
                return malformed(p);
        }
        return graph_apply(p->g, scalar, operands);
    }
    p->at = name;
    return malformed(p);
}

static struct value look_up(struct parser *p, const char *name) {
    const char *candidate = p->names;
    for (int i = 0; i < p->count; i++, candidate += strcspn(candidate, ",")) {
        candidate += strspn(candidate, ", ");
        if (same_word(name, candidate))
            return p->values[i];
    }
    if (same_word(name, "epsilon") && p->count > 0)
        return graph_scalar(p->g, graph_type(p->g, p->values[0])->dtype == DTYPE_F64 ? DBL_EPSILON : FLT_EPSILON);
    p->at = name;
    return malformed(p);
}

static struct value parse_operand(struct parser *p) {
    if (accept(p, "-"))
        return graph_apply(p->g, SCALAR_neg, (struct value[]){parse_operand(p)});
    if (accept(p, "(")) {
        const struct value inner = parse_from_level(p, 0);
        return accept(p, ")") ? inner : malformed(p);
    }
    if (isdigit((unsigned char)*p->at))
        return parse_number(p);
    const char *name = p->at;
    p->at += word_length(name);
    return accept(p, "(") ? parse_call(p, name) : look_up(p, name);
}

static const struct infix *accept_infix(struct parser *p, int level) {
    for (const struct infix *infix = infixes; infix < infixes + COUNT(infixes); infix++)
        if (infix->level >= level && accept(p, infix->symbol))
            return infix;
    return NULL;
}

static struct value parse_from_level(struct parser *p, int level) {
    struct value left = parse_operand(p);
    for (const struct infix *infix; (infix = accept_infix(p, level));) {
        const struct value right = parse_from_level(p, infix->level + 1);
        const struct value operands[SCALAR_MAX_ARITY] = {infix->swap ? right : left, infix->swap ? left : right};
        left = graph_apply(p->g, infix->scalar, operands);
    }
    return left;
}

struct value graph_map(struct graph *g, const char *formula, const char *names, int count, const struct value *values) {
    if (graph_failed(g))
        return NO_VALUE;
    struct parser p = {g, formula, formula, names, count, values};
    const struct value result = parse_from_level(&p, 0);
    return *p.at ? malformed(&p) : result;
}
