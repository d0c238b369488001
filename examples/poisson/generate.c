/* Writes random sources f and the exact solutions u of -Laplace(u) = f in a cube, with u = 0 on its faces, as the HDF5
 * datasets "source" and "solution", each [samples, 1, SIDE, SIDE, SIDE].
 *
 * A product of sines with wave vector k vanishes on the faces, and -Laplace multiplies it by |k|^2. So if f is a sum of
 * such modes, u is the same sum with each amplitude divided by |k|^2. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <hdf5.h>

enum { SIDE = 32, MODES = 8, RANK = 5 }; /* cells and sine modes along an axis; axes of a dataset */
static const double PI = 3.14159265358979323846, LENGTH = 8;

struct cube {
    double at[SIDE][SIDE][SIDE];
};

/* On [-1, 1), from a linear congruential generator, so that a seed gives the same fields everywhere. */
static double uniform(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (double)(*state >> 11) * 0x1p-52 - 1;
}

static double wave_number(int mode) {
    return (mode + 1) * PI / LENGTH;
}

/* The amplitudes of both fields. They fade with |k|, which makes f smooth, and give it a mean square of 1. */
static void draw_modes(uint64_t *state, struct cube *f, struct cube *u) {
    *f = *u = (struct cube){0};
    double mean_square = 0;
    for (int m = 0; m < MODES * MODES * MODES; m++) {
        const int a = m / (MODES * MODES), b = m / MODES % MODES, c = m % MODES;
        const double k2 = pow(wave_number(a), 2) + pow(wave_number(b), 2) + pow(wave_number(c), 2);
        f->at[a][b][c] = uniform(state) * exp(-k2 / 8);
        u->at[a][b][c] = f->at[a][b][c] / k2;
        mean_square += pow(f->at[a][b][c], 2) / 8;
    }
    for (int m = 0; m < MODES * MODES * MODES; m++) {
        f->at[m / (MODES * MODES)][m / MODES % MODES][m % MODES] /= sqrt(mean_square);
        u->at[m / (MODES * MODES)][m / MODES % MODES][m % MODES] /= sqrt(mean_square);
    }
}

/* From amplitudes to values at the cells' centres. Each pass sums the modes of the first axis and makes it the last. */
static void sum_modes(struct cube *field) {
    static struct cube next;
    for (int pass = 0; pass < 3; pass++) {
        next = (struct cube){0};
        for (int mode = 0; mode < MODES; mode++)
            for (int x = 0; x < SIDE; x++) {
                const double sine = sin(wave_number(mode) * (x + 0.5) * LENGTH / SIDE);
                for (int i = 0; i < SIDE; i++)
                    for (int j = 0; j < SIDE; j++)
                        next.at[i][j][x] += field->at[mode][i][j] * sine;
            }
        *field = next;
    }
}

static hid_t create_dataset(hid_t file, const char *name, hsize_t samples) {
    const hid_t space = H5Screate_simple(RANK, (const hsize_t[]){samples, 1, SIDE, SIDE, SIDE}, NULL);
    const hid_t dataset = H5Dcreate2(file, name, H5T_IEEE_F32LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Sclose(space);
    return dataset;
}

static bool write_sample(hid_t dataset, hsize_t sample, const struct cube *field) {
    const hsize_t start[RANK] = {sample}, count[RANK] = {1, 1, SIDE, SIDE, SIDE};
    const hid_t memory = H5Screate_simple(RANK, count, NULL), place = H5Dget_space(dataset);
    const bool written = H5Sselect_hyperslab(place, H5S_SELECT_SET, start, NULL, count, NULL) >= 0 &&
                         H5Dwrite(dataset, H5T_NATIVE_DOUBLE, memory, place, H5P_DEFAULT, field->at) >= 0;
    H5Sclose(memory);
    H5Sclose(place);
    return written;
}

static bool write_pairs(const char *path, hsize_t samples, uint64_t seed) {
    static struct cube f, u;
    const hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    const hid_t source = create_dataset(file, "source", samples), solution = create_dataset(file, "solution", samples);
    bool good = source >= 0 && solution >= 0;
    for (hsize_t i = 0; good && i < samples; i++) {
        draw_modes(&seed, &f, &u);
        sum_modes(&f);
        sum_modes(&u);
        good = write_sample(source, i, &f) && write_sample(solution, i, &u);
    }
    good &= H5Dclose(source) >= 0;
    good &= H5Dclose(solution) >= 0;
    return H5Fclose(file) >= 0 && good;
}

/* 0 unless the text is a positive whole number. */
static uint64_t positive(const char *text) {
    char *end = NULL;
    const long long value = strtoll(text, &end, 10);
    return *end || value < 0 ? 0 : (uint64_t)value;
}

int main(int argc, char **argv) {
    if (argc != 4 || !positive(argv[2]) || !positive(argv[3])) {
        fprintf(stderr, "usage: generate FILE SAMPLES SEED, with two positive whole numbers\n");
        return 2;
    }
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    if (write_pairs(argv[1], positive(argv[2]), positive(argv[3])))
        return 0;
    perror(argv[1]);
    return 1;
}
