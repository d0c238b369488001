/* Inside data/: the settings by which the HDF5 readers name the dataset of each field. */
#ifndef SUNDER_DATA_HDF5_KEYS_H
#define SUNDER_DATA_HDF5_KEYS_H

#include "data/reader.h"

#define HDF5_FIELDS                                                                                                    \
    "data_filedir hdf5_key_data hdf5_key_labels hdf5_key_responses disable_labels disable_responses volume_crop "      \
    "volume_flip"

static inline const char *hdf5_key_setting(enum data_field field) {
    return field == DATA_SAMPLES ? "hdf5_key_data" : field == DATA_RESPONSES ? "hdf5_key_responses" : "hdf5_key_labels";
}

/* The name lies in the setup's pool. */
static inline sunder_status hdf5_key(const struct reader_setup *setup, enum data_field field, const char **key,
                                     sunder_error *err) {
    const LbannData__Reader *config = setup->config;
    const char *given = field == DATA_SAMPLES     ? config->hdf5_key_data
                        : field == DATA_RESPONSES ? config->hdf5_key_responses
                                                  : config->hdf5_key_labels;
    if (!*given)
        return reader_error(setup, NULL, err, "the %s reader needs '%s', the name of the dataset for '%s'",
                            config->name, hdf5_key_setting(field), data_field_name(field));
    return (*key = pool_format(setup->pool, "%s", given)) ? SUNDER_OK : error_memory(err);
}

#endif
