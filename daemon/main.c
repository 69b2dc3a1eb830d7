/* faultd: records page faults and answers faultctl. */
#include "base/text.h"
#include "daemon.h"
#include "helper/protocol.h"
#include "symbols/worker_main.h"

#define EXIT_WRONG_CALL 2

int main(int argc, char **argv)
{
    struct options options;
    struct error error = {0};

    if (argc == 2 && streq(argv[1], WORKER_ARGUMENT))
        return worker_main();

    int r = options_parse(argc, argv, &options, &error);
    if (r > 0 || (r == 0 && daemon_run(&options, &error) == 0))
        return EXIT_SUCCESS;
    text_print_message("faultd", error.text);
    return r < 0 ? EXIT_WRONG_CALL : EXIT_FAILURE;
}
