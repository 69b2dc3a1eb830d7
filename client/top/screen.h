/* The terminal as curses gives it: frames out, keys in. */
#pragma once

#include "top/frame.h"

/* Returns whether there are colours. */
bool screen_start_colours(void);
void screen_paint(struct top *top, struct frame *frame, bool coloured);
/* The next key that has come, as top_press() takes it, or 0. */
unsigned screen_read_key(void);
