/* Finds the CTF traces under a folder and runs libbabeltrace2 over them. */
#include "recordings/formats/ctf.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>

#define MAX_FOLDER_DEPTH 32

DEFINE_AUTO(FTS *, fts_close)
DEFINE_AUTO(bt_graph *, bt_graph_put_ref)
DEFINE_AUTO(bt_value *, bt_value_put_ref)
DEFINE_AUTO(const bt_plugin *, bt_plugin_put_ref)

struct pipeline {
    bt_graph *graph;
    const bt_component_class_source *source_class;
    const bt_component_filter *muxer;
    unsigned traces;
    int (*take)(void *context, const bt_message *message);
    void *context;
    int result;
};

/* Only the system's own plugins: none from the environment or the user's home. */
static const bt_plugin *find_plugin(const char *name)
{
    const bt_plugin *plugin = NULL;

    bt_plugin_find(name, BT_FALSE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin);
    return plugin;
}

static bool add_trace(struct pipeline *pipeline, const char *folder)
{
    AUTO(bt_value_put_ref) bt_value *parameters = bt_value_map_create();
    const bt_component_source *source = NULL;
    bt_value *inputs = NULL;
    char name[32];

    snprintf(name, sizeof(name), "trace%u", pipeline->traces++);
    if (!parameters || bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs) ||
        bt_value_array_append_string_element(inputs, folder) ||
        bt_graph_add_source_component(pipeline->graph, pipeline->source_class, name, parameters,
                                      BT_LOGGING_LEVEL_NONE, &source))
        return false;
    for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++) {
        uint64_t free_port = bt_component_filter_get_input_port_count(pipeline->muxer) - 1;

        if (bt_graph_connect_ports(
                pipeline->graph, bt_component_source_borrow_output_port_by_index_const(source, i),
                bt_component_filter_borrow_input_port_by_index_const(pipeline->muxer, free_port), NULL))
            return false;
    }
    return true;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool add_traces(struct pipeline *pipeline, const char *folder)
{
    AUTO(fts_close)
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);

    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_level >= MAX_FOLDER_DEPTH)
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info != FTS_F || !streq(entry->fts_name, "metadata"))
            continue;
        AUTO_FREE char *trace = strndup(entry->fts_path, entry->fts_pathlen - entry->fts_namelen);
        if (!trace || !add_trace(pipeline, trace))
            return false;
    }
    return true;
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator, void *data)
{
    struct pipeline *pipeline = data;
    bt_message_array_const messages = NULL;
    uint64_t count = 0;
    bt_message_iterator_next_status status = bt_message_iterator_next(iterator, &messages, &count);

    if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
        return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
    if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
        return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
    for (uint64_t i = 0; i < count; i++) {
        if (pipeline->result >= 0)
            pipeline->result = pipeline->take(pipeline->context, messages[i]);
        bt_message_put_ref(messages[i]);
    }
    return pipeline->result < 0 ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END
                                : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

static bool run(struct pipeline *pipeline)
{
    const bt_component_sink *sink = NULL;

    return !bt_graph_add_simple_sink_component(pipeline->graph, "sink", NULL, consume, NULL, pipeline,
                                               &sink) &&
           !bt_graph_connect_ports(pipeline->graph,
                                   bt_component_filter_borrow_output_port_by_index_const(pipeline->muxer, 0),
                                   bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL) &&
           bt_graph_run(pipeline->graph) == BT_GRAPH_RUN_STATUS_OK;
}

static int explain_failure(const char *folder, struct error *error)
{
    const bt_error *failure = bt_current_thread_take_error();
    bool has_cause = failure && bt_error_get_cause_count(failure);
    const char *cause =
        has_cause ? bt_error_cause_get_message(bt_error_borrow_cause_by_index(failure, 0)) : "";

    error_format(error, "%s: the CTF trace is damaged or cut short: %.*s", folder,
                 (int)MIN(strcspn(cause, "\n"), 200), cause);
    if (failure)
        bt_error_release(failure);
    return -EBADMSG;
}

int ctf_iterate(const char *folder, int (*take)(void *context, const bt_message *message), void *context,
                struct error *error)
{
    bt_logging_set_global_level(BT_LOGGING_LEVEL_NONE);
    AUTO(bt_plugin_put_ref) const bt_plugin *ctf = find_plugin("ctf");
    AUTO(bt_plugin_put_ref) const bt_plugin *utils = find_plugin("utils");
    AUTO(bt_graph_put_ref) bt_graph *graph = bt_graph_create(0);
    struct pipeline pipeline = {.graph = graph, .take = take, .context = context};

    if (!ctf || !utils || !graph)
        return error_set(error, -ENOENT,
                         "cannot read %s: libbabeltrace2's ctf and utils plugins are not installed", folder);
    pipeline.source_class = bt_plugin_borrow_source_component_class_by_name_const(ctf, "fs");
    if (bt_graph_add_filter_component(graph,
                                      bt_plugin_borrow_filter_component_class_by_name_const(utils, "muxer"),
                                      "muxer", NULL, BT_LOGGING_LEVEL_NONE, &pipeline.muxer) ||
        !add_traces(&pipeline, folder))
        return explain_failure(folder, error);
    if (pipeline.traces == 0)
        return error_set(error, -EISDIR,
                         "%s is a folder without a CTF trace: no file in it is named metadata", folder);
    return run(&pipeline) ? MIN(pipeline.result, 0) : explain_failure(folder, error);
}
