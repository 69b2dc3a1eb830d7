/* Finds the files that a subject's faults read far more of than it used, where single pages would be faster.
 */
#include "finding.h"

#include <errno.h>
#include <math.h>

#define MOST_USED_SHARE (2.0 / 3)
#define MOST_IN_ORDER_SHARE (1.0 / 8)
#define LEAST_SAVING 0.2
/* A request to an SSD takes about as long as the transfer of this much. */
#define BYTES_WORTH_A_REQUEST 65536.0
#define SMALL_PAGE_BYTES 4096.0

struct mapped_file {
    uint32_t subject;
    text_id path;
    /* end of key */
    struct file_read_row reads; /* by faults */
    double major;
    bool holds_code;
};

static struct mapped_file *find_file(const struct study *study, const struct fault_row *fault)
{
    const struct mapping_row *mapping = profile_mapping(study->profile, fault->mapping);

    return mapping->object ? table_lookup(study->mapped_files, &(struct mapped_file){subject_of(study, fault),
                                                                                     .path = mapping->name})
                           : NULL;
}

/* The share of the time in reads that is left if each used page is read alone. */
static double share_left(const struct mapped_file *file)
{
    double read = (double)file->reads.read_bytes, reached = (double)file->reads.reached_bytes / read;
    /* A second use of a fault's window takes no fault. Scattered uses have that chance. */
    double uses_a_fault = reached > 0 ? -log(1 - reached) / reached : 1;
    double uses = (double)file->reads.touched_bytes / SMALL_PAGE_BYTES * uses_a_fault;

    return uses * (BYTES_WORTH_A_REQUEST + SMALL_PAGE_BYTES) / (file->major * BYTES_WORTH_A_REQUEST + read);
}

/* No program maps its own code, and a scan uses each window's pages without a fault. */
static bool is_wasted(const struct mapped_file *file)
{
    const struct file_read_row *reads = &file->reads;

    return !file->holds_code && file->major >= LEAST_SCATTERED_READS &&
           (double)reads->reached_bytes < MOST_USED_SHARE * (double)reads->read_bytes &&
           (double)reads->in_order_bytes <= MOST_IN_ORDER_SHARE * (double)reads->touched_bytes &&
           share_left(file) <= 1 - LEAST_SAVING;
}

int study_weigh_readahead(struct study *study)
{
    const struct profile *profile = study->profile;

    if (table_new(sizeof(struct mapped_file), offsetof(struct mapped_file, reads), UINT32_MAX,
                  &study->mapped_files) < 0)
        return -ENOMEM;
    PROFILE_FOREACH (profile, TABLE_FILE_READS, id) {
        const struct file_read_row *read = profile_file_read(profile, id);
        struct mapped_file key = {study->subject_of[profile_thread(profile, read->thread)->process],
                                  .path = profile_object(profile, read->object)->path};

        if (read->by_call || !key.path || !filter_file_read(study->filter, read))
            continue;
        struct mapped_file *file = table_upsert(study->mapped_files, &key);
        if (!file)
            return -ENOMEM;
        file_read_add(&file->reads, read);
    }
    for (uint32_t id = 1; table_count(study->mapped_files) && id <= profile_count(profile, TABLE_FAULTS);
         id++) {
        const struct fault_row *fault = profile_fault(profile, id);
        struct mapped_file *file = find_file(study, fault);

        if (!file)
            continue;
        file->holds_code |= (profile_mapping(profile, fault->mapping)->perms & PERM_EXEC) != 0;
        if (fault->severity == SEVERITY_MAJOR && filter_event(study->filter, fault->thread, fault->span))
            file->major += (double)fault->count;
    }
    return 0;
}

bool wastes_readahead(const struct study *study, const struct fault_row *fault)
{
    const struct mapped_file *file = find_file(study, fault);

    return file && is_wasted(file);
}

void study_add_readahead(struct study *study)
{
    TABLE_FOREACH (study->mapped_files, id) {
        const struct mapped_file *file = table_row(study->mapped_files, id);
        struct finding *finding = table_lookup(
            study->findings, &(struct finding){.process = file->subject, .id = FINDING_WASTED_READAHEAD});

        if (!finding || !is_wasted(file))
            continue;
        finding->readahead.read_bytes += (double)file->reads.read_bytes;
        finding->readahead.reached_bytes += (double)file->reads.reached_bytes;
        finding->readahead.touched_bytes += (double)file->reads.touched_bytes;
        finding->readahead.spared_bytes += (double)file->reads.read_bytes * (1 - share_left(file));
    }
}
