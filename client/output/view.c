#include "output/view.h"

#include "input/load.h"
#include "output/render.h"
#include "views/answer.h"

#include <errno.h>

int show_view(struct call *call, const struct view *view)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(json_decref) json_t *answer = NULL;
    int r = load_profile(call, view->detail, &profile);

    if (r < 0)
        return r;
    r = view->to_json(profile, call->query, &answer);
    if (r < 0)
        return r == -ENODATA ? error_set(&call->error, r, "%s", view->missing) : r;
    if (call->format == FORMAT_TABLE) {
        answer_set_columns(answer, view->table_columns);
        if (call_has(call, "stacks"))
            json_array_append_new(json_object_get(answer, "columns"), json_string(view->stack_column));
    }
    return render_answer(call, answer);
}
