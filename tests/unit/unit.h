/* Declares Check tests that register themselves. */
#pragma once

#include <check.h>

struct unit_test {
    const TTest *const *test;
};

#define TEST(name) \
    static void name##_body(void); \
    START_TEST(name) \
    { \
        name##_body(); \
    } \
    END_TEST \
    static const struct unit_test name##_entry __attribute__((used, section("unit_tests"))) = {&name}; \
    static void name##_body(void)

#define ck_assert_ok(call) ck_assert_int_ge(call, 0)
