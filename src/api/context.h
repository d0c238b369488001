/* What the other files of the public interface need of a context. */
#ifndef SUNDER_API_CONTEXT_H
#define SUNDER_API_CONTEXT_H

#include <sunder/sunder.h>

#include "comm/comm.h"

struct comm *context_comm(const sunder_context *context);

#endif
