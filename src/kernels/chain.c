#include "kernels/chain.h"

#include <math.h>

#include "base/cpu.h"
#include "base/memory.h"
#include "kernels/depthwise.h"

/* Cycles for one core to move a float to or from memory beyond L2, and the cost of a barrier. */
#define TRAFFIC_CYCLES 0.35
#define BARRIER_CYCLES 2500.0
/* What starting a new stretch of memory costs, as floats moved. It favours wide tiles. */
#define ROW_START_FLOATS 128
/* A tile's buffers may take this share of L2. The weights and the chain's two ends need the rest.
 */
#define L2_SHARE 0.5

static int64_t aligned_floats(int64_t floats) {
  const int64_t line = OAR_ALIGNMENT / sizeof(float);
  return oar_size_add(floats, line - 1) & -line;
}

int64_t oar_chain_thread_bytes(const oar_chain *chain) {
  return oar_size_mul(oar_size_add(oar_size_add(chain->buffer_floats[0], chain->buffer_floats[1]),
                                   chain->scratch_floats),
                      sizeof(float));
}

static double traffic(int64_t height, int64_t width, int64_t channels) {
  return TRAFFIC_CYCLES * (double)height * ((double)width * (double)channels + ROW_START_FLOATS);
}

/* Fills in the memory and the cycles of a chain whose tile is chosen. */
static void estimate(oar_chain *chain, const oar_stage *stages, int threads) {
  const oar_stage *last = &stages[chain->count - 1];
  int64_t height = chain->tile_height, width = chain->tile_width;
  double cycles = traffic(height, width, last->out_channels / chain->channel_parts);
  chain->buffer_floats[0] = chain->buffer_floats[1] = chain->scratch_floats = 0;
  for (size_t i = chain->count; i-- > 0;) {
    const oar_stage_cost cost = oar_stage_estimate(&stages[i], height, width, chain->channel_parts);
    height = cost.height;
    width = cost.width;
    cycles += cost.cycles;
    chain->scratch_floats = oar_max(chain->scratch_floats, cost.scratch_floats);
    if (i > 0)
      chain->buffer_floats[(i - 1) % 2] =
          oar_max(chain->buffer_floats[(i - 1) % 2],
                  aligned_floats(height * width * stages[i].in_channels));
  }
  cycles += traffic(height, width, stages->in_channels);
  const double spilled =
      (double)oar_chain_thread_bytes(chain) - L2_SHARE * (double)oar_cpu_get()->l2_bytes;
  if (spilled > 0) cycles += 3 * (double)chain->count * TRAFFIC_CYCLES * spilled / sizeof(float);
  const int64_t tiles = chain->images * oar_ceil_div(last->y.out, chain->tile_height) *
                        oar_ceil_div(last->x.out, chain->tile_width) * chain->channel_parts;
  /* Cores run unevenly, so the last tile tends to leave the others waiting. */
  const double waiting = threads > 1 && tiles > 1 ? BARRIER_CYCLES + 0.15 * cycles : 0;
  chain->cycles = cycles * (double)oar_ceil_div(tiles, threads) + waiting;
}

static int64_t even_piece(int64_t size, int64_t most) {
  return oar_ceil_div(size, oar_ceil_div(size, most));
}

/* Tries tiles of each height, halving from the whole map, and for each height narrows them until
 * that stops paying. */
static oar_chain choose_tiles(const oar_stage *stages, size_t count, int64_t images, int threads) {
  const oar_stage *last = &stages[count - 1];
  const int64_t height = last->y.out, width = last->x.out;
  oar_chain best = {.cycles = INFINITY};
  int64_t first_columns = 1;
  for (int64_t rows = 1; rows < 2 * height; rows *= 2) {
    oar_chain narrowest = {.cycles = INFINITY};
    for (int64_t columns = first_columns;; columns += (columns + 1) / 2) {
      const int64_t tile_width =
          oar_min(oar_round_up(oar_ceil_div(width, columns), OAR_DEPTHWISE_TILE), width);
      oar_chain chain = {count, images, even_piece(height, oar_ceil_div(height, rows)), tile_width,
                         1};
      estimate(&chain, stages, threads);
      if (chain.cycles > narrowest.cycles) break;
      if (narrowest.count) first_columns = oar_max(1, columns / 3);
      narrowest = chain;
      if (tile_width <= OAR_DEPTHWISE_TILE) break;
    }
    if (narrowest.cycles > 1.1 * best.cycles) break;
    if (narrowest.cycles < best.cycles) best = narrowest;
  }
  /* A small map with large weights is better split by channel, so that each is read once. */
  if (count == 1 && threads > 1 && oar_stage_max_channel_parts(last) >= threads) {
    oar_chain chain = {
        count, images, oar_min(best.tile_height * threads, height),
        best.tile_height == height ? oar_min(best.tile_width * threads, width) : best.tile_width,
        threads};
    estimate(&chain, stages, threads);
    if (chain.cycles < best.cycles) best = chain;
  }
  return best;
}

/* A spread always runs with the stage before it. */
static size_t unit_length(const oar_stage *stages, size_t count) {
  return count > 1 && stages[1].kind == OAR_STAGE_SPREAD ? 2 : 1;
}

oar_chain oar_chain_plan(const oar_stage *stages, size_t count, int64_t images,
                         const oar_team *team) {
  const int threads = team ? team->size : 1;
  if (images == 0 || oar_rect_area(oar_stage_output(stages)) == 0) return (oar_chain){1};
  /* A chain grows while that beats running the next stage, or the next two, apart. */
  oar_chain best = choose_tiles(stages, unit_length(stages, count), images, threads);
  double apart = best.cycles;
  for (size_t length = best.count, unit; length < count && length < best.count + 2;
       length += unit) {
    unit = unit_length(stages + length, count - length);
    if (length + unit > OAR_CHAIN_MAX_STAGES) break;
    const oar_chain longer = choose_tiles(stages, length + unit, images, threads);
    apart += choose_tiles(stages + length, unit, images, threads).cycles;
    if (longer.cycles >= apart) continue;
    best = longer;
    apart = longer.cycles;
  }
  return best;
}

typedef struct {
  const oar_chain *chain;
  const oar_stage *stages;
  const oar_pixels *in, *out;
  char *scratch;
  int64_t thread_bytes, tiles_down, tiles_across;
} chain_job;

static oar_span nth_span(int64_t index, int64_t piece, int64_t size) {
  return (oar_span){index * piece, oar_min((index + 1) * piece, size)};
}

static void run_tile(void *arg, int64_t index, int thread) {
  const chain_job *job = arg;
  const oar_chain *chain = job->chain;
  const size_t last = chain->count - 1;
  const int64_t per_image = job->tiles_down * job->tiles_across,
                per_part = per_image * chain->images;
  oar_rect rects[OAR_CHAIN_MAX_STAGES];
  rects[last] = (oar_rect){
      nth_span(index % per_image / job->tiles_across, chain->tile_height, job->stages[last].y.out),
      nth_span(index % job->tiles_across, chain->tile_width, job->stages[last].x.out)};
  for (size_t i = last; i > 0; i--) rects[i - 1] = oar_stage_input(&job->stages[i], rects[i]);

  float *memory = job->thread_bytes ? (float *)(job->scratch + thread * job->thread_bytes) : NULL;
  oar_stage_tile tile = {index % per_part / per_image, .channel_part = index / per_part,
                         .channel_parts = chain->channel_parts};
  if (memory) tile.scratch = memory + chain->buffer_floats[0] + chain->buffer_floats[1];
  oar_pixels in = *job->in;
  for (size_t i = 0; i <= last; i++) {
    oar_pixels out = *job->out;
    if (i < last) {
      out = oar_pixels_packed(memory + i % 2 * chain->buffer_floats[0], rects[i],
                              job->stages[i].out_channels);
      out.image_stride = 0;
    }
    tile.rect = rects[i];
    oar_stage_run(&job->stages[i], &in, &out, &tile);
    in = out;
  }
}

void oar_chain_run(const oar_team *team, const oar_chain *chain, const oar_stage *stages,
                   const oar_pixels *in, const oar_pixels *out, void *scratch,
                   int64_t thread_bytes) {
  if (chain->images == 0) return;
  const oar_stage *last = &stages[chain->count - 1];
  chain_job job = {chain,
                   stages,
                   in,
                   out,
                   scratch,
                   thread_bytes,
                   oar_ceil_div(last->y.out, chain->tile_height),
                   oar_ceil_div(last->x.out, chain->tile_width)};
  oar_parallel_for(team, chain->images * job.tiles_down * job.tiles_across * chain->channel_parts,
                   run_tile, &job);
}
