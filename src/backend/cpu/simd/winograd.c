/* The transforms of Winograd's F(4x4, 3x3), y = A^T [(G w G^T) * (B^T x B)] A, with vectors along the channels.
 * The points are 0, +-5/8, +-3/2 and infinity, which round several times less than the textbook's 0, +-1, +-2. */
#include "backend/cpu/simd/vector.h"

#define P 0.625
#define Q 1.5
#define R(number) ((real)(number))

/* Over the product of a point's distances from the others. */
#define OVER_0 (1 / (P * P * Q * Q))
#define OVER_P (1 / (2 * P * P * (P * P - Q * Q)))
#define OVER_Q (1 / (2 * Q * Q * (Q * Q - P * P)))

typedef void line_transform(vec *to, const vec *from);

/* B^T */
INLINE void input_line(vec *v, const vec *x) {
    const vec even_p = x[4] - R(Q * Q) * x[2], odd_p = x[3] - R(Q * Q) * x[1];
    const vec even_q = x[4] - R(P * P) * x[2], odd_q = x[3] - R(P * P) * x[1];
    v[0] = R(P * P * Q * Q) * x[0] + (x[4] - R(P * P + Q * Q) * x[2]);
    v[1] = even_p + R(P) * odd_p;
    v[2] = even_p - R(P) * odd_p;
    v[3] = even_q + R(Q) * odd_q;
    v[4] = even_q - R(Q) * odd_q;
    v[5] = R(P * P * Q * Q) * x[1] + (x[5] - R(P * P + Q * Q) * x[3]);
}

/* G */
INLINE void weights_line(vec *u, const vec *w) {
    const vec even_p = R(OVER_P) * w[0] + R(P * P * OVER_P) * w[2],
              even_q = R(OVER_Q) * w[0] + R(Q * Q * OVER_Q) * w[2];
    u[0] = R(OVER_0) * w[0];
    u[1] = even_p + R(P * OVER_P) * w[1];
    u[2] = even_p - R(P * OVER_P) * w[1];
    u[3] = even_q + R(Q * OVER_Q) * w[1];
    u[4] = even_q - R(Q * OVER_Q) * w[1];
    u[5] = w[2];
}

/* A^T */
INLINE void output_line(vec *y, const vec *m) {
    const vec sum_p = m[1] + m[2], difference_p = m[1] - m[2], sum_q = m[3] + m[4], difference_q = m[3] - m[4];
    y[0] = m[0] + sum_p + sum_q;
    y[1] = R(P) * difference_p + R(Q) * difference_q;
    y[2] = R(P * P) * sum_p + R(Q * Q) * sum_q;
    y[3] = R(P * P * P) * difference_p + (R(Q * Q * Q) * difference_q + m[5]);
}

/* A */
INLINE void output_gradient_line(vec *m, const vec *y) {
    const vec even_p = y[0] + R(P * P) * y[2], odd_p = y[1] + R(P * P) * y[3];
    const vec even_q = y[0] + R(Q * Q) * y[2], odd_q = y[1] + R(Q * Q) * y[3];
    m[0] = y[0];
    m[1] = even_p + R(P) * odd_p;
    m[2] = even_p - R(P) * odd_p;
    m[3] = even_q + R(Q) * odd_q;
    m[4] = even_q - R(Q) * odd_q;
    m[5] = y[3];
}

/* G^T */
INLINE void weights_gradient_line(vec *w, const vec *u) {
    const vec sum_p = u[1] + u[2], sum_q = u[3] + u[4];
    w[0] = R(OVER_0) * u[0] + R(OVER_P) * sum_p + R(OVER_Q) * sum_q;
    w[1] = R(P * OVER_P) * (u[1] - u[2]) + R(Q * OVER_Q) * (u[3] - u[4]);
    w[2] = R(P * P * OVER_P) * sum_p + (R(Q * Q * OVER_Q) * sum_q + u[5]);
}

INLINE bool has(const struct square *s, int row, int col) {
    return (s->rows >> row & s->cols >> col & 1) != 0;
}

/* One vector of channels, along the rows and then along the columns. All but the squares and `c` are constants wherever
 * this is inlined, and `left` is too unless the square is ragged. */
INLINE void transform_vector(line_transform *line, int n_to, int n_from, const struct square *to,
                             const struct square *from, int64_t c, int64_t left, bool ragged) {
    vec half[WINOGRAD_SIDE][WINOGRAD_SIDE], in[WINOGRAD_SIDE], out[WINOGRAD_SIDE];
    const real *source = (const real *)from->data + c;
    for (int64_t i = 0, row = from->first; i < n_from; i++, row += from->row) {
        UNROLL
        for (int j = 0; j < n_from; j++)
            in[j] = !ragged || has(from, (int)i, j) ? vec_load_upto(source + (row + j * from->col), left) : (vec){0};
        line(half[i], in);
    }
    real *target = (real *)to->data + c;
    for (int64_t j = 0, col = to->first; j < n_to; j++, col += to->col) {
        UNROLL
        for (int i = 0; i < n_from; i++)
            in[i] = half[i][j];
        line(out, in);
        UNROLL
        for (int i = 0; i < n_to; i++)
            if (!ragged || has(to, i, (int)j))
                vec_store_upto(target + (col + i * to->row), out[i], left);
    }
}

INLINE bool is_whole(const struct square *s, int side) {
    const unsigned all = (1U << side) - 1;
    return (s->rows & s->cols & all) == all;
}

INLINE void transform(line_transform *line, int n_to, int n_from, struct square to, struct square from,
                      int64_t channels) {
    int64_t c = 0;
    if (is_whole(&to, n_to) && is_whole(&from, n_from))
        for (; c + LANES <= channels; c += LANES)
            transform_vector(line, n_to, n_from, &to, &from, c, LANES, false);
    for (; c + LANES <= channels; c += LANES)
        transform_vector(line, n_to, n_from, &to, &from, c, LANES, true);
    if (c < channels)
        transform_vector(line, n_to, n_from, &to, &from, c, channels - c, true);
}

#define TRANSFORM(name, n_to, n_from)                                                                                  \
    static void name(const struct square *to, const struct square *from, int64_t channels) {                           \
        transform(name##_line, n_to, n_from, *to, *from, channels);                                                    \
    }

TRANSFORM(input, WINOGRAD_SIDE, WINOGRAD_SIDE)
TRANSFORM(weights, WINOGRAD_SIDE, WINOGRAD_TAPS)
TRANSFORM(output, WINOGRAD_OUTPUTS, WINOGRAD_SIDE)
TRANSFORM(output_gradient, WINOGRAD_SIDE, WINOGRAD_OUTPUTS)
TRANSFORM(weights_gradient, WINOGRAD_TAPS, WINOGRAD_SIDE)

const struct simd_winograd FOR_THIS_SET(simd_winograd_) = {input, weights, output, output_gradient, weights_gradient};
