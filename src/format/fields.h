/* Help for the code that consumes an experiment's messages. */
#ifndef SUNDER_FORMAT_FIELDS_H
#define SUNDER_FORMAT_FIELDS_H

#include "base/notices.h"
#include "format/experiment.h"

/* Sees that no field of a message is silently ignored. `read` lists, between spaces, the fields that the caller acts
 * on, and `harmless` those that cannot change results; each of these that is set draws one notice. Any other that is
 * set is SUNDER_ERR_UNSUPPORTED, with its place. The chosen member of a oneof counts as read. Messages within are
 * not checked, and a NULL message passes. */
sunder_status fields_check(const struct experiment *experiment, const void *message, const char *read,
                           const char *harmless, struct notices *notices, sunder_error *err);

/* LBANN writes some lists as one string, with white space between the items. The results lie in the pool, and an
 * error quotes the item but names no place. */
sunder_status fields_words(struct pool *pool, const char *text, const char ***words, int *count, sunder_error *err);
sunder_status fields_integers(struct pool *pool, const char *text, int64_t **values, int *count, sunder_error *err);
sunder_status fields_reals(struct pool *pool, const char *text, double **values, int *count, sunder_error *err);

#endif
