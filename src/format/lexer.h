/* Inside format/: the tokens of protobuf's text format. */
#ifndef SUNDER_FORMAT_LEXER_H
#define SUNDER_FORMAT_LEXER_H

#include "format/message.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_DECIMAL,
    TOKEN_OCTAL_OR_HEX,
    TOKEN_REAL,
    TOKEN_STRING, /* with its quotes and escapes */
    TOKEN_SYMBOL  /* one character; a number's sign is one */
};

struct token {
    enum token_kind kind;
    const char *text;
    int length;
    struct place place;
};

/* Start with `at` on a text that ends in NUL and `place` on line 1, column 1; then lexer_next. */
struct lexer {
    const char *at;
    struct place place;
    struct token token;
};

/* On failure `token.place` is where the fault lies. Neither function puts the place into its message. */
sunder_status lexer_next(struct lexer *lexer, sunder_error *err);

/* Writes the bytes of a string token, which are fewer than its length, and counts them. */
sunder_status lexer_unquote(const struct token *token, char *out, size_t *size, sunder_error *err);

#endif
