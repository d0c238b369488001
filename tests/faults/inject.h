/* Makes one of Sunder's calls to the system fail, and sees what is never given back. The linker routes the calls
 * through inject.c, so the product holds nothing of this. */
#ifndef SUNDER_TESTS_FAULTS_INJECT_H
#define SUNDER_TESTS_FAULTS_INJECT_H

#include "base/util.h"

/* Making a file or folder, and setting a file's size, count as writes. */
enum fault {
    FAULT_ALLOCATION, /* Sunder's own, or Jansson's */
    FAULT_WRITE,      /* one fails with EIO */
    FAULT_FULL_DISK,  /* one takes half of its bytes, and all later ones fail with ENOSPC */
    FAULT_SHORT,      /* one takes half of its bytes, which is no error */
    FAULT_SYNC,
    FAULT_RENAME,
    FAULT_COUNT
};

struct injection {
    int calls; /* of the kind that could fail */
    int leaked_blocks, leaked_descriptors;
};

/* Until inject_end, the nth such call fails, counted from 1. With 0, none does. */
void inject_begin(enum fault fault, int nth);
struct injection inject_end(void);

#endif
