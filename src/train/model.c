#include "train/model.h"

#include <string.h>

#include "base/names.h"

enum { PIECE_ENTRIES = 1 << 20 };

sunder_status model_init(struct model *model, struct comm *comm, const struct experiment *experiment,
                         const struct data *data, uint64_t seed, struct notices *notices, sunder_error *err) {
    model->comm = comm;
    model->seed = (struct network_seed){.seed = seed};
    model->dtype = DTYPE_F32;
    struct network_field fields[DATA_FIELDS];
    for (enum data_field field = 0; field < DATA_FIELDS; field++) {
        const struct shape *dims = data_shape(data, field);
        fields[field] = (struct network_field){data_field_name(field), dims ? *dims : (struct shape){0}};
    }
    sunder_status st = network_create(experiment, DATA_FIELDS, fields, notices, &model->network, err);
    if (st == SUNDER_OK)
        st = arrangement_create(model->network,
                                &(struct arrangement_request){comm_size(comm), .precision = model->dtype}, notices,
                                &model->arrangement, err);
    if (st != SUNDER_OK)
        return st;
    model->optimizers = POOL_NEW(&model->pool, struct optimizer, model->network->n_weights);
    if (!model->optimizers)
        return error_memory(err);
    for (int i = 0; i < model->network->n_weights && st == SUNDER_OK; i++)
        st = optimizer_configure(experiment, model->network->weights[i].optimizer, notices, &model->optimizers[i], err);
    return st;
}

void model_free(struct model *model) {
    for (int i = 0; i < model->programs.count; i++)
        executable_free(model->programs.at[i]->executable);
    mem_free(model->programs.at);
    mem_free(model->blank_feed);
    runtime_free(model->runtime);
    arrangement_free(&model->arrangement);
    network_free(model->network);
    pool_free(&model->pool);
}

static sunder_status initialize_weights(struct model *model, int index, void *piece, sunder_error *err) {
    const struct network_weights *weights = &model->network->weights[index];
    const struct weights_storage *storage = &model->arrangement.storage[index];
    const sunder_status st =
        runtime_state_declare(model->runtime, weights->name, &storage->type, &storage->layout, err);
    const int64_t entries = shape_entries(&weights->shape);
    for (int64_t first = 0; first < entries && st == SUNDER_OK; first += PIECE_ENTRIES) {
        const struct range range = {first, min64(first + PIECE_ENTRIES, entries)};
        network_initial_values(model->network, index, model->seed, storage->type.dtype, range, piece);
        runtime_state_write(model->runtime, weights->name, range, piece);
    }
    return st;
}

static sunder_status initialize_rate(struct model *model, int index, sunder_error *err) {
    const char *name = pool_format(&model->pool, OPTIMIZER_RATE_STATE, model->network->weights[index].name);
    if (!name)
        return error_memory(err);
    const sunder_status st =
        runtime_state_declare(model->runtime, name, &(struct tensor_type){.dtype = DTYPE_F64}, NULL, err);
    if (st == SUNDER_OK)
        runtime_state_write(model->runtime, name, (struct range){0, 1}, &model->optimizers[index].learning_rate);
    return st;
}

sunder_status model_initialize_state(struct model *model, sunder_error *err) {
    double *piece = NEW(double, PIECE_ENTRIES);
    sunder_status st = piece ? SUNDER_OK : error_memory(err);
    for (int i = 0; i < model->network->n_weights && st == SUNDER_OK; i++) {
        st = initialize_weights(model, i, piece, err);
        if (st == SUNDER_OK && model->optimizers[i].def)
            st = initialize_rate(model, i, err);
    }
    mem_free(piece);
    return st;
}

sunder_status model_find_metric(const struct model *model, const char *name, int *score, sunder_error *err) {
    struct suggestion suggestion = {.typed = name};
    for (int i = model->network->n_metrics - 1; i >= 0; i--) {
        if (strcmp(model->network->metrics[i].name, name) == 0) {
            *score = SCORE_FIRST_METRIC + i;
            return SUNDER_OK;
        }
        suggestion_offer(&suggestion, model->network->metrics[i].name);
    }
    return error_set(err, SUNDER_ERR_INPUT, "there is no metric '%s'%s", name, suggestion_text(&suggestion).s);
}

sunder_status model_fetch(struct model *model, const struct program *program, struct loader *loader,
                          struct mini_batch batch, const double *step, const void **feeds, sunder_error *err) {
    const void *fetched[DATA_FIELDS];
    const sunder_status st = loader_fetch(loader, batch, program->feeds, program->n_feeds, fetched, err);
    if (st != SUNDER_OK && model->blank_feed)
        memset(model->blank_feed, 0, (size_t)model->blank_bytes);
    for (int i = 0; i < program->n_feeds; i++)
        feeds[program->feeds[i].field] = st == SUNDER_OK ? fetched[i] : model->blank_feed;
    feeds[FEED_STEP] = step;
    return st;
}
