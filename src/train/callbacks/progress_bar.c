/* progress_bar: styles the trainer's own bar, and shows it even where there is no terminal. */
#include "train/trainer.h"

static sunder_status create(struct trainer *t, struct callback *self, sunder_error *err) {
    const LbannData__Callback__CallbackProgressBar *message = self->message;
    if (message->interval < 0 || message->newline_interval < 0 || message->moving_average_length < 0)
        return callback_refuse(t, self, NULL, err, "the intervals and moving_average_length must be 0 or more");
    if (message->bar_width < 0 || message->bar_width > PROGRESS_MAX_BAR)
        return callback_refuse(t, self, "bar_width", err, "bar_width must be from 0 to %d", PROGRESS_MAX_BAR);
    t->progress = (struct progress){
        .everywhere = true,
        .scientific = message->scientific_notation,
        .interval = message->interval,
        .newline_interval = message->newline_interval,
        .window = message->moving_average_length,
        .bar_width = message->bar_width,
    };
    return SUNDER_OK;
}

const struct callback_def callback_progress_bar = {
    .name = "progress_bar",
    .read = "interval newline_interval moving_average_length bar_width scientific_notation",
    .harmless = "print_mem_usage",
    .create = create,
};
