/* Reading HotSpot's tables from its library. */
#include "fixture.h"
#include "runtimes/hotspot_records.h"
#include "runtimes/runtime.h"

TEST(a_jvm_that_lacks_entries_is_found_but_not_read)
{
    static const char *const libraries[] = {"bfd-jvm", "lld-jvm"};

    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
        AUTO(object_file_free) struct object_file *file = open_program(libraries[i], NULL);
        struct runtime_build found;
        struct hotspot_build build;

        runtimes_probe(file, &found);
        memcpy(&build, found.details, sizeof(build));
        ck_assert_uint_eq(found.kind, OBJECT_JAVA);
        ck_assert_uint_eq(found.version, 0);
        ck_assert_uint_eq(build.release, 21);
        ck_assert(build.cells[HOTSPOT_SYMBOL_LENGTH] && build.cells[HOTSPOT_PC_SIZE]);
        ck_assert(!build.cells[HOTSPOT_SYMBOL_TEXT]);
    }
}
