/* Runs every TEST() linked into this program. */
#include "unit.h"

#include <stdlib.h>

extern const struct unit_test first_test[] __asm__("__start_unit_tests");
extern const struct unit_test end_of_tests[] __asm__("__stop_unit_tests");

int main(int argc, char **argv)
{
    Suite *suite = suite_create(argc ? argv[0] : "unit");
    TCase *all = tcase_create("all");

    tcase_set_timeout(all, 600);
    for (const struct unit_test *entry = first_test; entry < end_of_tests; entry++)
        tcase_add_test(all, *entry->test);
    suite_add_tcase(suite, all);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
