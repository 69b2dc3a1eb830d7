/* Ledgers against a plain array of owners, and at sizes that no test machine has. */
#include "../unit.h"

#include "base/clock.h"
#include "live/ledger.h"

#include <math.h>
#include <stdio.h>

#define PAGES_A_GIB (UINT64_C(1) << 18)
#define DEFAULT_CAP ((24 << 20) / 10) /* the service's: see LEDGERS_SHARE */
#define EVERYWHERE ((struct range){0, UINT64_C(1) << 35})

static uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (*state >> 24) % limit;
}

static struct gain gain_of(uint32_t stack, uint64_t first, uint64_t count)
{
    return (struct gain){.toucher = {.ip = 1, .stack = stack, .area = AREA_ANON},
                         .pages = {first, first + count},
                         .mapping = EVERYWHERE,
                         .faults = count};
}

static void touch(struct ledger *ledger, uint32_t stack, uint64_t first, uint64_t count)
{
    struct gain gain = gain_of(stack, first, count);

    ledger_gain(ledger, &gain, SECOND);
}

static uint64_t pages_of_stack(struct ledger *ledger, enum ledger_moment moment, uint32_t stack)
{
    AUTO_BUFFER struct buffer list = {0};
    uint64_t pages = 0;

    ck_assert_ok(ledger_list(ledger, moment, &list));
    for (size_t i = 0; i < list.size / sizeof(struct ledger_share); i++) {
        const struct ledger_share *share = (const struct ledger_share *)list.data + i;

        pages += share->toucher.stack == stack ? share->pages : 0;
    }
    return pages;
}

enum {
    SPACE = 2000,
    STACKS = 5
};

static void change_both(struct ledger *ledger, uint8_t *owners, uint64_t *random)
{
    uint64_t count = 1 + random_below(random, 200), first = random_below(random, SPACE - count);
    uint64_t target = random_below(random, SPACE - count);
    uint8_t stack = 1 + random_below(random, STACKS);

    switch (random_below(random, 3)) {
    case 0:
        touch(ledger, stack, first, count);
        memset(owners + first, stack, count);
        break;
    case 1:
        ledger_release(ledger, (struct range){first, first + count}, SECOND);
        memset(owners + first, 0, count);
        break;
    default:
        if (target < first + count && first < target + count)
            break;
        ledger_move(ledger, (struct range){first, first + count}, target, SECOND);
        memcpy(owners + target, owners + first, count);
        memset(owners + first, 0, count);
    }
}

static void assert_agrees(struct ledger *ledger, const uint8_t *owners)
{
    uint64_t pages[STACKS + 1] = {0};

    for (size_t i = 0; i < SPACE; i++)
        pages[owners[i]]++;
    for (uint32_t stack = 1; stack <= STACKS; stack++)
        ck_assert_uint_eq(pages_of_stack(ledger, LEDGER_NOW, stack), pages[stack]);
}

TEST(ledgers_agree_with_an_array_through_random_changes_and_forks)
{
    struct ledgers *ledgers = ledgers_new(DEFAULT_CAP, 2);
    struct ledger *family[3] = {ledger_new(ledgers), ledger_new(ledgers), ledger_new(ledgers)};
    uint8_t owners[3][SPACE] = {0};
    uint64_t random = 1;

    for (int step = 0; step < 20000; step++) {
        size_t one = random_below(&random, 3), other = (one + 1) % 3, choice = random_below(&random, 200);

        if (choice == 0) {
            ledger_free(family[other]);
            family[other] = ledger_fork(family[one], SECOND);
            memcpy(owners[other], owners[one], SPACE);
        } else if (choice < 3) {
            assert_agrees(family[one], owners[one]);
        } else {
            change_both(family[one], owners[one], &random);
        }
    }
    for (size_t i = 0; i < 3; i++)
        ledger_free(family[i]);
    ck_assert_uint_eq(ledgers_bytes(ledgers), 0);
    ledgers_free(ledgers);
}

/* As the kernel side sends a storm: runs that are only counted, and now and then a sample between them. */
static void touch_sampled(struct ledger *ledger, struct gain whole, unsigned odds, uint64_t *random)
{
    for (uint64_t page = whole.pages.start; page < whole.pages.end;) {
        double chance = (double)(1 + random_below(random, 1 << 30)) / (1 << 30);
        uint64_t skipped =
            MIN((uint64_t)(log(chance) / log1p(-ldexp(1, -(int)odds))), whole.pages.end - page);
        struct gain run = gain_of(0, page, skipped), sample = gain_of(whole.toucher.stack, page + skipped, 1);

        run.detail = GAIN_COUNTED;
        sample.detail = GAIN_SAMPLE;
        sample.odds = odds;
        ledger_gain(ledger, &run, SECOND);
        page += skipped + 1;
        if (page <= whole.pages.end)
            ledger_gain(ledger, &sample, SECOND);
    }
}

/* All stacks end in one instruction, so only samples tell them apart. Half of what comes in is given back. */
static void simulate_100_gib(size_t process_count, unsigned odds)
{
    enum {
        TENTH = 1,
        REST,
        CHURN,
        BLOCK = 256,
        MOST_PROCESSES = 100
    };
    struct ledgers *ledgers = ledgers_new(DEFAULT_CAP, 2);
    struct ledger *processes[MOST_PROCESSES];
    uint64_t random = 7, tenth = 0, total = 0,
             each = 100 * PAGES_A_GIB / process_count / (10 * BLOCK) * (10 * BLOCK);
    size_t most_bytes = 0;
    int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    for (size_t i = 0; i < process_count; i++)
        processes[i] = ledger_new(ledgers);
    for (uint64_t page = 0; page < each; page += 10 * BLOCK) {
        for (size_t i = 0; i < process_count; i++) {
            struct gain churn = gain_of(CHURN, each + page, 10 * BLOCK);

            touch_sampled(processes[i], gain_of(TENTH, page, BLOCK), odds, &random);
            touch_sampled(processes[i], churn, odds, &random);
            touch_sampled(processes[i], gain_of(REST, page + BLOCK, 9 * BLOCK), odds, &random);
            ledger_release(processes[i], churn.pages, SECOND);
            most_bytes = MAX(most_bytes, ledgers_bytes(ledgers));
        }
    }
    for (size_t i = 0; i < process_count; i++) {
        ck_assert(ledger_totals(processes[i], LEDGER_NOW).is_sampled);
        ck_assert_uint_eq(pages_of_stack(processes[i], LEDGER_NOW, CHURN), 0);
        tenth += pages_of_stack(processes[i], LEDGER_NOW, TENTH);
        total += ledger_totals(processes[i], LEDGER_NOW).tracked;
        ledger_free(processes[i]);
    }
    ledgers_free(ledgers);

    double truth = (double)(each * process_count);
    printf("100 GiB in %zu processes, 1 sample in %d: total %+.2f%%, tenth %+.2f%%, at most %zu KiB, %.0f ns "
           "a fault\n",
           process_count, 1 << odds, 100 * ((double)total / truth - 1),
           100 * (10 * (double)tenth / truth - 1), most_bytes >> 10,
           (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / (2 * truth));
    ck_assert_uint_le(most_bytes, DEFAULT_CAP);
    ck_assert_double_eq_tol((double)total / truth, 1, 0.02);
    ck_assert_double_eq_tol(10 * (double)tenth / truth, 1, 0.1);
}

TEST(a_hundred_gibibytes_fit_the_cap_and_a_tenth_is_found)
{
    simulate_100_gib(1, 8);
    simulate_100_gib(100, 8);
    simulate_100_gib(1, 12);
}

TEST(one_call_that_populates_a_terabyte_stays_within_the_cap)
{
    struct ledgers *ledgers = ledgers_new(DEFAULT_CAP, 2);
    struct ledger *ledger = ledger_new(ledgers);

    touch(ledger, 1, 0, 1024 * PAGES_A_GIB);
    ck_assert_uint_eq(pages_of_stack(ledger, LEDGER_NOW, 1), 1024 * PAGES_A_GIB);
    ck_assert_uint_le(ledgers_bytes(ledgers), DEFAULT_CAP);
    ledger_free(ledger);
    ledgers_free(ledgers);
}

TEST(small_touchers_are_joined_at_the_cap_and_no_page_is_lost)
{
    struct ledgers *ledgers = ledgers_new(DEFAULT_CAP, 2);
    struct ledger *ledger = ledger_new(ledgers);

    touch(ledger, 1, 0, 1000);
    for (uint32_t stack = 2; stack < 50002; stack++)
        touch(ledger, stack, 1000 + stack, 1);
    ck_assert_uint_eq(ledger_totals(ledger, LEDGER_NOW).tracked, 51000);
    ck_assert_uint_eq(pages_of_stack(ledger, LEDGER_NOW, 1), 1000);
    ck_assert_uint_gt(pages_of_stack(ledger, LEDGER_NOW, 0), 40000);
    ck_assert_uint_le(ledgers_bytes(ledgers), DEFAULT_CAP);
    ledger_free(ledger);
    ledgers_free(ledgers);
}

TEST(the_peak_keeps_its_owners)
{
    struct ledgers *ledgers = ledgers_new(DEFAULT_CAP, 2);
    struct ledger *ledger = ledger_new(ledgers);

    touch(ledger, 1, 0, 1000);
    touch(ledger, 2, 1000, 500);
    ledger_release(ledger, (struct range){0, 900}, SECOND);
    touch(ledger, 2, 2000, 800);
    ck_assert_uint_eq(pages_of_stack(ledger, LEDGER_PEAK, 1), 1000);
    ck_assert_uint_eq(pages_of_stack(ledger, LEDGER_PEAK, 2), 500);
    ck_assert_uint_eq(pages_of_stack(ledger, LEDGER_NOW, 2), 1300);
    ledger_free(ledger);
    ledgers_free(ledgers);
}

static uint64_t kernel_pages_after(unsigned cpu_count, struct kernel_reading reading)
{
    struct ledgers *ledgers = ledgers_new(DEFAULT_CAP, cpu_count);
    struct ledger *ledger = ledger_new(ledgers);

    touch(ledger, 1, 0, 10000);
    ledger_take_reading(ledger, &reading, 2 * SECOND);

    uint64_t pages = ledger_totals(ledger, LEDGER_NOW).kernel;
    ledger_free(ledger);
    ledgers_free(ledgers);
    return pages;
}

TEST(a_lower_count_is_reclaim_unless_the_cpus_may_hold_it_back)
{
    ck_assert_uint_eq(kernel_pages_after(2, (struct kernel_reading){9000, .source = READING_AT_EXIT}), 9000);
    ck_assert_uint_eq(kernel_pages_after(64, (struct kernel_reading){9000, .source = READING_AT_EXIT}),
                      10000);
    ck_assert_uint_eq(kernel_pages_after(64, (struct kernel_reading){9000, 1000, .source = READING_AT_EXIT}),
                      9000);
    ck_assert_uint_eq(kernel_pages_after(64, (struct kernel_reading){9000, .source = READING_POLLED}), 9000);
}
