/* The symbol worker process: the only part of faultd that parses watched processes' files. */
#pragma once

int worker_main(void);
