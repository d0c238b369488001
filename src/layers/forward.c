/* Walking the layers, to find their shapes and to add a forward pass to a graph. */
#include <string.h>

#include "layers/model.h"

void layer_notice(struct layer_call *c, const char *text) {
    sunder_error err;
    if (c->pass->notices && notices_add(c->pass->notices, &err, "%s", text) != SUNDER_OK)
        graph_fail(c->g, err.status, "%s", err.message);
}

void layer_check_datatype(struct layer_call *c, LbannData__DataType datatype) {
    sunder_error err;
    if (c->pass->setup && model_check_datatype(c->pass->setup, datatype, &err) != SUNDER_OK)
        graph_fail(c->g, err.status, "%s", err.message);
}

struct value layer_feed(struct layer_call *c, const char *field) {
    const struct model *m = c->pass->model;
    struct suggestion s = {.typed = field};
    for (int slot = 0; slot < m->n_fields; slot++) {
        const struct shape *dims = &m->fields[slot].dims;
        if (strcmp(m->fields[slot].name, field) != 0) {
            suggestion_offer(&s, m->fields[slot].name);
            continue;
        }
        if (dims->rank == 0)
            return layer_fail(c, "the data reader supplies no '%s'", field);
        if (dims->rank > LAYER_MAX_DIMS)
            return layer_misfit(c, "'%s' has %d dims, and the limit is %d", field, dims->rank, LAYER_MAX_DIMS);
        if (c->pass->setup)
            c->pass->setup->network.fields_read |= 1U << slot;
        const struct tensor_type type = layer_type(c, dims);
        if (!value_exists(c->pass->feeds[slot]))
            c->pass->feeds[slot] = graph_feed(c->g, slot, &type);
        return c->pass->feeds[slot];
    }
    return layer_fail(c, "there is no data_field '%s'%s", field, suggestion_text(&s).s);
}

/* Records what the first walk has found of a layer. */
static void keep_shapes(struct layer_call *c, struct layer *layer) {
    for (int k = layer->first_output; k < layer->first_output + layer->n_outputs; k++)
        c->pass->setup->output_dims[k] = layer_dims(c->g, c->pass->outputs[k]);
    if (layer->weights.count > c->weights_taken) {
        layer_notice(c, "a layer names weights, such as a bias, that its settings leave unused");
        layer->weights.count = c->weights_taken;
    }
    const struct value first = c->pass->outputs[layer->first_output];
    if (value_exists(c->hint) && !shape_equal(graph_shape(c->g, first), graph_shape(c->g, c->hint)))
        layer_notice(c, "hint_layer has no effect on a layer whose dims follow from its inputs");
}

static void build_layer(struct pass *pass, struct graph *g, const struct forward_options *options, int index) {
    const struct model *m = pass->model;
    const struct layer *layer = &m->layers[index];
    if (pass->setup)
        graph_set_origin(g, "%s: layer '%s'", experiment_place(m->experiment, layer->message, NULL).s, layer->name);
    else
        graph_set_origin(g, "layer '%s'", layer->name);

    for (int i = 0; i < layer->parents.count; i++)
        pass->inputs[i] = pass->outputs[layer->inputs[i]];
    struct layer_call c = {
        .g = g,
        .options = options,
        .name = layer->name,
        .params = schema_choice(layer->message).message,
        .n_inputs = layer->parents.count,
        .input = pass->inputs,
        .hint = layer->hint >= 0 ? pass->outputs[m->layers[layer->hint].first_output] : NO_VALUE,
        .pass = pass,
        .layer = index,
    };
    for (; c.output < layer->n_outputs && !graph_failed(g); c.output++)
        pass->outputs[layer->first_output + c.output] = layer->def->build(&c);
    if (pass->setup && !graph_failed(g))
        keep_shapes(&c, &pass->setup->layers[index]);
}

static void build_layers(struct pass *pass, struct graph *g, const struct forward_options *options) {
    const struct model *m = pass->model;
    pass->feeds = NEW(struct value, m->n_fields);
    pass->inputs = NEW(struct value, m->n_layers);
    if (pass->feeds && pass->inputs)
        for (int i = 0; i < m->n_layers && !graph_failed(g); i++)
            build_layer(pass, g, options, m->order[i]);
    else
        graph_fail(g, SUNDER_ERR_MEMORY, "out of memory");
    mem_free(pass->feeds);
    mem_free(pass->inputs);
}

/* The layers' own functions are the one account of their shapes, so this builds a graph and throws it away. */
sunder_status forward_shape(struct model *m, struct notices *notices, sunder_error *err) {
    struct graph *g = graph_create();
    struct pass pass = {.model = m, .setup = m, .notices = notices, .outputs = NEW(struct value, m->n_outputs)};
    m->output_dims = POOL_NEW(&m->pool, struct shape, m->n_outputs);
    sunder_status st = g && pass.outputs && m->output_dims ? SUNDER_OK : error_memory(err);
    if (st == SUNDER_OK) {
        build_layers(&pass, g, &(struct forward_options){.mini_batch_size = 1, .ranks = 1, .dtype = DTYPE_F32});
        st = graph_status(g, err);
    }
    mem_free(pass.outputs);
    graph_free(g);
    return st;
}

sunder_status network_forward(const struct network *network, struct graph *g, const struct forward_options *options,
                              struct forward *out, sunder_error *err) {
    const struct model *m = (const struct model *)network;
    *out = (struct forward){.outputs = NEW(struct value, m->n_outputs),
                            .weights = NEW(struct value, network->n_weights),
                            .metrics = NEW(struct value, network->n_metrics)};
    struct pass pass = {.model = m, .outputs = out->outputs, .running = NEW(struct value, network->n_weights)};
    graph_set_origin(g, "the model");
    if (!out->outputs || !out->weights || !out->metrics || !pass.running) {
        graph_fail(g, SUNDER_ERR_MEMORY, "out of memory");
    } else if (m->names_fp32 && options->dtype != DTYPE_F32) {
        graph_fail(g, SUNDER_ERR_UNSUPPORTED, "datatype FLOAT in a run in %s is not supported yet",
                   dtype_name(options->dtype));
    } else {
        build_layers(&pass, g, options);
        for (int i = 0; i < network->n_weights; i++) {
            const struct network_weights *w = &network->weights[i];
            out->weights[i] = graph_state(g, w->name, &(struct tensor_type){w->shape, options->dtype});
            if (value_exists(pass.running[i]))
                graph_assign(g, out->weights[i], pass.running[i]);
        }
        objective_build(m, g, out);
    }
    mem_free(pass.running);
    return graph_status(g, err);
}

void forward_free(struct forward *forward) {
    mem_free(forward->outputs);
    mem_free(forward->weights);
    mem_free(forward->metrics);
    *forward = (struct forward){0};
}
