#include "matrix/arguments.h"

#include <string.h>

#include "base/names.h"

/* Every call sends a record of one size, so that even ranks in different calls get an answer. */
sunder_status arguments_agree(struct comm *comm, const char *function, const struct argument *arguments,
                              sunder_error *err) {
    struct {
        uint64_t function;
        int64_t value[ARGUMENTS_MAX];
    } first = {names_hash(function)};
    for (int i = 0; i < ARGUMENTS_MAX; i++)
        first.value[i] = arguments[i].value;
    sunder_status st = comm_broadcast(comm, &first, sizeof first, 0, err);
    if (st == SUNDER_OK && first.function != names_hash(function))
        st = error_set(err, SUNDER_ERR_INPUT, "%s was called while rank 0 made another call", function);
    for (int i = 0; i < ARGUMENTS_MAX && st == SUNDER_OK; i++)
        if (first.value[i] != arguments[i].value)
            st = error_set(err, SUNDER_ERR_INPUT, "%s: '%s' differs from rank 0's", function, arguments[i].name);
    return comm_agree(comm, st, err);
}

int64_t arguments_bits(double number) {
    int64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}
