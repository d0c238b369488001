#include "backend/cpu/dnnl_compat.h"

#if DNNL_VERSION_MAJOR >= 3

static dnnl_status_t describe(dnnl_memory_desc_t *out, const struct onednn_tensor *t) {
    return dnnl_memory_desc_create_with_tag(out, t->rank, t->dims, dnnl_f32, t->format);
}

static dnnl_status_t create(dnnl_primitive_desc_t *out, enum conv_pass pass, const dnnl_memory_desc_t *m,
                            const struct onednn_geometry *g, const_dnnl_primitive_attr_t attributes,
                            dnnl_engine_t engine, const_dnnl_primitive_desc_t forward) {
    if (pass == CONV_FORWARD)
        return dnnl_convolution_forward_primitive_desc_create(
            out, engine, dnnl_forward_training, dnnl_convolution_direct, m[CONV_X], m[CONV_W], NULL, m[CONV_Y],
            g->strides, g->gaps, g->pad_before, g->pad_after, attributes);
    if (pass == CONV_GRAD_INPUT)
        return dnnl_convolution_backward_data_primitive_desc_create(out, engine, dnnl_convolution_direct, m[CONV_X],
                                                                    m[CONV_W], m[CONV_Y], g->strides, g->gaps,
                                                                    g->pad_before, g->pad_after, forward, attributes);
    return dnnl_convolution_backward_weights_primitive_desc_create(out, engine, dnnl_convolution_direct, m[CONV_X],
                                                                   m[CONV_W], NULL, m[CONV_Y], g->strides, g->gaps,
                                                                   g->pad_before, g->pad_after, forward, attributes);
}

static void forget(dnnl_memory_desc_t description) {
    if (description)
        dnnl_memory_desc_destroy(description);
}

#define LAYOUT(description) (description)

#else

static dnnl_status_t describe(dnnl_memory_desc_t *out, const struct onednn_tensor *t) {
    return dnnl_memory_desc_init_by_tag(out, t->rank, t->dims, dnnl_f32, t->format);
}

static dnnl_status_t create(dnnl_primitive_desc_t *out, enum conv_pass pass, const dnnl_memory_desc_t *m,
                            const struct onednn_geometry *g, const_dnnl_primitive_attr_t attributes,
                            dnnl_engine_t engine, const_dnnl_primitive_desc_t forward) {
    dnnl_convolution_desc_t conv;
    dnnl_status_t status;
    if (pass == CONV_FORWARD)
        status = dnnl_dilated_convolution_forward_desc_init(&conv, dnnl_forward_training, dnnl_convolution_direct,
                                                            &m[CONV_X], &m[CONV_W], NULL, &m[CONV_Y], g->strides,
                                                            g->gaps, g->pad_before, g->pad_after);
    else if (pass == CONV_GRAD_INPUT)
        status = dnnl_dilated_convolution_backward_data_desc_init(&conv, dnnl_convolution_direct, &m[CONV_X],
                                                                  &m[CONV_W], &m[CONV_Y], g->strides, g->gaps,
                                                                  g->pad_before, g->pad_after);
    else
        status = dnnl_dilated_convolution_backward_weights_desc_init(&conv, dnnl_convolution_direct, &m[CONV_X],
                                                                     &m[CONV_W], NULL, &m[CONV_Y], g->strides, g->gaps,
                                                                     g->pad_before, g->pad_after);
    return status == dnnl_success ? dnnl_primitive_desc_create(out, &conv, attributes, engine, forward) : status;
}

#define forget(description) ((void)0)
#define LAYOUT(description) (&(description))

#endif

dnnl_status_t onednn_describe_conv(dnnl_primitive_desc_t *out, enum conv_pass pass, const struct onednn_tensor *tensors,
                                   const struct onednn_geometry *geometry, const_dnnl_primitive_attr_t attributes,
                                   dnnl_engine_t engine) {
    dnnl_memory_desc_t m[CONV_TENSORS] = {0};
    dnnl_primitive_desc_t forward = NULL; /* a backward pass takes it as a hint */
    dnnl_status_t status = dnnl_success;
    for (int i = 0; i < CONV_TENSORS && status == dnnl_success; i++)
        status = describe(&m[i], &tensors[i]);
    if (status == dnnl_success && pass != CONV_FORWARD)
        status = create(&forward, CONV_FORWARD, m, geometry, attributes, engine, NULL);
    if (status == dnnl_success)
        status = create(out, pass, m, geometry, attributes, engine, forward);
    dnnl_primitive_desc_destroy(forward);
    for (int i = 0; i < CONV_TENSORS; i++)
        forget(m[i]);
    return status;
}

dnnl_status_t onednn_wrap_tensor(dnnl_memory_t *out, const struct onednn_tensor *tensor, dnnl_engine_t engine) {
    dnnl_memory_desc_t description = {0};
    dnnl_status_t status = describe(&description, tensor);
    if (status == dnnl_success)
        status = dnnl_memory_create(out, LAYOUT(description), engine, DNNL_MEMORY_NONE);
    forget(description);
    return status;
}
