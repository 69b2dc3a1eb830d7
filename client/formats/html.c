/* --format html: the files of page/ and the profile's data, as one file. */
#include "formats/html_data.h"

#define INCLUDE(file) ".incbin \"" PAGE_FOLDER file "\"\n"
#define EMBED(name, includes) \
    __asm__(".pushsection .rodata\n" #name ":\n" includes ".byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_markup, INCLUDE("report.html"));
EMBED(page_style, INCLUDE("report.css"));
EMBED(page_script, INCLUDE("common.js") INCLUDE("sums.js") INCLUDE("times.js") INCLUDE("selection.js")
                       INCLUDE("summary.js") INCLUDE("findings.js") INCLUDE("flame.js") INCLUDE("charts.js")
                           INCLUDE("heat.js") INCLUDE("tables.js") INCLUDE("memory.js"));

/* Without a "<", no name can end the script element that holds it. */
static void write_script_safe(FILE *out, const char *json)
{
    for (size_t length; *json; json += length + (json[length] != '\0')) {
        length = strcspn(json, "<");
        fwrite(json, 1, length, out);
        if (json[length])
            fputs("\\u003c", out);
    }
}

/* Writes the markup up to the mark, and returns what follows it. */
static const char *write_until(FILE *out, const char *markup, const char *mark)
{
    const char *found = strstr(markup, mark);

    fwrite(markup, 1, found - markup, out);
    return found + strlen(mark);
}

static int write_html(const struct export_job *job)
{
    AUTO_BUFFER struct buffer data = {0};
    const char *rest = page_markup;
    int r = html_append_data(job, &data);

    if (r < 0)
        return r;
    rest = write_until(job->out, rest, "/* style */");
    fputs(page_style, job->out);
    rest = write_until(job->out, rest, "/* data */");
    write_script_safe(job->out, data.data);
    rest = write_until(job->out, rest, "/* script */");
    fputs(page_script, job->out);
    fputs(rest, job->out);
    return 0;
}

OUTPUT_FORMAT(html, .position = 80, .write_profile = write_html, .uses_pages = true, .uses_timeline = true);
