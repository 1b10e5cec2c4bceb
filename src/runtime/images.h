/* Running a batch a few images at a time. Each thread takes whole images through many layers, so
 * they stay in its cache, no barrier is needed, and the arena is that of one image. */
#ifndef OAR_RUNTIME_IMAGES_H
#define OAR_RUNTIME_IMAGES_H

#include "runtime/context.h"

/* Runs the body's per-image nodes if its input is a batch worth splitting. `*done` is then their
 * number, and otherwise 0. */
oar_status oar_run_by_image(oar_context *context, const oar_graph *graph, size_t *done);

#endif
