/* The seccomp filters. A call that is not listed fails with EPERM. */
#pragma once

/* Both cover the process's later children. */
int calls_restrict_daemon(void);
int calls_restrict_helper(void);
