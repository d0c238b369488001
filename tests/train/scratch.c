#include "train/scratch.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "format/array.h"
#include "format/file.h"

static struct {
    char *path;
    struct pool pool;
    json_t *parsed;
} scratch;

int scratch_enter(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR");
    const float line[] = {1, 2, 2, 4, 3, 6, 4, 8, 5, 10};
    sunder_error err;
    scratch.path = scratch_format("%s/sunder-XXXXXX", parent ? parent : "/tmp");
    scratch.parsed = json_array();
    if (!mkdtemp(scratch.path) || chdir(scratch.path))
        return -1;
    scratch_write("line.prototext", LINE);
    return npy_write("line.npy", &(struct named_array){"", SHAPE(5, 2), DTYPE_F32, line}, &err) == SUNDER_OK ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int scratch_remove(const char *folder) {
    return nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int scratch_leave(void **state) {
    (void)state;
    const int failed = chdir("/") || scratch_remove(scratch.path);
    json_decref(scratch.parsed);
    pool_free(&scratch.pool);
    return -failed;
}

char *scratch_format(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    assert_true(vasprintf(&text, format, args) >= 0);
    va_end(args);
    char *kept = pool_format(&scratch.pool, "%s", text);
    free(text);
    return kept;
}

char *scratch_read(const char *path) {
    char *bytes = NULL;
    size_t size = 0;
    sunder_error err;
    assert_ok(file_read(path, 1 << 24, &bytes, &size, &err), &err);
    char *kept = POOL_NEW(&scratch.pool, char, size + 1);
    memcpy(kept, bytes, size);
    mem_free(bytes);
    return kept;
}

void scratch_write(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file))
        FAIL("cannot write %s", path);
}

bool scratch_has(const char *path) {
    return access(path, F_OK) == 0;
}

json_t *scratch_events(const char *folder, const char *mode) {
    json_t *events = json_array();
    json_array_append_new(scratch.parsed, events);
    char *rest = scratch_read(scratch_format("%s/metrics.jsonl", folder));
    for (const char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n")) {
        json_t *event = json_loads(line, JSON_REJECT_DUPLICATES, NULL);
        if (!event)
            FAIL("not JSON: %s", line);
        const char *kind = json_string_value(json_object_get(event, "event"));
        if (mode ? strcmp(kind, "pass") == 0 && strcmp(json_string_value(json_object_get(event, "mode")), mode) == 0
                 : strcmp(kind, "step") == 0)
            json_array_append(events, event);
        json_decref(event);
    }
    return events;
}

double event_number(const json_t *events, size_t index, const char *key) {
    const json_t *value = json_object_get(json_array_get(events, index), key);
    if (!json_is_number(value))
        FAIL("event %zu has no number '%s'", index, key);
    return json_number_value(value);
}

double scratch_weight(const char *folder) {
    const char *bytes = scratch_read(scratch_format("%s/weights.safetensors", folder));
    uint64_t header_size;
    memcpy(&header_size, bytes, sizeof header_size);
    json_t *header = json_loadb(bytes + sizeof header_size, header_size, 0, NULL);
    json_array_append_new(scratch.parsed, header);
    const char *dtype = "";
    int rows = 0, columns = 0, begin = 0, end = 0;
    assert_int_equal(json_unpack(header, "{s{sss[ii!]s[ii]}}", "w", "dtype", &dtype, "shape", &rows, &columns,
                                 "data_offsets", &begin, &end),
                     0);
    assert_string_equal(dtype, "F32");
    assert_true(rows == 1 && columns == 1 && end == begin + 4);
    float weight;
    memcpy(&weight, bytes + sizeof header_size + header_size + begin, sizeof weight);
    return weight;
}

void scratch_weights(const char *folder, int count, double *out) {
    const char *path = scratch_format("%s/weights.safetensors", folder), *bytes = scratch_read(path);
    uint64_t header_size;
    struct stat info;
    memcpy(&header_size, bytes, sizeof header_size);
    bytes += sizeof header_size;
    const enum dtype dtype = memmem(bytes, header_size, "F64", 3) ? DTYPE_F64 : DTYPE_F32;
    assert_int_equal(stat(path, &info), 0);
    assert_int_equal(info.st_size, sizeof header_size + header_size + count * dtype_size(dtype));
    for (int i = 0; i < count; i++)
        out[i] = dtype_load(dtype, bytes + header_size, i);
}

double number_after(const char *text, const char *label) {
    assert_contains(text, label);
    return strtod(strstr(text, label) + strlen(label), NULL);
}

int occurrences(const char *text, const char *part) {
    int count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        count++;
    return count;
}
