#include "format/lexer.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* Not <ctype.h>, whose classes depend on the locale. */
static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/* A column is a character of UTF-8. A line ends in LF, CRLF or CR. */
static void advance(struct lexer *lexer, size_t bytes) {
    for (; bytes; bytes--, lexer->at++) {
        if (*lexer->at == '\n' || (*lexer->at == '\r' && lexer->at[1] != '\n')) {
            lexer->place.line++;
            lexer->place.column = 1;
        } else if ((*lexer->at & 0xC0) != 0x80) {
            lexer->place.column++;
        }
    }
}

static void skip_blanks(struct lexer *lexer) {
    for (;;) {
        advance(lexer, strspn(lexer->at, " \t\n\v\f\r"));
        if (*lexer->at != '#')
            return;
        advance(lexer, strcspn(lexer->at, "\n\r"));
    }
}

/* Each scanner returns the end of the token that starts at `c`. */

static const char *scan_name(const char *c) {
    while (is_letter(*c) || is_digit(*c))
        c++;
    return c;
}

static const char *scan_number(const char *c, enum token_kind *kind) {
    *kind = TOKEN_OCTAL_OR_HEX;
    if (c[0] == '0' && (c[1] == 'x' || c[1] == 'X') && strspn(c + 2, HEX_DIGITS))
        return c + 2 + strspn(c + 2, HEX_DIGITS);
    if (c[0] == '0' && is_digit(c[1]))
        return c + strspn(c, "01234567");
    const char *whole_end = c + strspn(c, DIGITS);
    c = whole_end;
    if (*c == '.')
        c += 1 + strspn(c + 1, DIGITS);
    if (*c == 'e' || *c == 'E') {
        const char *exponent = c + 1 + (c[1] == '+' || c[1] == '-');
        if (is_digit(*exponent))
            c = exponent + strspn(exponent, DIGITS);
    }
    c += *c == 'f' || *c == 'F';
    *kind = c == whole_end ? TOKEN_DECIMAL : TOKEN_REAL;
    return c;
}

/* NULL if the line ends first. */
static const char *scan_string(const char *c) {
    const char quote = *c++;
    for (; *c != quote; c++) {
        c += *c == '\\';
        if (!*c || *c == '\n' || *c == '\r')
            return NULL;
    }
    return c + 1;
}

static sunder_status stray_character(const char *c, sunder_error *err) {
    if (*c & 0x80)
        return error_set(err, SUNDER_ERR_INPUT,
                         "only ASCII may stand outside strings and comments; is this a typographic quote, dash or "
                         "space?");
    return error_set(err, SUNDER_ERR_INPUT, "control character 0x%02x; is this a text file?", (unsigned)*c);
}

sunder_status lexer_next(struct lexer *lexer, sunder_error *err) {
    skip_blanks(lexer);
    const char *start = lexer->at, *end = start;
    struct token *token = &lexer->token;
    *token = (struct token){TOKEN_END, start, 0, lexer->place};
    if (is_letter(*start)) {
        token->kind = TOKEN_NAME;
        end = scan_name(start);
    } else if (is_digit(*start) || (*start == '.' && is_digit(start[1]))) {
        end = scan_number(start, &token->kind);
        if (*end == '.' || scan_name(end) != end)
            return error_set(err, SUNDER_ERR_INPUT, "'%.*s' is not a number",
                             (int)min64(scan_name(end + 1) - start, 40), start);
    } else if (*start == '"' || *start == '\'') {
        token->kind = TOKEN_STRING;
        end = scan_string(start);
        if (!end)
            return error_set(err, SUNDER_ERR_INPUT, "this string has no closing %c on its line", *start);
    } else if (*start > ' ' && *start <= '~') {
        token->kind = TOKEN_SYMBOL;
        end++;
    } else if (*start) {
        return stray_character(start, err);
    }
    token->length = (int)(end - start);
    advance(lexer, (size_t)token->length);
    return SUNDER_OK;
}

/* Reads up to `most` digits, and returns how many there were. */
static int read_digits(const char **at, uint32_t base, int most, uint32_t *value) {
    int count = 0;
    for (*value = 0; count < most && **at && strchr(HEX_DIGITS, **at); count++, ++*at) {
        const uint32_t digit = is_digit(**at) ? (uint32_t)(**at - '0') : (uint32_t)((**at | 0x20) - 'a' + 10);
        if (digit >= base)
            break;
        *value = *value * base + digit;
    }
    return count;
}

/* uXXXX, UXXXXXXXX, or a UTF-16 surrogate pair uXXXX\uXXXX. */
static bool read_code_point(const char **at, uint32_t *code) {
    const int digits = *(*at)++ == 'u' ? 4 : 8;
    if (read_digits(at, 16, digits, code) != digits)
        return false;
    if (*code >> 10 == 0xD800 >> 10 && (*at)[0] == '\\' && (*at)[1] == 'u') {
        uint32_t low;
        *at += 2;
        if (read_digits(at, 16, 4, &low) != 4 || low >> 10 != 0xDC00 >> 10)
            return false;
        *code = 0x10000 + ((*code & 0x3FF) << 10) + (low & 0x3FF);
    }
    return *code <= 0x10FFFF && *code >> 11 != 0xD800 >> 11;
}

static char *put_utf8(char *out, uint32_t code) {
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(lead[trailing] | code >> 6 * trailing);
    while (trailing--)
        *out++ = (char)(0x80 | (code >> 6 * trailing & 0x3F));
    return out;
}

/* Reads what follows a backslash. Returns the new end of `out`, or NULL if it is no escape. */
static char *unescape(const char **at, char *out) {
    static const char letters[] = "abfnrtv?\\'\"", meanings[] = "\a\b\f\n\r\t\v?\\'\"";
    const char *letter = strchr(letters, **at);
    uint32_t code;
    if (**at == 'u' || **at == 'U')
        return read_code_point(at, &code) ? put_utf8(out, code) : NULL;
    if (letter) {
        ++*at;
        code = (uint32_t)meanings[letter - letters];
    } else if (**at == 'x') {
        ++*at;
        if (!read_digits(at, 16, 2, &code))
            return NULL;
    } else if (!read_digits(at, 8, 3, &code) || code > UINT8_MAX) {
        return NULL;
    }
    *out = (char)code;
    return out + 1;
}

sunder_status lexer_unquote(const struct token *token, char *out, size_t *size, sunder_error *err) {
    char *end = out;
    for (const char *at = token->text + 1; at < token->text + token->length - 1;) {
        const char *start = at++;
        if (*start != '\\')
            *end++ = *start;
        else if (!(end = unescape(&at, end)))
            return error_set(err, SUNDER_ERR_INPUT, "'%.*s' is not a valid escape; a backslash itself is written \\\\",
                             (int)max64(at - start, 2), start);
    }
    *size = (size_t)(end - out);
    return SUNDER_OK;
}
