#include "matrix/grid.h"

#include <omp.h>
#include <stdlib.h>

static int squarest_height(int ranks) {
    int best = 1;
    for (int height = 2; height <= ranks / height; height++)
        if (ranks % height == 0)
            best = height;
    return best;
}

sunder_status grid_init(struct comm *comm, int height, struct grid *grid, sunder_error *err) {
    const int ranks = comm_size(comm);
    if (height == 0)
        height = squarest_height(ranks);
    if (height < 0 || ranks % height != 0)
        return error_set(err, SUNDER_ERR_INPUT,
                         "a grid's height must be 0 or divide the number of ranks, %d, unlike %d", ranks, height);
    *grid = (struct grid){comm, height, ranks / height};
    const sunder_status st = comm_fair_threads(comm, &grid->threads, err);
    const char *asked = getenv("OMP_NUM_THREADS");
    if (asked && *asked)
        grid->threads = omp_get_max_threads();
    return comm_agree(comm, st, err);
}

struct deal grid_deal(const struct grid *grid, sunder_format format, sunder_dealing dealing, int axis) {
    enum { STAR, MC, MR, VC };
    static const int formats[][AXES] = {
        [SUNDER_MC_MR] = {MC, MR},         [SUNDER_STAR_VC] = {STAR, VC},     [SUNDER_VC_STAR] = {VC, STAR},
        [SUNDER_STAR_STAR] = {STAR, STAR}, [SUNDER_CIRC_CIRC] = {STAR, STAR}, [SUNDER_MC_STAR] = {MC, STAR},
        [SUNDER_MR_STAR] = {MR, STAR},     [SUNDER_STAR_MR] = {STAR, MR},
    };
    const int r = grid->height, c = grid->width;
    const struct deal deals[] = {[STAR] = {1, 1}, [MC] = {r, 1}, [MR] = {c, r}, [VC] = {r * c, 1}};
    struct deal deal = deals[formats[format][axis]];
    deal.blocked = dealing == SUNDER_BLOCKED;
    return deal;
}

struct steps deal_share(struct deal deal, int64_t extent, int rank) {
    const int part = deal_part(deal, rank);
    if (!deal.blocked)
        return (struct steps){part, deal.parts, ceil_div(extent - part, deal.parts)};
    const struct range block = range_block(extent, deal.parts, part);
    return (struct steps){block.lo, 1, range_length(block)};
}
