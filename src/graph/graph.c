#include "graph/graph.h"

#include <string.h>

#include "base/memory.h"

oar_graph *oar_graph_create(void) { return oar_calloc(1, sizeof(oar_graph)); }

void oar_graph_destroy(oar_graph *graph) {
  if (!graph) return;
  for (size_t id = 0; id < graph->values.count; id++) {
    oar_tensor_release(graph->values.items[id]->constant);
  }
  oar_zone_clear(&graph->zone);
  oar_free(graph);
}

bool oar_values_append(oar_graph *graph, oar_values *values, oar_value *value) {
  if (!oar_zone_grow(&graph->zone, &values->items, values->count, sizeof value)) return false;
  values->items[values->count++] = value;
  return true;
}

oar_value *oar_graph_add_value(oar_graph *graph, const char *name) {
  oar_value *value = OAR_ZONE_NEW(&graph->zone, oar_value, 1);
  if (!value) return NULL;
  value->id = graph->values.count;
  value->name = oar_zone_strdup(&graph->zone, name);
  value->declared.rank = -1;
  return value->name && oar_values_append(graph, &graph->values, value) ? value : NULL;
}

oar_value *oar_graph_add_constant(oar_graph *graph, const char *name, oar_tensor *tensor) {
  oar_value *value = oar_graph_add_value(graph, name);
  if (!value) return NULL;
  value->constant = oar_tensor_retain(tensor);
  value->dtype = tensor->dtype;
  value->declared = tensor->shape;
  return value;
}

oar_node *oar_graph_add_node(oar_graph *graph, const oar_op *op) {
  oar_node *node = OAR_ZONE_NEW(&graph->zone, oar_node, 1);
  void *attrs = oar_zone_alloc(&graph->zone, op->attrs_size, 1);
  if (!node || !attrs) return NULL;
  node->op = op;
  node->attrs = attrs;
  for (size_t i = 0; i < op->attr_count; i++) oar_attr_set_default(&op->attrs[i], attrs);
  return node;
}

bool oar_block_append(oar_graph *graph, oar_block *block, oar_node *node) {
  if (!oar_zone_grow(&graph->zone, &block->nodes, block->node_count, sizeof node)) return false;
  block->nodes[block->node_count++] = node;
  return true;
}

static bool insert_port(oar_graph *graph, oar_ports *ports, int slot, oar_value *value) {
  if (!oar_zone_grow(&graph->zone, &ports->items, ports->count, sizeof(oar_port))) return false;
  size_t position = ports->count++;
  for (; position > 0 && ports->items[position - 1].slot > slot; position--) {
    ports->items[position] = ports->items[position - 1];
  }
  ports->items[position] = (oar_port){slot, value};
  return true;
}

bool oar_node_add_input(oar_graph *graph, oar_node *node, int slot, oar_value *value) {
  return insert_port(graph, &node->inputs, slot, value);
}

bool oar_node_add_output(oar_graph *graph, oar_node *node, int slot, oar_value *value) {
  value->producer = node;
  return insert_port(graph, &node->outputs, slot, value);
}

void oar_ports_remove(oar_ports *ports, int slot) {
  size_t kept = 0;
  for (size_t i = 0; i < ports->count; i++) {
    if (ports->items[i].slot != slot) ports->items[kept++] = ports->items[i];
  }
  ports->count = kept;
}

oar_value *oar_ports_find(const oar_ports *ports, int slot) {
  for (size_t i = 0; i < ports->count; i++) {
    if (ports->items[i].slot == slot) return ports->items[i].value;
  }
  return NULL;
}

unsigned oar_node_input_flags(const oar_node *node, const oar_port *port) {
  if (port->slot < OAR_MAX_SLOTS) return node->op->inputs[port->slot].flags;
  return port->slot == OAR_SLOT_CAPTURE ? 0 : OAR_SLOT_SIZES;
}

typedef struct {
  oar_graph *graph;
  const oar_node **captors; /* by value: the node that last captured it */
} analysis;

/* Records that `block`, a region of `owner`, reads `value` at `position`. */
static bool note_use(analysis *state, oar_node *owner, const oar_block *block, oar_value *value,
                     size_t position) {
  const oar_block *home = value->home;
  value->use_count++;
  if (home == block) value->last_use = position;
  if (!owner || !home || home == block || state->captors[value->id] == owner) return true;
  state->captors[value->id] = owner;
  return oar_node_add_input(state->graph, owner, OAR_SLOT_CAPTURE, value);
}

static void define(const oar_block *block, oar_value *value, size_t position) {
  value->home = block;
  value->last_use = position;
}

static void mark_size_setters(const oar_block *block) {
  for (size_t position = block->node_count; position-- > 0;) {
    const oar_node *node = block->nodes[position];
    bool needed = false;
    for (size_t i = 0; i < node->outputs.count; i++)
      needed |= node->outputs.items[i].value->sets_sizes;
    for (size_t i = 0; i < node->inputs.count; i++) {
      const unsigned flags = oar_node_input_flags(node, &node->inputs.items[i]);
      if ((flags & OAR_SLOT_SIZES) || (needed && !(flags & OAR_SLOT_SHAPE_ONLY))) {
        node->inputs.items[i].value->sets_sizes = true;
      }
    }
  }
}

static bool analyse_block(analysis *state, oar_node *owner, oar_block *block) {
  for (size_t i = 0; i < block->args.count; i++) define(block, block->args.items[i], 0);
  for (size_t position = 0; position < block->node_count; position++) {
    oar_node *node = block->nodes[position];
    oar_ports_remove(&node->inputs, OAR_SLOT_CAPTURE);
    for (size_t i = 0; i < OAR_COUNT_OF(node->regions); i++) {
      if (node->regions[i] && !analyse_block(state, node, node->regions[i])) return false;
    }
    for (size_t i = 0; i < node->inputs.count; i++) {
      if (!note_use(state, owner, block, node->inputs.items[i].value, position)) return false;
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
      define(block, node->outputs.items[i].value, position);
    }
  }
  for (size_t i = 0; i < block->results.count; i++) {
    if (!note_use(state, owner, block, block->results.items[i], block->node_count)) return false;
  }
  mark_size_setters(block);
  return true;
}

oar_status oar_graph_analyse(oar_graph *graph, oar_error *err) {
  for (size_t id = 0; id < graph->values.count; id++) {
    graph->values.items[id]->home = NULL;
    graph->values.items[id]->use_count = 0;
    graph->values.items[id]->sets_sizes = false;
  }
  analysis state = {graph, oar_calloc(graph->values.count, sizeof(void *))};
  const bool done = state.captors && analyse_block(&state, NULL, &graph->body);
  oar_free(state.captors);
  return done ? OAR_OK : oar_fail_memory(err);
}
