#include "graph/lower.h"

#include "base/float_mode.h"
#include "graph/lowering.h"

bool oar_can_lower(const char *type, oar_op_finder *find_op) {
  if (oar_find_control_lowering(type)) return true;
  const oar_op *op = find_op(type);
  return op && !(op->flags & (OAR_OP_IF | OAR_OP_WHILE));
}

oar_status oar_program_check_ops(const oar_program *program, oar_op_finder *find_op,
                                 oar_error *err) {
  oar_map missing = {0};
  oar_status status = OAR_OK;
  for (size_t b = 0; b < program->block_count; b++) {
    for (size_t i = 0; i < program->blocks[b]->op_count; i++) {
      const char *type = program->blocks[b]->ops[i]->type;
      if (oar_can_lower(type, find_op) || oar_map_get(&missing, type)) continue;
      if (!oar_map_put(&missing, type, &missing)) {
        status = oar_fail_memory(err);
        goto done;
      }
      if (status == OAR_OK) {
        status = oar_fail(err, OAR_UNIMPLEMENTED, "Oar lacks these operators: %s", type);
      } else {
        oar_error_append(err, ", %s", type);
      }
    }
  }

done:
  oar_map_clear(&missing);
  return status;
}

oar_status oar_lower_block(oar_lowering *l) {
  const oar_block_desc *source = l->frame->source;
  for (size_t i = 0; i < source->op_count; i++) {
    const oar_op_desc *desc = source->ops[i];
    oar_control_lowering *special = oar_find_control_lowering(desc->type);
    const oar_status status = special ? special(l, desc) : oar_lower_plain_op(l, desc);
    OAR_TRY(oar_error_context(l->err, status, "operator '%s'", desc->type));
  }
  return OAR_OK;
}

static oar_status add_feeds(oar_lowering *l) {
  const oar_strings feeds = l->options->feeds;
  for (size_t i = 0; i < feeds.count; i++) {
    if (oar_map_get(&l->frame->bindings, feeds.items[i])) {
      return oar_fail(l->err, OAR_INVALID_ARGUMENT, "'%s' is fed twice", feeds.items[i]);
    }
    oar_value *value = oar_lowering_new_value(l, feeds.items[i]);
    OAR_TRY(oar_lowering_bind(l, feeds.items[i], (oar_binding){value}));
    if (!oar_values_append(l->graph, &l->graph->body.args, value)) return oar_fail_memory(l->err);
  }
  return OAR_OK;
}

static oar_status add_fetch(oar_lowering *l, const char *name, oar_value **value) {
  if (!l->options->in_scope && !oar_block_desc_find(l->frame->source, name) &&
      !oar_map_get(&l->frame->bindings, name)) {
    return oar_fail(l->err, OAR_NOT_FOUND, "the program has no variable '%s' to return", name);
  }
  OAR_TRY(oar_lowering_read(l, name, value));
  if ((*value)->dtype == OAR_TENSOR_ARRAY && !l->options->in_scope) {
    return oar_fail(l->err, OAR_UNIMPLEMENTED, "output '%s' is a tensor array", name);
  }
  return OAR_OK;
}

static oar_status add_results(oar_lowering *l, oar_strings written) {
  oar_graph *graph = l->graph;
  const oar_strings fetches = l->options->fetches;
  const size_t count = fetches.count + (l->options->in_scope ? written.count : 0);
  const char **names = OAR_ZONE_NEW(&graph->zone, const char *, count);
  if (!names) return oar_fail_memory(l->err);
  for (size_t i = 0; i < count; i++) {
    const bool is_fetch = i < fetches.count;
    const char *name = is_fetch ? fetches.items[i] : written.items[i - fetches.count];
    oar_value *value;
    OAR_TRY(is_fetch ? add_fetch(l, name, &value) : oar_lowering_carry(l, name, &value));
    names[i] = oar_zone_strdup(&graph->zone, name);
    if (!names[i] || !oar_values_append(graph, &graph->body.results, value)) {
      return oar_fail_memory(l->err);
    }
  }
  graph->output_names = (oar_strings){count, names};
  graph->fetch_count = fetches.count;
  return OAR_OK;
}

static bool slot_is_read(const oar_ports *ports, int slot) {
  for (size_t i = 0; i < ports->count; i++) {
    if (ports->items[i].slot == slot && ports->items[i].value->use_count) return true;
  }
  return false;
}

static void drop_unread_outputs(oar_block *block) {
  for (size_t i = 0; i < block->node_count; i++) {
    oar_node *node = block->nodes[i];
    for (size_t r = 0; r < OAR_COUNT_OF(node->regions); r++) {
      if (node->regions[r]) drop_unread_outputs(node->regions[r]);
    }
    for (int s = 0; s < OAR_MAX_SLOTS && node->op->outputs[s].name; s++) {
      if ((node->op->outputs[s].flags & OAR_SLOT_OPTIONAL) && !slot_is_read(&node->outputs, s)) {
        oar_ports_remove(&node->outputs, s);
      }
    }
  }
}

static oar_status lower_program(oar_lowering *l) {
  oar_strings written;
  OAR_TRY(oar_program_check_ops(l->program, l->options->find_op, l->err));
  OAR_TRY(oar_lowering_list_writes(l, l->frame->source, &written));
  OAR_TRY(add_feeds(l));
  OAR_TRY(oar_lower_block(l));
  OAR_TRY(add_results(l, written));
  drop_unread_outputs(&l->graph->body);
  return oar_graph_analyse(l->graph, l->err);
}

oar_status oar_program_lower(const oar_program *program, const oar_lower_options *options,
                             oar_graph **graph, oar_error *err) {
  OAR_USE_DEFAULT_FLOAT_MODE();
  *graph = oar_graph_create();
  if (!*graph) return oar_fail_memory(err);
  oar_frame frame = {NULL, program->blocks[0], &(*graph)->body};
  oar_lowering l = {program, options, *graph, &frame, .err = err};
  const oar_status status = lower_program(&l);
  oar_map_clear(&frame.bindings);
  oar_zone_clear(&l.zone);
  if (status != OAR_OK) {
    oar_graph_destroy(*graph);
    *graph = NULL;
  }
  return status;
}
