/* Takes from this process everything that a parser of untrusted files does not need. */
#pragma once

/* Afterwards it is nobody, without capabilities, and can open no file or socket. */
int sandbox_enter(void);
