/* The interface's words for the model's enums. Each gives NULL for 0 and for a value that it does not know.
 */
#pragma once

const char *kind_word(unsigned kind);
const char *mode_word(unsigned mode);
const char *cause_word(unsigned cause);
const char *wait_word(unsigned wait);
const char *capture_word(unsigned level);
const char *release_word(unsigned call);

/* The value whose word is `word`, or -EINVAL: word_value(capture_word, "sites"). */
int word_value(const char *(*word_of)(unsigned), const char *word);
