/* The symbol worker process: the only part of faultd that parses watched processes' files. */
#pragma once

/* Answers requests until the daemon goes away. Returns the exit status. */
int worker_main(void);
