/* check_metric: a metric's mean over each pass must lie within bounds. */
#include "train/trainer.h"

static sunder_status create(struct trainer *t, struct callback *self, sunder_error *err) {
    const LbannData__Callback__CallbackCheckMetric *message = self->message;
    if (model_find_metric(&t->model, message->metric, self->state, err) != SUNDER_OK)
        return callback_blame(t, self, "metric", err);
    if (!(message->lower_bound <= message->upper_bound))
        return callback_refuse(t, self, "upper_bound", err, "no value lies in [%.9g, %.9g]", message->lower_bound,
                               message->upper_bound);
    return callback_read_modes(t, self, message->execution_modes, err);
}

static sunder_status check(struct trainer *t, struct callback *self, sunder_error *err) {
    const LbannData__Callback__CallbackCheckMetric *message = self->message;
    const double value = t->phase->last_pass.scores[*(const int *)self->state];
    if (message->lower_bound <= value && value <= message->upper_bound)
        return SUNDER_OK;
    sunder_error warning;
    sunder_error *report = message->error_on_failure ? err : &warning;
    error_write(report, SUNDER_ERR_CHECK, "the %s metric '%s' is %.9g, outside [%.9g, %.9g]", mode_name(t->phase->mode),
                message->metric, value, message->lower_bound, message->upper_bound);
    callback_blame(t, self, NULL, report);
    if (message->error_on_failure)
        return SUNDER_ERR_CHECK;
    console_tell(&t->console, "warning: %s\n", warning.message);
    return SUNDER_OK;
}

const struct callback_def callback_check_metric = {
    .name = "check_metric",
    .read = "metric lower_bound upper_bound error_on_failure execution_modes",
    .harmless = "",
    .state_size = sizeof(int), /* the metric's score */
    .create = create,
    .on = {[HOOK_PASS_END] = check},
};
