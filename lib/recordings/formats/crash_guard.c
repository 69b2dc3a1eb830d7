#include "recordings/formats/crash_guard.h"

#include "base/macros.h"

static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};

static void report_crash(UNUSED int signal_number)
{
    static const char message[] = "faultctl: the recording is damaged: the library that reads it crashed\n";

    (void)!write(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(EXIT_FAILURE);
}

void crash_guard_begin(struct crash_guard *guard)
{
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = report_crash}, &guard->saved[i]);
}

void crash_guard_end(struct crash_guard *guard)
{
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaction(signals[i], &guard->saved[i], NULL);
}
