/* Building, compiling and caching a model's programs. */
#include <inttypes.h>
#include <string.h>

#include "compile/patterns.h"
#include "train/model.h"
#include "train/share.h"

static void output_taps(const struct network *network, struct graph *g, const struct forward *forward,
                        struct program *program) {
    for (int i = 0; i < network->n_layers; i++) {
        const struct network_layer *layer = &network->layers[i];
        program->tap_slot[i] = -1;
        for (int k = 0; k < layer->n_outputs && program->key.taps[i]; k++)
            program->tap_slot[i] = graph_output(g, forward->outputs[layer->first_output + k]) - k;
    }
}

/* Adds the gradient of every weights object that has an optimizer, and either its step or its output. */
static void add_backward(const struct model *model, struct graph *g, const struct forward *forward,
                         struct program *program) {
    const struct network *network = model->network;
    struct value *trained = NEW(struct value, 2 * network->n_weights);
    if (!trained) {
        graph_fail(g, SUNDER_ERR_MEMORY, "out of memory");
        return;
    }
    struct value *gradients = trained + network->n_weights;
    int count = 0;
    for (int i = 0; i < network->n_weights; i++)
        if (model->optimizers[i].def)
            trained[count++] = forward->weights[i];
    graph_gradients(g, forward->loss, count, trained, gradients);

    for (int i = 0; i < network->n_weights; i++) {
        const struct network_weights *weights = &network->weights[i];
        program->gradient_slot[i] = -1;
        if (!model->optimizers[i].def)
            continue;
        graph_set_origin(g, "weights '%s'", weights->name);
        const struct value gradient = optimizer_add_l2(g, *gradients++, forward->weights[i], weights->l2_scale);
        if (program->key.kind == PROGRAM_STEP)
            optimizer_step(g, &model->optimizers[i], weights->name, forward->weights[i], gradient, NO_VALUE);
        else if (value_exists(gradient))
            program->gradient_slot[i] = graph_output(g, gradient);
    }
    mem_free(trained);
}

static sunder_status build(const struct model *model, struct graph *g, struct program *program, sunder_error *err) {
    const struct program_key *key = &program->key;
    const bool updates = key->kind == PROGRAM_STEP && key->training;
    const struct forward_options options = {
        .arrangement = &model->arrangement,
        .training = key->training,
        .update_statistics = updates,
        .mini_batch_size = key->mini_batch_size,
        .seed = model->seed,
        .step = graph_feed(g, FEED_STEP, &(struct tensor_type){.dtype = DTYPE_F64}),
    };
    struct forward forward = {0};
    const sunder_status st = network_forward(model->network, g, &options, &forward, err);
    if (st == SUNDER_OK) {
        graph_output(g, forward.objective);
        for (int i = 0; i < model->network->n_metrics && key->kind == PROGRAM_STEP; i++)
            graph_output(g, forward.metrics[i]);
        if (key->taps)
            output_taps(model->network, g, &forward, program);
        patterns_apply(g);
        if (updates || key->kind == PROGRAM_GRADIENTS)
            add_backward(model, g, &forward, program);
    }
    forward_free(&forward);
    return st;
}

static struct program *program_new(struct model *model, struct program_key key) {
    const struct network *network = model->network;
    struct program *program = POOL_NEW(&model->pool, struct program, 1);
    if (!program)
        return NULL;
    program->key = key;
    if (key.taps) {
        program->key.taps = pool_copy(&model->pool, key.taps, network->n_layers * sizeof *key.taps);
        program->tap_slot = POOL_NEW(&model->pool, int, network->n_layers);
        if (!program->key.taps || !program->tap_slot)
            return NULL;
    }
    program->gradient_slot = POOL_NEW(&model->pool, int, network->n_weights);
    return program->gradient_slot ? program : NULL;
}

static sunder_status find_feeds(struct model *model, struct program *program, sunder_error *err) {
    int64_t largest = 0;
    for (enum data_field field = 0; field < DATA_FIELDS; field++) {
        struct loader_feed feed = {field, model->dtype};
        if (executable_feed_box(program->executable, (int)field, &feed.box)) {
            program->feeds[program->n_feeds++] = feed;
            largest = max64(largest, box_entries(&feed.box) * dtype_size(feed.dtype));
        }
    }
    if (model->blank_feed && largest <= model->blank_bytes)
        return SUNDER_OK;
    void *room = mem_alloc_aligned((size_t)largest); /* untouched until a fetch fails, so it costs only addresses */
    if (!room)
        return error_memory(err);
    mem_free(model->blank_feed);
    model->blank_feed = room;
    model->blank_bytes = largest;
    return SUNDER_OK;
}

static sunder_status print_listing(struct console *console, const struct program *program, sunder_error *err) {
    static const char *const kinds[] = {
        [PROGRAM_STEP] = "step", [PROGRAM_PROBE] = "objective", [PROGRAM_GRADIENTS] = "gradients"};
    char *listing = executable_listing(program->executable);
    if (!listing)
        return error_memory(err);
    console_log(console, "Program: %s %s, mini-batch of %" PRId64 ", arena of %" PRId64 " bytes\n%s",
                program->key.training ? "training" : "evaluation", kinds[program->key.kind],
                program->key.mini_batch_size, executable_arena_bytes(program->executable), listing);
    mem_free(listing);
    return SUNDER_OK;
}

static sunder_status compile(struct model *model, struct program_key key, const struct program **out,
                             sunder_error *err) {
    const struct layout layout = layout_data_parallel(comm_size(model->comm));
    struct program *program = program_new(model, key);
    struct graph *g = graph_create();
    sunder_status st = share_status(model->comm, program && g ? build(model, g, program, err) : error_memory(err), err);
    if (st == SUNDER_OK)
        st = runtime_compile(model->runtime, g, &layout, &program->executable, err);
    graph_free(g);
    if (st != SUNDER_OK)
        return st;

    if (LIST_PUSH(model->programs, program)) {
        st = find_feeds(model, program, err);
    } else {
        executable_free(program->executable);
        st = error_memory(err);
    }
    if (st == SUNDER_OK && model->listings)
        st = print_listing(model->listings, program, err);
    *out = program;
    return share_status(model->comm, st, err);
}

static bool keys_equal(const struct program_key *a, const struct program_key *b, int n_layers) {
    return a->kind == b->kind && a->training == b->training && a->mini_batch_size == b->mini_batch_size &&
           (a->taps && b->taps ? memcmp(a->taps, b->taps, n_layers * sizeof *a->taps) == 0 : a->taps == b->taps);
}

sunder_status model_program(struct model *model, struct program_key key, const struct program **out,
                            sunder_error *err) {
    for (int i = 0; i < model->programs.count; i++)
        if (keys_equal(&model->programs.at[i]->key, &key, model->network->n_layers)) {
            *out = model->programs.at[i];
            return SUNDER_OK;
        }
    return compile(model, key, out, err);
}
