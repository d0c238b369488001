/* print_model_description: a table of the layers, and one of the weights. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "train/trainer.h"

enum { MAX_NAME_COLUMN = 48 };

static int widen(int width, const char *name) {
    return (int)max64(width, min64((int64_t)strlen(name), MAX_NAME_COLUMN));
}

/* A layer's output shapes, parents and weights. NULL if out of memory. */
static char *layer_details(const struct network *network, const struct network_layer *layer) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    for (int k = 0; k < layer->n_outputs; k++)
        fprintf(stream, "%s%s", k ? ", " : "", shape_text(&layer->output_dims[k]).s);
    for (int k = 0; k < layer->n_parents; k++)
        fprintf(stream, "%s%s", k ? ", " : " from ", network->layers[layer->parents[k]].name);
    for (int k = 0; k < layer->n_weights; k++)
        fprintf(stream, "%s%s", k ? ", " : " with ", network->weights[layer->weights[k]].name);
    const bool failed = ferror(stream);
    if (fclose(stream) == 0 && !failed)
        return text;
    mem_free(text);
    return NULL;
}

static sunder_status describe_layers(struct console *console, const struct network *network, sunder_error *err) {
    int name_width = 0, type_width = 0;
    for (int i = 0; i < network->n_layers; i++) {
        name_width = widen(name_width, network->layers[i].name);
        type_width = widen(type_width, network->layers[i].type);
    }
    console_log(console, "  Layers:\n");
    for (int i = 0; i < network->n_layers; i++) {
        const struct network_layer *layer = &network->layers[i];
        char *details = layer_details(network, layer);
        if (!details)
            return error_memory(err);
        console_log(console, "    %-*s  %-*s  %s\n", name_width, layer->name, type_width, layer->type, details);
        mem_free(details);
    }
    return SUNDER_OK;
}

static void describe_weights(struct console *console, const struct model *model) {
    const struct network *network = model->network;
    int name_width = 0;
    for (int i = 0; i < network->n_weights; i++)
        name_width = widen(name_width, network->weights[i].name);
    int64_t entries = 0, trained = 0;
    console_log(console, "  Weights:\n");
    for (int i = 0; i < network->n_weights; i++) {
        const struct network_weights *weights = &network->weights[i];
        console_log(console, "    %-*s  %-12s  %s\n", name_width, weights->name,
                    weights->frozen ? "frozen" : model->optimizers[i].name, shape_text(&weights->shape).s);
        entries += shape_entries(&weights->shape);
        trained += model->optimizers[i].def ? shape_entries(&weights->shape) : 0;
    }
    console_log(console, "  Parameters: %" PRId64 ", of which %" PRId64 " are trained\n", entries, trained);
}

static sunder_status describe(struct trainer *t, struct callback *self, sunder_error *err) {
    (void)self;
    console_log(&t->console, "Model %s\n", t->settings.model_name);
    const sunder_status st = describe_layers(&t->console, t->model.network, err);
    if (st == SUNDER_OK)
        describe_weights(&t->console, &t->model);
    return st;
}

const struct callback_def callback_print_model_description = {
    .name = "print_model_description",
    .read = "",
    .harmless = "",
    .on = {[HOOK_SETUP_END] = describe},
};
