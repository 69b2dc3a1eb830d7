/* A process that was watched from its start for 12 s and used 1 s of CPU, and what explain says of it. */
#pragma once

#include "../views/sample.h"
#include "base/clock.h"
#include "explain/explain.h"
#include "unit.h"

#define MIB (UINT64_C(1) << 20)

static inline struct sample scene_new(void)
{
    struct sample sample = sample_new(CAPTURE_STACKS, 0);
    struct profile *profile = sample.profile;

    profile_source(profile, 1)->ended_ns = BEGAN_NS + 12 * SECOND;
    sample.process =
        profile_put_process(profile, &(struct process_row){.started_ns = BEGAN_NS, .host_pid = 8, .pid = 8});
    sample.thread =
        profile_put_thread(profile, &(struct thread_row){.process = sample.process, .host_tid = 8});
    profile_put_usage(profile, &(struct usage_row){sample.process, .cpu_ns = SECOND});
    return sample;
}

/* Zero-fills of 1,000 ns each; the caller puts the row. */
static inline struct fault_row scene_fault(struct sample *sample, uint64_t count)
{
    struct fault_row fault = sample_fault(sample, sample_stack(sample, "/bin/app", "main fill", true), count);

    fault.bytes = count * 4096;
    return fault;
}

static inline json_t *scene_answer(const struct sample *sample)
{
    json_t *answer = NULL;

    answer = AS_JSON(explain_answer, sample->profile, sample->query);
    return answer;
}

static inline void assert_findings(const struct sample *sample, const char *fields, const char *expected)
{
    AUTO(json_decref) json_t *answer = scene_answer(sample);

    assert_rows(json_object_get(answer, "rows"), fields, expected);
}

static inline void assert_says(const struct sample *sample, const char *words)
{
    AUTO(json_decref) json_t *answer = scene_answer(sample);
    AUTO_FREE char *text = json_dumps(answer, 0);

    ck_assert_msg(strstr(text, words), "'%s' is not in %.3000s", words, text);
}
