/*
 * A frame is one screenful, as lines of styled text. The terminal paints it, and batch mode prints it.
 */
#pragma once

#include "top/top.h"

/* In a frame's text, STYLE_MARK and a letter change the style. Data never holds control characters. */
#define STYLE_MARK '\001'
#define PLAIN "\001p"
#define BOLD "\001b"
#define FAINT "\001f"
#define BAR "\001B"    /* fills its line */
#define TITLES "\001T" /* fills its line */
#define CHOSEN "\001C" /* fills its line */
#define ACTIVE "\001a"
#define ACCENT "\001k"
#define ALARM "\001!"
/* Followed by a digit. */
#define HUE "\001"
#define HUE_COUNT 6

struct frame {
    struct buffer text;
    size_t width;
    size_t height; /* 0 in batch mode: no limit, no selection and no keys */
};

void top_compose(struct top *top, struct frame *frame);
void compose_header(const struct top *top, struct frame *frame);
void compose_help(struct frame *frame);
/* A row's details, in at most `lines` lines. */
void compose_details(const struct top *top, const struct row *row, size_t width, size_t lines,
                     struct buffer *out);

/* The columns taken by the last line of styled text. */
size_t last_line_width(const struct buffer *text);
size_t count_lines(const struct buffer *text);
