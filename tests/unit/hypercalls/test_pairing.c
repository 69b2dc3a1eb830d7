/* Pairing, case by case, in the classic numbering. */
#include "fixture.h"

#include "base/buffer.h"

#include <ctype.h>

/*
 * A letter enters a function and its capital leaves it; a to m are the kernel's, followed by their depth, and
 * n to z a program's, which reports none. "3>4" switches tasks, "@1" goes to a vCPU, and "!" is a loss.
 */
static void run_script(struct fixture *fixture, const char *script)
{
    uint32_t vcpu = 0;

    for (const char *word = script; *word; word += strcspn(word, " "), word += *word == ' ') {
        uint64_t letter = tolower(*word), first = word[0] - '0';

        if (*word == '@')
            vcpu = word[1] - '0';
        else if (*word == '!')
            fixture->lost[vcpu] = true;
        else if (isdigit(*word))
            SEND(fixture, vcpu, 1001, first, first, word[2] - '0', word[2] - '0');
        else
            SEND(fixture, vcpu, letter < 'n' ? 1000 : 2000, letter << 32, isupper(*word) != 0, 0,
                 letter < 'n' ? word[1] - '0' : 0);
    }
}

/* Each call reads: function, depth, ":", entry time, "-", exit time, and "/" with its task if known. */
static struct pairing_totals expect(const char *script, const char *calls)
{
    AUTO_BUFFER struct buffer text = {0};
    FIXTURE(fixture);

    run_script(&fixture, script);
    struct pairing_totals totals = *pair(&fixture);
    for (size_t i = 0; i < guest_calls_count(fixture.calls); i++) {
        struct guest_call call = guest_calls_at(fixture.calls, i);

        buffer_printf(&text, "%s%c%u:%d-%d", i ? " " : "", (char)(call.address >> 32), call.depth,
                      (int)call.start_ns, (int)(call.start_ns + call.host_ns));
        if (call.guest_tid >= 0)
            buffer_printf(&text, "/%d", (int)call.guest_tid);
    }
    ck_assert_str_eq(text.data ?: "", calls);
    return totals;
}

TEST(an_empty_log_has_no_calls)
{
    expect("", "");
}

TEST(depth_is_inferred_where_a_program_reports_none)
{
    expect("r r a0 A0 R R s S", "r0:1-6 r1:2-5 a0:3-4 s0:7-8");
}

TEST(a_stray_exit_disturbs_nothing)
{
    ck_assert_uint_eq(expect("B1 a0 B0 A1 b1 B1 A0", "a0:2-7 b1:5-6").exits_without_entry, 3);
}

TEST(a_missing_exit_disturbs_nothing)
{
    ck_assert_uint_eq(expect("a0 a1 a1 A1 b1 A0 c0", "a0:1-6 a1:3-4").entries_without_exit, 3);
    ck_assert_uint_eq(expect("r s t T R", "r0:1-5 t1:3-4").entries_without_exit, 1);
}

TEST(the_first_switch_names_the_task_that_ran_before)
{
    expect("a0 3>4 a0 A0 4>3 A0", "a0:1-6/3 a0:3-4/4");
}

TEST(a_task_takes_its_stack_to_another_vcpu_but_idle_does_not)
{
    expect("a0 3>0 b0 @1 b0 0>3 A0 3>0 B0 @0 B0", "a0:1-6/3 b0:3-9/0 b0:4-8/0");
}

TEST(a_loss_spoils_only_the_calls_that_it_may_have_ended)
{
    ck_assert_uint_eq(expect("a0 @1 b0 @0 ! A0 a0 A0 @1 B0", "b0:2-6 a0:4-5").across_loss, 1);
}

TEST(a_sleeping_task_may_have_run_during_a_loss_that_shows_later)
{
    ck_assert_uint_eq(expect("a0 3>4 @1 0>3 A0 @0 ! b0 B0", "b0:5-6").across_loss, 1);
}

TEST(after_a_loss_the_next_switch_tells_who_ran)
{
    expect("0>3 ! a0 4>5 5>4 A0", "a0:2-5/4");
}

TEST(calls_around_a_missing_switch_belong_to_no_task)
{
    ck_assert_uint_eq(expect("0>3 a0 A0 4>5 b0 B0", "a0:2-3 b0:5-6/5").missed_switches, 1);
}

TEST(a_log_out_of_order_is_sorted)
{
    FIXTURE(fixture);

    fixture.now_ns = 10;
    run_script(&fixture, "A0");
    fixture.now_ns = 0;
    run_script(&fixture, "a0");
    pair(&fixture);
    ck_assert_uint_eq(guest_calls_count(fixture.calls), 1);
    ck_assert_uint_eq(guest_calls_at(fixture.calls, 0).host_ns, 10);
}

TEST(other_abis_and_malformed_reports_are_no_calls)
{
    FIXTURE(fixture);

    run_script(&fixture, "a0 A0");
    profile_hypercall_log(fixture.profile, 1)->abi = HYPERCALL_HYPERV;
    SEND(&fixture, 0, 2000, 0x401000, 2);
    ck_assert_uint_eq(pair(&fixture)->malformed, 1);
    ck_assert_uint_eq(guest_calls_count(fixture.calls), 0);
}

static int64_t past_window(const char *since)
{
    FIXTURE(fixture);

    profile_put_loss(fixture.profile, &(struct loss_row){0, LOSS_HYPERCALL_LOG, {1000000000, 2000000000}, 7});
    ck_assert_ok(query_set(fixture.query, "since", since, NULL));
    pair(&fixture);
    AUTO(answer_free) struct answer *head = NULL;
    ck_assert_ok(guest_calls_head(fixture.calls, &head));
    return row_integer(head->totals, FIELD_PAST_WINDOW);
}

TEST(only_a_question_that_reaches_past_the_window_is_told_so)
{
    ck_assert_int_eq(past_window("2"), 7);
    ck_assert_int_eq(past_window("3"), 0);
}
