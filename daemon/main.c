/* faultd: records page faults and answers faultctl. */
#include "daemon.h"
#include "helper/protocol.h"
#include "log.h"
#include "service/check.h"
#include "symbols/worker_main.h"

#include <errno.h>
#include <stdio.h>

#define EXIT_WRONG_CALL 2

static int run_task(struct options *options, struct error *error)
{
    switch (options->task) {
    case TASK_RUN:
        return daemon_run(options, error);
    case TASK_CHECK:
        return check_run(options, error);
    case TASK_HELP:
        options_print_help();
        break;
    case TASK_PRINT_CONFIG:
        options_print_config();
        break;
    case TASK_VERSION:
        puts("faultd " FAULTD_VERSION);
        break;
    case TASK_CHECK_CONFIG:
        options_print_values(options);
        break;
    }
    return fflush(stdout) == 0 ? 0 : error_set(error, -errno, "cannot write to standard output: %m");
}

int main(int argc, char **argv)
{
    AUTO_OPTIONS struct options options = {0};
    struct error error = {0};

    if (argc == 2 && streq(argv[1], WORKER_ARGUMENT))
        return worker_main();

    int r = options_load(argv, &options, &error);
    if (r == 0)
        log_set_level(options.log_level);
    if (r == 0 && run_task(&options, &error) == 0)
        return EXIT_SUCCESS;
    log_message(LOG_ERR, "%s", error.text);
    return r < 0 ? EXIT_WRONG_CALL : EXIT_FAILURE;
}
