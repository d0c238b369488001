/* dump_outputs: writes layers' outputs for whole mini-batches, a file each, to
 * <directory>/<trainer>/<model>/sgd.<mode>.epoch.<e>.step.<s>_<layer>_output<i>.<format>. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "format/array.h"
#include "format/fields.h"
#include "format/file.h"
#include "train/folder.h"
#include "train/trainer.h"

/* Leaves room in a file's name for the counters, and for the suffix that it has while it is written. */
enum { MAX_LAYER_NAME = NAME_MAX - 80 };

static sunder_status write_table(const char *path, const struct named_array *array, char separator, sunder_error *err) {
    const int64_t entries = shape_entries(&array->shape), per_sample = entries / array->shape.dim[0];
    struct draft draft = {0};
    sunder_status st = draft_open(&draft, path, err);
    for (int64_t i = 0; i < entries && st == SUNDER_OK; i++) {
        char text[32];
        const int length = snprintf(text, sizeof text, "%g%c", dtype_load(array->dtype, array->data, i),
                                    (i + 1) % per_sample ? separator : '\n');
        st = draft_write(&draft, text, (size_t)length, err);
    }
    return draft_finish(&draft, st, err);
}

static sunder_status write_csv(const char *path, const struct named_array *array, sunder_error *err) {
    return write_table(path, array, ',', err);
}

static sunder_status write_tsv(const char *path, const struct named_array *array, sunder_error *err) {
    return write_table(path, array, '\t', err);
}

static sunder_status write_npz(const char *path, const struct named_array *array, sunder_error *err) {
    return npz_write(path, array, 1, err);
}

static const struct dump_format {
    const char *name;
    sunder_status (*write)(const char *path, const struct named_array *array, sunder_error *err);
} formats[] = {{"csv", write_csv}, {"tsv", write_tsv}, {"npy", npy_write}, {"npz", write_npz}};

struct dump {
    const struct dump_format *format;
    int64_t interval;
    const char *folder;
    const char **file_names; /* of each layer; NULL for one that is not dumped */
};

/* A name as one part of a path, which no other name gives: slashes, '%', control characters and a leading dot are
 * written as %XX. NULL if out of memory. */
static const char *escape(struct pool *pool, const char *name) {
    char *escaped = POOL_NEW(pool, char, 3 * strlen(name) + 1);
    char *end = escaped;
    for (const char *c = name; *c && escaped; c++) {
        if (strchr("/\\%", *c) || (unsigned char)*c < ' ' || (c == name && *c == '.'))
            end += sprintf(end, "%%%02X", (unsigned char)*c);
        else
            *end++ = *c;
    }
    return escaped;
}

static sunder_status select_layer(struct trainer *t, struct dump *dump, int layer, sunder_error *err) {
    const char *name = t->model.network->layers[layer].name;
    dump->file_names[layer] = escape(&t->pool, name);
    if (!dump->file_names[layer])
        return error_memory(err);
    if (strlen(dump->file_names[layer]) > MAX_LAYER_NAME)
        return error_set(err, SUNDER_ERR_INPUT, "the name '%.40s...' is too long for a file (the limit is %d bytes)",
                         name, MAX_LAYER_NAME);
    return SUNDER_OK;
}

static sunder_status select_layers(struct trainer *t, struct dump *dump, const char *list, sunder_error *err) {
    const struct network *network = t->model.network;
    const char **names = NULL;
    int count = 0;
    dump->file_names = POOL_NEW(&t->pool, const char *, network->n_layers);
    sunder_status st = dump->file_names ? fields_words(&t->pool, list, &names, &count, err) : error_memory(err);
    for (int i = 0; i < (count ? count : network->n_layers) && st == SUNDER_OK; i++) {
        int layer = i;
        if (count)
            st = network_find_layer(network, names[i], &layer, err);
        if (st == SUNDER_OK)
            st = select_layer(t, dump, layer, err);
    }
    return st;
}

static sunder_status choose_folder(struct trainer *t, struct dump *dump, const char *directory, sunder_error *err) {
    const char *trainer = escape(&t->pool, t->settings.trainer_name), *model = escape(&t->pool, t->settings.model_name);
    if (trainer && model)
        dump->folder = pool_format(&t->pool, "%s/%s/%s", *directory ? directory : ".", trainer, model);
    if (!trainer || !model || !dump->folder)
        return error_memory(err);
    if (strlen(trainer) > NAME_MAX || strlen(model) > NAME_MAX)
        return error_set(err, SUNDER_ERR_INPUT, "the name of the trainer or of the model is too long for a folder");
    return comm_rank(t->comm) == 0 ? folder_check(dump->folder, err) : SUNDER_OK;
}

static sunder_status create(struct trainer *t, struct callback *self, sunder_error *err) {
    const LbannData__Callback__CallbackDumpOutputs *message = self->message;
    struct dump *dump = self->state;
    dump->interval = max64(message->batch_interval, 1);
    for (int i = 0; i < COUNT(formats); i++)
        if (strcmp(*message->format ? message->format : "csv", formats[i].name) == 0)
            dump->format = &formats[i];
    if (!dump->format)
        return callback_refuse(t, self, "format", err, "the format '%s' is not csv, tsv, npy or npz", message->format);
    if (dump->format->write == write_npz && !SUNDER_HAVE_LIBZIP)
        return experiment_error(t->experiment, message, "format", err, SUNDER_ERR_UNSUPPORTED,
                                "npz needs libzip, which this build lacks");
    if (select_layers(t, dump, message->layers, err) != SUNDER_OK)
        return callback_blame(t, self, "layers", err);
    if (choose_folder(t, dump, message->directory, err) != SUNDER_OK)
        return callback_blame(t, self, "directory", err);
    return callback_read_modes(t, self, message->execution_modes, err);
}

static sunder_status choose_taps(struct trainer *t, struct callback *self, sunder_error *err) {
    (void)err;
    const struct dump *dump = self->state;
    if (t->phase->steps % dump->interval != 0)
        return SUNDER_OK;
    t->tapped = true;
    for (int i = 0; i < t->model.network->n_layers; i++)
        t->taps[i] |= dump->file_names[i] != NULL;
    return SUNDER_OK;
}

static sunder_status dump_output(const struct trainer *t, const struct dump *dump, int layer, int output,
                                 sunder_error *err) {
    const struct phase *phase = t->phase;
    const struct shape *dims = &t->model.network->layers[layer].output_dims[output];
    char key[NAME_MAX];
    snprintf(key, sizeof key, "%s_output%d", dump->file_names[layer], output);
    struct named_array array = {key,
                                {1 + dims->rank, {t->step.samples}},
                                t->model.dtype,
                                executable_output(t->program->executable, t->program->tap_slot[layer] + output)};
    memcpy(array.shape.dim + 1, dims->dim, dims->rank * sizeof *dims->dim);
    char *path = mem_format("%s/sgd.%s.epoch.%" PRId64 ".step.%" PRId64 "_%s.%s", dump->folder, mode_name(phase->mode),
                            phase->passes, phase->steps - 1, key, dump->format->name);
    const sunder_status st = path ? dump->format->write(path, &array, err) : error_memory(err);
    mem_free(path);
    return st;
}

static sunder_status dump_step(struct trainer *t, struct callback *self, sunder_error *err) {
    const struct network *network = t->model.network;
    const struct dump *dump = self->state;
    if (comm_rank(t->comm) != 0 || (t->phase->steps - 1) % dump->interval != 0)
        return SUNDER_OK;
    sunder_status st = folder_make(dump->folder, &(size_t){0}, err);
    for (int i = 0; i < network->n_layers; i++)
        for (int k = 0; k < network->layers[i].n_outputs && dump->file_names[i] && st == SUNDER_OK; k++)
            st = dump_output(t, dump, i, k, err);
    return st == SUNDER_OK ? st : callback_blame(t, self, NULL, err);
}

const struct callback_def callback_dump_outputs = {
    .name = "dump_outputs",
    .read = "layers execution_modes batch_interval directory format",
    .harmless = "",
    .state_size = sizeof(struct dump),
    .create = create,
    .on = {[HOOK_CHOOSE_TAPS] = choose_taps, [HOOK_STEP_END] = dump_step},
};
