/* Sets a row's fields from a profile's rows. An id of 0 gives an unknown value. */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"

void row_set_name(struct row *row, enum field_id field, const struct profile *profile, text_id text);
/* Sets pid, comm and started. */
void row_set_process(struct row *row, const struct profile *profile, uint32_t process);
void row_set_ip(struct row *row, const struct profile *profile, uint32_t frame);
/* The frames of `stack`; where that is 0, just `frame`. */
void row_set_stack(struct row *row, enum field_id field, struct profile *profile, uint32_t stack,
                   uint32_t frame);
/* A frame, for a stack that is known only by its system call. */
struct row *row_of_system_call(const char *name);
/* The caveats that every answer from this profile repeats. */
void answer_add_profile_notes(struct answer *answer, const struct profile *profile);
