/* What K-FAC does at a step, and with which dampings. All are functions of the step, so a resumed run needs no past. */
#include <math.h>

#include "optim/kfac.h"

const char *const kfac_damping_states[DAMPING_COUNT] = {"kfac damping_act", "kfac damping_err", "kfac damping_bn_act",
                                                        "kfac damping_bn_err"};

/* d = (1 - k) d + k d1 before each compute step, in closed form. */
double kfac_damping(const struct kfac *kfac, enum kfac_damping which, int64_t step) {
    const struct kfac_ramp d = kfac->damping[which];
    const double k = fmin(1, 2 * fabs(log10(d.from / d.to)) / kfac->warmup_steps);
    const int64_t compute_steps = step / kfac->compute_interval + 1;
    return d.to + (d.from - d.to) * pow(1 - k, (double)compute_steps);
}

int64_t kfac_update_interval(const struct kfac *kfac, int64_t step) {
    const struct kfac_ramp u = kfac->interval;
    return (int64_t)((double)step < kfac->interval_steps
                         ? u.from + (u.to - u.from) * (double)step / kfac->interval_steps
                         : u.to);
}

/* It starts off, flips at each listed epoch, and is on for good from the last. */
static bool in_use(const struct kfac *kfac, int64_t epoch) {
    int flips = 0;
    while (flips < kfac->n_use_epochs && kfac->use_epochs[flips] <= epoch)
        flips++;
    return flips == kfac->n_use_epochs || flips % 2;
}

struct kfac_work kfac_schedule(const struct kfac *kfac, int64_t step, int64_t epoch, bool ever_refreshed) {
    const bool due = step % kfac->compute_interval == 0 && step % kfac_update_interval(kfac, step) == 0;
    return (struct kfac_work){due || !ever_refreshed, in_use(kfac, epoch)};
}

/* One over the least common multiple of the two intervals. */
double kfac_refresh_share(const struct kfac *kfac) {
    const int64_t interval = kfac_update_interval(kfac, INT64_MAX);
    int64_t divisor = interval;
    for (int64_t other = kfac->compute_interval, rest; other > 0; divisor = other, other = rest)
        rest = divisor % other;
    return (double)divisor / (double)interval / (double)kfac->compute_interval;
}
