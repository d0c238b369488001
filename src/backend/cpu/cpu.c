#include "backend/backend.h"

static sunder_status prepare(struct kernel *kernel, sunder_error *err) {
    return backend_ref.prepare(kernel, err);
}

static enum order order(const struct node *n, int operand) {
    return backend_ref.target.order(n, operand);
}

const struct backend backend_cpu = {"cpu", {order}, prepare};
