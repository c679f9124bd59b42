/* Statistics by launch, counted from the records themselves so that recording pays nothing. */
#include "devtape/host_debug.h"
#include "devtape/private/format/product_records.h"
#include "output.h"
#include "read_records.h"

typedef struct {
  const dt_tape *tape;
  const dti_plan *plan;
  uint32_t lanes; /* the threads of the stream's warp */
  uint32_t id_base;
  dt_stats stats;
} counter;

static void count_operand(counter *c, uint32_t operand, uint32_t id, uint32_t lanes) {
  operand -= operand ? c->id_base : 0;
  if (!operand || operand >= id)
    return;
  c->stats.operands += lanes;
  if (c->tape->backend->is_gpu && operand >= c->plan->pinned && id - operand > c->plan->window)
    c->stats.far_operands += lanes;
}

/* The inputs of a product count once, as operands of its first output. */
static void count_inputs(counter *c, const dti_read_record *record) {
  const dti_product_record *product = (const dti_product_record *)record->rows;
  const uint32_t *ids = (const uint32_t *)(product + 1);
  if (record->header.a || !(product->parts & DTI_PART_IDS))
    return;
  uint32_t cells = product->parts & DTI_PART_LANE_IDS ? record->lanes : 1;
  for (uint32_t k = 0; k < dti_ids_a_variable(product->parts) * product->shape.inputs * cells; k++)
    count_operand(c, ids[k], record->id, record->lanes / cells);
}

static void count_record(void *context, const dti_read_record *record) {
  counter *c = context;
  uint32_t code = record->header.code;
  c->stats.records++;
  c->stats.bytes += record->bytes;
  c->stats.divergent_records += record->lanes < c->lanes;
  if (code & DTI_PRODUCT)
    count_inputs(c, record);
  if (code & DTI_PRODUCT || (code & DTI_OP_BITS) != DTI_OP_LINK)
    return;
  if (!(code & DTI_ROW_LINKS)) {
    count_operand(c, record->header.a, record->id, record->lanes);
    count_operand(c, record->header.b, record->id, record->lanes);
    return;
  }
  for (size_t k = 0; k < record->lanes; k++) {
    const uint32_t *ids = (const uint32_t *)(record->rows + k * dti_link_bytes(c->tape));
    count_operand(c, ids[0], record->id, 1);
    count_operand(c, ids[1], record->id, 1);
  }
}

static uint32_t lanes_of(const dt_tape *tape, const dti_plan *plan, uint64_t stream) {
  const dti_launch *launch = &plan->launch;
  if (!tape->backend->is_gpu)
    return 1;
  uint32_t warps = dti_streams_a_block(tape, plan);
  uint64_t start = stream / warps * launch->block_size, first = start + stream % warps * DTI_WARP;
  uint64_t end =
      start + launch->block_size < launch->threads ? start + launch->block_size : launch->threads;
  return first >= end ? 0 : end - first < DTI_WARP ? (uint32_t)(end - first) : DTI_WARP;
}

static dt_stats count_launch(dt_tape *tape, const char *call, const dti_step *step) {
  counter c = {
      tape, &step->plan, 0, 0, {.kernel = step->name, .threads = step->plan.launch.threads}};
  c.stats.dissolved = step->fused != NULL;
  dti_reader reader;
  bool good = dti_open_reader(&reader, tape, call, &step->plan);
  for (uint64_t stream = 0; good && stream < reader.streams; stream++) {
    c.lanes = lanes_of(tape, &step->plan, stream);
    c.id_base = dti_id_base(step->plan.launch.stamp,
                            (uint32_t)(stream % dti_streams_a_block(tape, &step->plan)));
    good = dti_read_stream(&reader, stream, count_record, &c);
  }
  dti_close_reader(&reader);
  return good ? c.stats : (dt_stats){.kernel = ""};
}

dt_status dt_abi_get_stats(dt_tape *tape, size_t launch, dt_stats *stats, size_t bytes) {
  const char *call = "dt_get_stats";
  dt_stats counted = {.kernel = ""};
  if (tape && !stats)
    dti_fail(tape, DT_ERROR_ARGUMENT, "%s: the statistics are NULL", call);
  const dti_step *step =
      tape && dti_poll(tape) == DT_OK ? dti_find_launch(tape, call, launch) : NULL;
  if (step)
    counted = count_launch(tape, call, step);
  dti_hand_over(stats, bytes, &counted, sizeof counted);
  return dti_status(tape);
}

static double percent(uint64_t part, uint64_t whole) {
  return whole ? 100 * (double)part / (double)whole : 0;
}

dt_status dt_print_stats(dt_tape *tape, FILE *file) {
  const char *call = "dt_print_stats";
  if (!tape || !dti_check_file(tape, call, file) || dti_poll(tape) != DT_OK)
    return dti_status(tape);
  (void)fprintf(file, "%6s %10s %12s %11s %9s %6s  %s\n", "launch", "threads", "bytes", "records",
                "divergent", "far", "kernel");
  for (size_t k = 0, launch = 0; k < tape->step_count; k++) {
    if (tape->steps[k].kind != DTI_STEP_LAUNCH)
      continue;
    dt_stats s = count_launch(tape, call, &tape->steps[k]);
    if (tape->status != DT_OK)
      break;
    (void)fprintf(file, "%6zu %10llu %12llu %11llu %8.1f%% %5.1f%%  %s%s\n", launch++,
                  (unsigned long long)s.threads, (unsigned long long)s.bytes,
                  (unsigned long long)s.records, percent(s.divergent_records, s.records),
                  percent(s.far_operands, s.operands), s.kernel, s.dissolved ? " (dissolved)" : "");
  }
  return dti_finish_file(tape, call, file);
}
