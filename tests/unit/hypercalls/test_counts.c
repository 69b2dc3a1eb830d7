/* Counts and names. */
#include "as_json.h"
#include "fixture.h"

#include "hypercalls/counts.h"
#include "hypercalls/names.h"

static void expect_rows(const struct fixture *fixture, enum guest_view view, const char *rows)
{
    AUTO(json_decref) json_t *answer = NULL;

    answer = AS_JSON(guest_counts_answer, fixture->profile, fixture->query, view);
    AUTO_FREE char *text = json_dumps(json_object_get(answer, "rows"), JSON_DUMP_FLAGS);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    ck_assert_str_eq(text, rows);
}

TEST(a_number_is_named_by_its_abi)
{
    ck_assert_str_eq(hypercall_name(HYPERCALL_KVM, 11), "KVM_HC_SCHED_YIELD");
    ck_assert_str_eq(hypercall_name(HYPERCALL_HYPERV, 11), "HVCALL_SEND_IPI");
    ck_assert_str_eq(hypercall_name(HYPERCALL_XEN, 29), "HYPERVISOR_sched_op");
    ck_assert_ptr_null(hypercall_name(HYPERCALL_KVM, 0x10001));
    ck_assert_ptr_null(hypercall_name(200, 1));
}

TEST(a_renamed_thread_is_one_vcpu)
{
    FIXTURE(fixture);
    struct thread_row renamed = *profile_thread(fixture.profile, 1);

    renamed.name = profile_string(fixture.profile, "renamed");
    SEND(&fixture, 0, 5, 0);
    profile_put_hypercall(fixture.profile,
                          &(struct hypercall_row){.nr = 5,
                                                  .thread = profile_put_thread(fixture.profile, &renamed),
                                                  .vcpu_plus_one = 1,
                                                  .count = 2});
    expect_rows(&fixture, GUEST_VIEW_HYPERCALLS,
                "[{'pid':10,'comm':null,'started':null,'tid':11,'vcpu':0,'abi':'kvm','nr':5,"
                "'name':'KVM_HC_KICK_CPU','count':3,'other':false}]");
}

TEST(guest_faults_stand_beside_the_hosts)
{
    FIXTURE(fixture);
    struct profile *profile = fixture.profile;

    profile_put_source(profile, &(struct source_row){.capture = CAPTURE_TIMING});
    profile_put_guest_fault(profile, &(struct guest_fault_row){.thread = 1, .other = 1, .count = 4});
    profile_put_guest_fault(
        profile, &(struct guest_fault_row){.region = 0x200000, .thread = 2, .vcpu_plus_one = 2, .count = 30});
    profile_put_fault(profile, &(struct fault_row){.thread = 3, .count = 5});
    profile_put_fault(profile, &(struct fault_row){.thread = 2, .flags = FAULT_UNTRACED, .count = 29});
    expect_rows(&fixture, GUEST_VIEW_VMS,
                "[{'pid':10,'comm':null,'started':null,'vcpus':2,'hypercalls':0,'guest_faults':34,"
                "'host_faults':5,'untraced':29}]");
    ck_assert_ok(query_set(fixture.query, "limit", "1", NULL));
    expect_rows(&fixture, GUEST_VIEW_FAULTS,
                "[{'pid':10,'comm':null,'started':null,'tid':12,'vcpu':1,'region':'0x200000','count':30,"
                "'other':false}]");
}
