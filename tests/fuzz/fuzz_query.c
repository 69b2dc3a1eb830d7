/* A query's options, as lines of "NAME VALUE": times, durations, keys and globs. */
#include "fuzz.h"
#include "wire/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = strndup((const char *)data, size);
    AUTO(query_free) struct query *query = NULL;
    AUTO(query_free) struct query *copy = NULL;

    FUZZ_CHECK(text && query_new(&query) == 0);
    for (char *rest = text, *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, " ");

        query_set(query, name, value ?: "", NULL);
    }
    AUTO(json_decref) json_t *json = query_to_json(query);
    /* Escaping can take a glob past the limit on its size. */
    FUZZ_CHECK(query_from_json(json, &copy, NULL) < 0 || query_equal(query, copy));
    return 0;
}
