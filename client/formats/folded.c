/* --format folded: a line for each stack, outermost frame first, then its weight. */
#include "base/text.h"
#include "formats/format.h"

#include <errno.h>
#include <inttypes.h>

static int write_folded(const struct export_job *job, const struct flame *flame, size_t series_count)
{
    AUTO_BUFFER struct buffer path = {0};
    AUTO_FREE size_t *ends = calloc(flame_count(flame), sizeof(*ends)); /* of the path, by depth */

    if (!ends)
        return -ENOMEM;
    for (size_t i = 1; i < flame_count(flame); i++) {
        const struct flame_node *node = flame_node(flame, i);

        path.size = ends[node->depth - 1];
        buffer_printf(&path, "%s", node->depth > 1 ? ";" : "");

        size_t start = path.size;
        if (text_append_printable(&path, flame_name(flame, node->name)) < 0 || path.error)
            return path.error;
        for (size_t at = start; at < path.size; at++)
            if (path.data[at] == ';')
                path.data[at] = ':';
        ends[node->depth] = path.size;
        if (!node->self[0] && !node->self[1])
            continue;
        fwrite(path.data, 1, path.size, job->out);
        for (size_t series = 0; series < series_count; series++)
            fprintf(job->out, " %" PRIu64, node->self[series]);
        fputc('\n', job->out);
    }
    return 0;
}

OUTPUT_FORMAT(folded, .position = 50, .write_flame = write_folded);
