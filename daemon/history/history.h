/*
 * Keeps the profile's history on disk. Every few seconds the main process sets aside what the profile has
 * gained, as a save. It never touches the store itself: short-lived forks of it do.
 */
#pragma once

#include "history/reader.h"
#include "options.h"
#include "record/recorder.h"

#include <jansson.h>

/* Without a state directory there is none, and every function here takes NULL. */
struct history;
struct kvm;

/* Makes and locks the state directory, and returns 0 or a negative errno. Call it after the helper has
 * started, which must not hold the lock. */
int history_new(sd_event *event, const struct options *options, struct recorder *recorder, struct kvm *kvm,
                struct history **out, struct error *error);
void history_free(struct history *history);

/* What is left of --max-memory for the recorder. */
size_t history_recorder_memory(const struct options *options);

/* The recorder's listener passes these on. */
void history_progress(struct history *history);
bool history_before_folding(struct history *history); /* False if there is no history to keep the rows. */
void history_after_folding(struct history *history);

/* Saves everything so far, and then ends the event loop. */
void history_stop(struct history *history, sd_event *event);

/* True for the first moments, while the store is checked: what is said about it now may be wrong. */
bool history_is_opening(const struct history *history);
/* The CPU time of the forks that have saved, compacted or verified so far. */
int64_t history_cpu_ns(const struct history *history);
/* Adds its figures and its feature to a status. */
void history_describe(const struct history *history, json_t *status);
/* Why nothing is being saved although it should be, or NULL. */
const char *history_trouble(const struct history *history);

/* The working directory that history_load_window() needs, or -1. */
int history_directory(const struct history *history);
/*
 * Only for a forked copy. `*profile` is the recorder's, finished. If the query's window needs the store, it
 * is replaced and 1 is returned. Either way, it then states what is missing from the window.
 */
int history_load_window(struct history *history, struct history_request request, struct profile **profile);
