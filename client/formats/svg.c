/* --format svg: a flame graph without scripts. It hangs from its root, so that a few deep stacks hide
 * nothing. */
#include "base/text.h"
#include "formats/format.h"
#include "text/cells.h"
#include "text/prose.h"
#include "text/words.h"

#include <errno.h>
#include <math.h>

#define WIDTH 1200
#define MARGIN 12
#define LINE_HEIGHT 18
#define TOTALS_BASELINE 45
#define CHARACTER_WIDTH 6.7
#define NARROWEST_BOX 0.2

struct drawing {
    const struct export_job *job;
    const struct flame *flame;
    bool differential;
    double scale;
    double largest_change;
    size_t top, bottom;
    struct buffer text;
};

static void write_escaped(FILE *out, const char *text)
{
    for (; *text; text++) {
        /* XML has no way to write U+FFFE and U+FFFF. */
        if (starts_with(text, "\xef\xbf\xbe") || starts_with(text, "\xef\xbf\xbf")) {
            fputc('?', out);
            text += 2;
        } else if (*text == '&' || *text == '<' || *text == '>') {
            fputs(*text == '&' ? "&amp;" : (*text == '<' ? "&lt;" : "&gt;"), out);
        } else {
            fputc(*text, out);
        }
    }
}

static uint64_t width_of(const struct drawing *drawing, const struct flame_node *node)
{
    return node->total[drawing->differential];
}

static bool is_drawn(const struct drawing *drawing, const struct flame_node *node)
{
    return (double)width_of(drawing, node) * drawing->scale >= NARROWEST_BOX;
}

static double change_of(const struct flame_node *node)
{
    return (double)node->total[1] - (double)node->total[0];
}

static struct word amount(const struct drawing *drawing, uint64_t value)
{
    if (drawing->job->counts_bytes)
        return human_bytes((double)value);
    return drawing->job->weight == SORT_TIME ? human_duration((double)value) : human_count(value);
}

static void write_colour(const struct drawing *drawing, const struct flame_node *node)
{
    FILE *out = drawing->job->out;
    unsigned hash = 0;

    for (const char *c = flame_name(drawing->flame, node->name); *c; c++)
        hash = hash * 31 + (unsigned char)*c;
    if (drawing->differential) {
        int pale = 235 - (int)(135 * sqrt(fabs(change_of(node)) / MAX(drawing->largest_change, 1)));

        fprintf(out, change_of(node) > 0 ? "rgb(240,%1$d,%1$d)" : "rgb(%1$d,%1$d,240)", pale);
    } else if (node->layer == LAYER_LABEL) {
        fputs("rgb(208,213,221)", out);
    } else if (node->layer == LAYER_KERNEL) {
        fprintf(out, "rgb(%u,%u,240)", 130 + hash % 35, 180 + hash / 64 % 25);
    } else {
        fprintf(out, "rgb(%u,%u,%u)", 243 + hash % 11, 150 + hash / 16 % 65, 90 + hash / 2048 % 35);
    }
}

static void write_box(struct drawing *drawing, const struct flame_node *node, double x)
{
    AUTO_BUFFER struct buffer label = {0};
    FILE *out = drawing->job->out;
    uint64_t value = width_of(drawing, node);
    double width = (double)value * drawing->scale;
    size_t y = drawing->top + node->depth * LINE_HEIGHT, room = (size_t)(MAX(width - 6, 0) / CHARACTER_WIDTH);

    buffer_clear(&drawing->text);
    text_append_printable(&drawing->text, flame_name(drawing->flame, node->name));
    fputs("<g><title>", out);
    write_escaped(out, drawing->text.data ?: "");
    fprintf(out, " (%s%s%s, %.2f%%", node->is_estimate[drawing->differential] ? "~" : "",
            amount(drawing, value).text,
            drawing->job->weight == SORT_TIME || drawing->job->counts_bytes ? "" : " faults",
            width * 100 / (WIDTH - 2 * MARGIN));
    if (drawing->differential)
        fprintf(out, "; before: %s%s", node->is_estimate[0] ? "~" : "", amount(drawing, node->total[0]).text);
    fprintf(out, ")</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"", x, y,
            width > 3 ? width - 0.7 : width, LINE_HEIGHT - 1);
    write_colour(drawing, node);
    fputs("\"/>", out);
    if (room >= 3) {
        append_function(&label, drawing->text.data ?: "", room);
        fprintf(out, "<text x=\"%.2f\" y=\"%zu\">", x + 3, y + 12);
        write_escaped(out, label.data ?: "");
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

static void write_line(FILE *out, const char *class, size_t y, const char *text)
{
    fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%zu\">", class, MARGIN, y);
    write_escaped(out, text);
    fputs("</text>\n", out);
}

static void write_heading(struct drawing *drawing, const struct string_list *caveats)
{
    static const char *const titles[] = {[SORT_COUNT] = "Page faults, by count",
                                         [SORT_TIME] = "Page faults, by time",
                                         [SORT_MAJOR] = "Major page faults"};
    size_t height = drawing->bottom + MARGIN;
    FILE *out = drawing->job->out;

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\">\n"
            "<style>text{font:11px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#1b1f27;"
            "pointer-events:none}.title{font:600 18px sans-serif}.note{font:12px sans-serif;fill:#586072}"
            "g:hover rect{stroke:#1b1f27}</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    write_line(out, "title", 26,
               drawing->job->counts_bytes ? "Resident memory" : titles[drawing->job->weight]);
    prose_append_totals(&drawing->text, drawing->job->summary);
    buffer_printf(&drawing->text, drawing->differential ? ". Widths are after; red grew, blue shrank."
                                                        : ". Callers are above; blue is the kernel.");
    write_line(out, "note", TOTALS_BASELINE, drawing->text.data ?: "");
    for (size_t i = 0; i < caveats->count; i++) {
        buffer_clear(&drawing->text);
        text_append_printable(&drawing->text, caveats->items[i]);
        write_line(out, "note", TOTALS_BASELINE + (i + 1) * LINE_HEIGHT, drawing->text.data ?: "");
    }
}

static void note_vanished(const struct drawing *drawing, struct string_list *caveats)
{
    uint64_t vanished = 0;

    for (size_t i = 0; drawing->differential && i < flame_count(drawing->flame); i++)
        if (!flame_node(drawing->flame, i)->total[1])
            vanished += flame_node(drawing->flame, i)->self[0];
    if (vanished)
        string_list_printf(caveats,
                           "Stacks that are gone have no width: %s before. Swap the two "
                           "files to see them.",
                           amount(drawing, vanished).text);
}

static int write_svg(const struct export_job *job, const struct flame *flame, size_t series_count)
{
    struct drawing drawing = {.job = job, .flame = flame, .differential = series_count > 1};
    AUTO_STRING_LIST struct string_list caveats = {0};
    AUTO_FREE double *next_x = calloc(flame_count(flame) + 1, sizeof(*next_x)); /* by depth */
    size_t deepest = 0;
    bool has_estimates = false;

    if (!next_x || answer_caveats(job->summary, &caveats) < 0)
        return -ENOMEM;
    drawing.scale = (WIDTH - 2 * MARGIN) / (double)MAX(width_of(&drawing, flame_node(flame, 0)), 1);
    for (size_t i = 0; i < flame_count(flame); i++) {
        if (!is_drawn(&drawing, flame_node(flame, i)))
            continue;
        has_estimates |= flame_node(flame, i)->is_estimate[0] || flame_node(flame, i)->is_estimate[1];
        deepest = MAX(deepest, flame_node(flame, i)->depth);
        drawing.largest_change = MAX(drawing.largest_change, fabs(change_of(flame_node(flame, i))));
    }
    note_vanished(&drawing, &caveats);
    if (has_estimates)
        string_list_add(&caveats, ESTIMATE_LEGEND);
    drawing.top = TOTALS_BASELINE + caveats.count * LINE_HEIGHT + MARGIN;
    drawing.bottom = drawing.top + (deepest + 1) * LINE_HEIGHT;
    write_heading(&drawing, &caveats);
    for (size_t i = 0; i < flame_count(flame); i++) {
        const struct flame_node *node = flame_node(flame, i);

        next_x[node->depth + 1] = next_x[node->depth];
        if (is_drawn(&drawing, node))
            write_box(&drawing, node, MARGIN + next_x[node->depth]);
        next_x[node->depth] += (double)width_of(&drawing, node) * drawing.scale;
    }
    fputs("</svg>\n", job->out);
    buffer_release(&drawing.text);
    return 0;
}

OUTPUT_FORMAT(svg, .position = 70, .write_flame = write_svg);
