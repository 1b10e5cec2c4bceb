/* load and load_combine: tensors from a file of streams, which gives their types and shapes. */
#include <inttypes.h>
#include <string.h>

#include "formats/stream.h"
#include "graph/call.h"

/* Reading from the page cache is a copy, which threads share in pieces of this size. */
#define PIECE_BYTES (2 << 20)

typedef struct {
  oar_byte_string file_path;
  bool load_as_fp16, model_from_memory;
  int64_t seek;
  oar_ints shape;
} load_attrs;

static const oar_attr_spec load_specs[] = {
    OAR_ATTR(BYTES, load_attrs, file_path, .required = true),
    OAR_ATTR(BOOL, load_attrs, load_as_fp16),
    OAR_ATTR(INT, load_attrs, seek, .number = -1),
    OAR_ATTR(INTS, load_attrs, shape),
};

static const oar_attr_spec load_combine_specs[] = {
    OAR_ATTR(BYTES, load_attrs, file_path, .required = true),
    OAR_ATTR(BOOL, load_attrs, load_as_fp16),
    OAR_ATTR(BOOL, load_attrs, model_from_memory),
};

enum { LOAD, LOAD_COMBINE };

typedef struct {
  const oar_source *source;
  int64_t offset;
  char *target;
  atomic_bool failed;
} read_job;

static void read_piece(void *arg, int64_t begin, int64_t end, int thread) {
  read_job *job = arg;
  (void)thread;
  if (oar_source_read(job->source, job->offset + begin, job->target + begin, end - begin, NULL)) {
    job->failed = true;
  }
}

static oar_status read_elements(oar_call *call, oar_cursor *cursor, void *target, int64_t bytes) {
  if (bytes > PIECE_BYTES) {
    read_job job = {cursor->source, cursor->offset, target};
    oar_parallel_ranges(call->team, bytes, PIECE_BYTES, read_piece, &job);
    if (!job.failed) return oar_cursor_skip(cursor, bytes, call->err);
  }
  return oar_cursor_read(cursor, target, bytes, call->err); /* which says what is wrong */
}

/* Narrows the header to the run of elements that `seek` and `shape` name. */
static oar_status select_part(oar_call *call, oar_stream_header *header) {
  const load_attrs *attrs = call->attrs;
  const int64_t stored = oar_shape_count(&header->shape);
  const int64_t size = (int64_t)oar_dtype_size(header->dtype);
  if (attrs->seek < 0) return oar_reject(call, "seek is %" PRId64, attrs->seek);
  OAR_TRY(
      oar_shape_init(&header->shape, (int64_t)attrs->shape.count, attrs->shape.items, call->err));
  OAR_TRY(oar_shape_check(&header->shape, header->dtype, call->err));
  const int64_t count = oar_shape_count(&header->shape);
  if (attrs->seek > stored - count) {
    return oar_fail(call->err, OAR_OUT_OF_RANGE,
                    "it holds %" PRId64 " elements, and so not %" PRId64 " from position %" PRId64,
                    stored, count, attrs->seek);
  }
  header->offset += attrs->seek * size;
  header->bytes = count * size;
  oar_lod_free(&header->lod);
  header->lod = (oar_lod){0};
  return OAR_OK;
}

static oar_status load_next(oar_call *call, oar_cursor *cursor, oar_operand *out) {
  const load_attrs *attrs = call->attrs;
  oar_error *err = call->err;
  oar_stream_header header;
  oar_tensor *tensor = NULL;
  OAR_TRY(oar_stream_read_header(cursor, &header, err));
  oar_status status = oar_source_check(cursor->source, header.offset, header.bytes, err);
  if (status == OAR_OK && call->node->op->variant == LOAD && attrs->seek != -1) {
    status = select_part(call, &header);
  }
  if (status == OAR_OK) status = oar_tensor_allocate(header.dtype, &header.shape, &tensor, err);
  if (status != OAR_OK) {
    oar_lod_free(&header.lod);
    return status;
  }
  tensor->lod = header.lod;
  cursor->offset = header.offset;
  status = read_elements(call, cursor, tensor->data, header.bytes);
  if (status == OAR_OK && attrs->load_as_fp16 && tensor->dtype != OAR_F16) {
    oar_tensor *wide = tensor;
    status = oar_tensor_copy(wide, OAR_F16, &tensor, err);
    oar_tensor_release(wide);
  }
  if (status == OAR_OK) {
    oar_call_give(out, tensor);
  } else {
    oar_tensor_release(tensor);
  }
  return status;
}

static oar_status load_all(oar_call *call, const oar_source *source) {
  const oar_operands outputs = oar_outs(call, 0);
  oar_cursor cursor = {source};
  for (size_t i = 0; i < outputs.count; i++) {
    const oar_status status = load_next(call, &cursor, &outputs.items[i]);
    OAR_TRY(oar_error_context(call->err, status, "'%s'", call->node->outputs.items[i].value->name));
  }
  if (call->node->op->variant == LOAD || oar_cursor_left(&cursor) == 0) return OAR_OK;
  return oar_fail(call->err, OAR_INVALID_ARGUMENT,
                  "%" PRId64
                  " bytes follow the %zu tensors asked for, and a combined file cannot "
                  "be loaded in part",
                  oar_cursor_left(&cursor), outputs.count);
}

static oar_status load_run(oar_call *call) {
  const load_attrs *attrs = call->attrs;
  const oar_byte_string path = attrs->file_path;
  oar_source source = oar_source_of_memory(path.data, path.size);
  if (attrs->model_from_memory) return load_all(call, &source);
  if (path.size == 0 || memchr(path.data, 0, path.size)) {
    return oar_reject(call, "file_path is empty or holds a zero byte");
  }
  oar_status status = oar_source_open(path.data, &source, call->err);
  if (status == OAR_NOT_FOUND) { /* Paddle's kind of error for this */
    return oar_fail(call->err, OAR_UNAVAILABLE, "there is no file '%s'", path.data);
  }
  if (status != OAR_OK) return status;
  status = load_all(call, &source);
  oar_source_close(&source);
  return oar_error_context(call->err, status, "reading '%s'", path.data);
}

OAR_OP_FAMILY(load,
              {
                  .name = "load",
                  .outputs = {{"Out"}},
                  OAR_ATTRS(load_attrs, load_specs),
                  .flags = OAR_OP_EFFECT,
                  .variant = LOAD,
                  .run = load_run,
              },
              {
                  .name = "load_combine",
                  .outputs = {{"Out", OAR_SLOT_LIST}},
                  OAR_ATTRS(load_attrs, load_combine_specs),
                  .flags = OAR_OP_EFFECT,
                  .variant = LOAD_COMBINE,
                  .run = load_run,
              });
