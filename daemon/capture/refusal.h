/*
 * A refusal is the kernel's "no" to our BPF programs. It arrives as a bare errno, so this file finds the
 * cause: the host (capabilities, a user namespace, seccomp, lockdown), or else the verifier, in its log.
 */
#pragma once

#include "base/error.h"

/* Returns 0, or -EPERM with the names of the capabilities that loading needs and this process lacks. */
int refusal_check_capabilities(struct error *error);

/* Call before opening a BPF object. From then on libbpf's warnings are kept for refusal_explain(). They are
 * printed only if FAULTD_BPF_LOG is set. */
void refusal_listen(void);

/* Keeps the end of the verifier's log for refusal_explain(), and cuts `log` up. */
void refusal_hear_verifier(const char *program, char *log);

/* Call when loading or attaching has failed with `code`. Describes the cause and its cure, and returns
 * `code`. */
int refusal_explain(int code, struct error *error);
