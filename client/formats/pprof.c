/* --format pprof. The encoder is in lib/, because the daemon serves this format too. */
#include "views/pprof.h"
#include "formats/format.h"

static int write_pprof(const struct export_job *job)
{
    return pprof_write(&(struct pprof_job){job->profile, job->query, job->weight, job->summary,
                                           .counts_bytes = job->counts_bytes},
                       job->out);
}

OUTPUT_FORMAT(pprof, .position = 60, .write_profile = write_pprof, .is_binary = true);
