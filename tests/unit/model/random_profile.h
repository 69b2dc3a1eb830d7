/* Profiles with something in every stored column, for tests of whatever carries a profile. */
#pragma once

#include "model/profile.h"

struct profile *empty_profile(void);
/* Up to `rows` rows in each table, with extreme numbers and awkward text. */
struct profile *random_profile(unsigned seed, uint32_t rows);
/* The same rows in the same order. */
void assert_same_profile(const struct profile *left, const struct profile *right);
