/* The seccomp filters. A call that is not listed fails with EPERM. */
#pragma once

/* Both also cover the process's later children. They return 0 or a negative errno. */
int calls_restrict_daemon(void);
int calls_restrict_helper(void);
