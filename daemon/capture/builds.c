#include "capture/builds.h"

#include "faults.skel.h"
#include "faults_sampling.skel.h"
#ifdef __x86_64__
#include "faults_direct.skel.h"
#include "faults_direct_sampling.skel.h"
#endif

static const void *object_for(const struct capture_settings *settings, size_t *size)
{
#ifdef __x86_64__
    if (settings->direct_reads)
        return settings->may_sample ? faults_direct_sampling_bpf__elf_bytes(size)
                                    : faults_direct_bpf__elf_bytes(size);
#endif
    return settings->may_sample ? faults_sampling_bpf__elf_bytes(size) : faults_bpf__elf_bytes(size);
}

struct faults_bpf *builds_choose(const struct capture_settings *settings)
{
    struct faults_bpf *bpf = calloc(1, sizeof(*bpf));

    if (!bpf || faults_bpf__create_skeleton(bpf) < 0) {
        faults_bpf__destroy(bpf);
        return NULL;
    }
    bpf->skeleton->data = object_for(settings, &bpf->skeleton->data_sz);
    return bpf;
}
