#include "optim/loss_scaling.h"

#include <math.h>

#include "format/experiment.h"
#include "graph/ops.h"

static double or_usual(double given, double usual) {
    return given != 0 ? given : usual;
}

sunder_status loss_scaling_configure(const struct experiment *experiment, enum dtype precision,
                                     struct loss_scaling *out, sunder_error *err) {
    static const LbannData__Model__AutomaticMixedPrecision unset = LBANN_DATA__MODEL__AUTOMATIC_MIXED_PRECISION__INIT;
    const LbannData__Model *model = experiment_root(experiment)->model;
    const LbannData__Model__AutomaticMixedPrecision *p = model && model->amp ? model->amp : &unset;
    *out = (struct loss_scaling){p == &unset ? precision == DTYPE_F16 : p->enabled, or_usual(p->init_scale, 65536),
                                 or_usual(p->growth_factor, 2), or_usual(p->backoff_factor, 0.5),
                                 p->growth_interval ? p->growth_interval : 2000};
    const struct {
        const char *field, *rule;
        bool holds;
    } rules[] = {{"init_scale", "be positive and finite", out->initial > 0 && isfinite(out->initial)},
                 {"growth_factor", "be finite and at least 1", out->growth >= 1 && isfinite(out->growth)},
                 {"backoff_factor", "lie between 0 and 1", out->backoff > 0 && out->backoff <= 1},
                 {"growth_interval", "be positive", out->interval > 0}};
    for (int i = 0; i < COUNT(rules); i++)
        if (!rules[i].holds)
            return experiment_error(experiment, p, rules[i].field, err, SUNDER_ERR_INPUT, "amp: %s must %s",
                                    rules[i].field, rules[i].rule);
    return SUNDER_OK;
}

static struct value scalar_state(struct graph *g, const char *name) {
    return graph_state(g, name, &(struct tensor_type){.dtype = DTYPE_F64});
}

static struct value present_scale(struct graph *g, const struct loss_scaling *scaling) {
    const struct value kept = scalar_state(g, LOSS_SCALE_STATE), initial = graph_scalar(g, scaling->initial);
    return MAP(g, "select(kept, kept, initial)", kept, initial);
}

struct value loss_scaling_scale(struct graph *g, const struct loss_scaling *scaling, struct value loss) {
    if (!scaling->enabled)
        return loss;
    graph_set_origin(g, "loss scaling");
    const struct value scale = present_scale(g, scaling);
    return MAP(g, "loss * scale", loss, scale);
}

struct value loss_scaling_unscale(struct graph *g, const struct loss_scaling *scaling, struct value gradient,
                                  struct value of) {
    if (!scaling->enabled || !value_exists(gradient))
        return gradient;
    graph_set_layout(g, graph_layout(g, of));
    const struct value scale = present_scale(g, scaling);
    return MAP(g, "gradient * (1 / scale)", gradient, scale);
}

struct value loss_scaling_update(struct graph *g, const struct loss_scaling *scaling, int count,
                                 const struct value *gradients) {
    if (!scaling->enabled)
        return NO_VALUE;
    graph_set_origin(g, "loss scaling");
    const struct value overflows = graph_count_not_finite(g, count, gradients),
                       finite = MAP(g, "overflows == 0", overflows);
    const struct value scale = present_scale(g, scaling), good = scalar_state(g, LOSS_GOOD_STEPS_STATE);
    const struct value growth = graph_scalar(g, scaling->growth), backoff = graph_scalar(g, scaling->backoff);
    const struct value interval = graph_scalar(g, (double)scaling->interval);
    const struct value streak = MAP(g, "finite * (good + 1)", finite, good);
    const struct value grows = MAP(g, "streak >= interval", streak, interval);
    graph_assign(g, good, MAP(g, "select(grows, 0, streak)", grows, streak));
    graph_assign(
        g, scalar_state(g, LOSS_SCALE_STATE),
        MAP(g, "scale * select(finite, select(grows, growth, 1), backoff)", scale, finite, grows, growth, backoff));
    return finite;
}
