#include "output/view.h"

#include "input/load.h"
#include "output/render.h"

#include <errno.h>

int show_view(struct call *call, const struct view *view)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int r = load_profile(call, view->detail, &profile);

    if (r < 0)
        return r;
    r = view->answer(profile, call->query, &answer);
    if (r < 0)
        return r == -ENODATA ? error_set(&call->error, r, "%s", view->missing) : r;
    if (call->format == &format_table) {
        answer_set_columns(answer, view->table_columns);
        if (call_has(call, "stacks"))
            answer_add_column(answer, view->stack_column);
    }
    return render_answer(call, answer);
}
