/* Volumes whose entries count up from 0, so that a value tells where in its file it came from; and HDF5 files of them,
 * written without the code under test. */
#ifndef SUNDER_TESTS_DATA_VOLUMES_H
#define SUNDER_TESTS_DATA_VOLUMES_H

#include "data/rig.h"

enum { SAMPLES = 10, CHANNELS = 2, DEPTH = 5, HEIGHT = 4, WIDTH = 7, VOLUME = DEPTH * HEIGHT * WIDTH };
#define ALL_SAMPLES SHAPE(SAMPLES, CHANNELS, DEPTH, HEIGHT, WIDTH)
#define ALL_TARGETS SHAPE(SAMPLES, 1, DEPTH, HEIGHT, WIDTH)

static inline const double *ramp(void) {
    static double values[SAMPLES * CHANNELS * VOLUME];
    for (int i = 0; i < COUNT(values); i++)
        values[i] = i;
    return values;
}

#if SUNDER_HAVE_HDF5
#include <hdf5.h>

/* Adds a dataset to a file, which is made if need be. With NULL `values` nothing is written into it. */
static inline void put_as(const char *path, const char *name, struct shape shape, const double *values, hid_t type,
                          hid_t layout) {
    hsize_t dims[SHAPE_MAX_RANK];
    for (int d = 0; d < shape.rank; d++)
        dims[d] = (hsize_t)shape.dim[d];
    const hid_t file = access(path, F_OK) == 0 ? H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT)
                                               : H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    const hid_t space = H5Screate_simple(shape.rank, dims, NULL), links = H5Pcreate(H5P_LINK_CREATE);
    assert_true(H5Pset_create_intermediate_group(links, true) >= 0);
    const hid_t dataset = H5Dcreate2(file, name, type, space, links, layout, H5P_DEFAULT);
    assert_true(!values || H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    assert_true(H5Dclose(dataset) >= 0 && H5Pclose(links) >= 0 && H5Sclose(space) >= 0 && H5Fclose(file) >= 0);
}

static inline void put(const char *path, const char *name, struct shape shape, const double *values) {
    put_as(path, name, shape, values, H5T_NATIVE_FLOAT, H5P_DEFAULT);
}

#define KEYS "hdf5_key_data: 'x' hdf5_key_responses: 'y' hdf5_key_labels: 'y' "
#define DATASET(role, fields) READER("hdf5_dataset", role, "data_filename: 'all.h5' " fields)
#define FILES(fields) READER("hdf5", "train", "data_filedir: '.' data_file_pattern: 'sample*.h5' " fields)

/* The datasets 'x' and 'y': in all.h5, and cut into sample0.h5 and so on. */
static inline void put_volumes(void) {
    put("all.h5", "x", ALL_SAMPLES, ramp());
    put("all.h5", "y", ALL_TARGETS, ramp());
    for (int k = 0; k < SAMPLES; k++) {
        const int i = k * 3 % SAMPLES; /* not in the order of their names */
        char path[32];
        snprintf(path, sizeof path, "sample%d.h5", i);
        put(path, "x", SHAPE(CHANNELS, DEPTH, HEIGHT, WIDTH), ramp() + i * CHANNELS * VOLUME);
        put(path, "y", SHAPE(1, DEPTH, HEIGHT, WIDTH), ramp() + i * VOLUME);
    }
}
#endif

#endif
