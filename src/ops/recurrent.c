#include "ops/recurrent.h"

#include <stdlib.h>
#include <string.h>

/* Sequences in a group: enough to repay reading the weights on each step. */
#define GROUP_LIMIT 24
/* The multiplications that are worth a second thread: in a whole run, and in one step of it. */
#define THREADED_RUN (1 << 16)
#define THREADED_STEP (1 << 17)

typedef struct {
  const oar_call *call;
  const oar_recurrent_batch *batch;
  const oar_recurrent_pass *passes;
  int64_t group_size;
  const oar_team *step_team; /* shares each step's product, where there is only one task */
} recurrent_job;

/* The working rows of a group, one for each of its tracks. */
typedef struct {
  const oar_recurrent_pass *pass;
  const oar_track *tracks;
  int64_t count;
  int64_t element_bytes, state_bytes, sum_bytes;
  char *hidden, *memory, *sums;
} group;

int64_t oar_recurrent_scratch_bytes(oar_cell_kind kind, int64_t size, oar_dtype dtype,
                                    int64_t count) {
  const int64_t blocks = oar_min(count, GROUP_LIMIT) * (oar_cell_gates(kind) + 2);
  return oar_size_mul(size, blocks * (int64_t)oar_dtype_size(dtype));
}

static void load_states(const group *g, char *states, const char *first) {
  if (!first) memset(states, 0, g->count * g->state_bytes);
  for (int64_t i = 0; first && i < g->count; i++) {
    memcpy(states + i * g->state_bytes, first + g->tracks[i].index * g->state_bytes,
           g->state_bytes);
  }
}

static void store_states(const group *g, const char *states, char *last) {
  for (int64_t i = 0; last && i < g->count; i++) {
    memcpy(last + g->tracks[i].index * g->state_bytes, states + i * g->state_bytes, g->state_bytes);
  }
}

static void apply_cells(const group *g, oar_cell_step *kernel, const int64_t *rows,
                        int64_t active) {
  for (int64_t i = 0; i < active; i++) {
    kernel(&g->pass->layer->cell, (const char *)g->pass->input + rows[i] * g->sum_bytes,
           g->sums + i * g->sum_bytes, g->hidden + i * g->state_bytes,
           g->memory + i * g->state_bytes);
  }
}

static void scatter(void *target, int64_t stride, const char *source, int64_t bytes,
                    const int64_t *rows, int64_t active) {
  for (int64_t i = 0; target && i < active; i++) {
    memcpy((char *)target + rows[i] * stride, source + i * bytes, bytes);
  }
}

/* Takes the first `active` tracks through the steps at `rows`. */
static void take_step(const group *g, const oar_team *team, const int64_t *rows, int64_t active) {
  const oar_recurrent_pass *pass = g->pass;
  const oar_recurrent_layer *layer = pass->layer;
  const oar_cells_kernels *cells = layer->weights.dtype == OAR_F32 ? oar_cells() : &oar_cells_f64;
  const int64_t size = layer->cell.size, width = size * oar_cell_gates(layer->cell.kind);

  oar_matrix_multiply(team, &layer->weights, active, g->hidden, size, g->sums, width, NULL);
  if (layer->cell.kind == OAR_CELL_GRU_FLUID) {
    apply_cells(g, cells->open_gates, rows, active);
    oar_matrix_multiply(team, &layer->candidate_weights, active, g->memory, size,
                        g->sums + 2 * g->state_bytes, width, NULL);
  }
  apply_cells(g, cells->finish, rows, active);

  scatter(pass->hidden, pass->hidden_stride * g->element_bytes, g->hidden, g->state_bytes, rows,
          active);
  scatter(pass->memory, g->state_bytes, g->memory, g->state_bytes, rows, active);
  scatter(pass->gates, g->sum_bytes, g->sums, g->sum_bytes, rows, active);
}

static void run_group(void *arg, int64_t task, int thread) {
  const recurrent_job *job = arg;
  const int64_t groups = oar_ceil_div(job->batch->count, job->group_size);
  const oar_recurrent_pass *pass = &job->passes[task / groups];
  const int64_t first = task % groups * job->group_size;
  group g = {pass, job->batch->tracks + first, oar_min(job->group_size, job->batch->count - first),
             (int64_t)oar_dtype_size(pass->layer->weights.dtype)};
  g.state_bytes = pass->layer->cell.size * g.element_bytes;
  g.sum_bytes = g.state_bytes * oar_cell_gates(pass->layer->cell.kind);
  g.hidden = oar_thread_scratch(job->call, thread);
  g.memory = g.hidden + g.count * g.state_bytes;
  g.sums = g.memory + g.count * g.state_bytes;

  load_states(&g, g.hidden, pass->first_hidden);
  load_states(&g, g.memory, pass->first_memory);
  for (int64_t step = 0; step < g.tracks[0].length; step++) {
    int64_t rows[GROUP_LIMIT], active = 0;
    for (; active < g.count && step < g.tracks[active].length; active++) {
      const oar_track *track = &g.tracks[active];
      const int64_t position = pass->reverse ? track->length - 1 - step : step;
      rows[active] = track->first + position * job->batch->step_rows;
    }
    take_step(&g, job->step_team, rows, active);
  }
  store_states(&g, g.hidden, pass->last_hidden);
  store_states(&g, g.memory, pass->last_memory);
}

static int longer_first(const void *a, const void *b) {
  const int64_t left = ((const oar_track *)a)->length, right = ((const oar_track *)b)->length;
  return (left < right) - (left > right);
}

void oar_recurrent_run(const oar_call *call, const oar_recurrent_batch *batch,
                       const oar_recurrent_pass *passes, int pass_count) {
  const oar_cell *cell = &passes[0].layer->cell;
  if (batch->count == 0 || cell->size == 0) return;
  qsort(batch->tracks, batch->count, sizeof(oar_track), longer_first);
  const int64_t step_work = cell->size * cell->size * oar_cell_gates(cell->kind);
  const int64_t work = oar_size_mul(step_work, batch->count * batch->tracks[0].length);
  const oar_team *team = work >= THREADED_RUN ? call->team : NULL;

  /* A row's product does not depend on the other rows, so groups may follow the thread count. */
  const int64_t groups = oar_ceil_div(team ? team->size : 1, pass_count);
  recurrent_job job = {call, batch, passes,
                       oar_min(oar_ceil_div(batch->count, groups), GROUP_LIMIT)};
  const int64_t tasks = pass_count * oar_ceil_div(batch->count, job.group_size);
  if (tasks == 1 && step_work >= THREADED_STEP) job.step_team = team;
  oar_parallel_for(tasks > 1 ? team : NULL, tasks, run_group, &job);
}
