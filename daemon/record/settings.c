#include "record/settings.h"

#include "model/settings.h"

#include <fcntl.h>

#define HUGE_PAGE_FOLDER "/sys/kernel/mm/transparent_hugepage/"

void settings_take(struct live_profile *live, struct thread *thread, const struct setting_record *record,
                   size_t size)
{
    AUTO_BUFFER struct buffer list = {0};
    struct profile *profile = live_rows(live);

    if (!thread)
        return;

    struct process_row *process = process_rows_process(thread->process->rows);
    buffer_printf(&list, "%s", profile_text(profile, process->settings) ?: "");
    if (record->head.flags & SETTING_NO_HUGE_PAGES)
        settings_add(&list, SETTING_THP_DISABLED "1");
    else if (memchr(record->text, '\0', size - sizeof(record->head)))
        settings_add(&list, record->text);
    if (list.size && !list.error)
        process->settings = profile_string(profile, list.data);
}

/* The word in brackets; 0 if the file cannot be read. */
static text_id chosen_word(struct profile *profile, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[128] = "";
    const char *word = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strchr(text, '[') : NULL;

    return word ? profile_string_sized(profile, word + 1, strcspn(word + 1, "]")) : 0;
}

void settings_describe_host(struct profile *profile, struct source_row *source)
{
    source->huge_pages = chosen_word(profile, HUGE_PAGE_FOLDER "enabled");
    source->huge_defrag = chosen_word(profile, HUGE_PAGE_FOLDER "defrag");
}
