/* Defines what the linker's --wrap=name calls in place of `name`, which is then __real_name. */
#ifndef SUNDER_TESTS_WRAP_H
#define SUNDER_TESTS_WRAP_H

/* NOLINTBEGIN(bugprone-macro-parentheses): a type takes none. */
#define WRAP(type, name, ...)                                                                                          \
    type __real_##name(__VA_ARGS__);                                                                                   \
    type __wrap_##name(__VA_ARGS__);                                                                                   \
    type __wrap_##name(__VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
