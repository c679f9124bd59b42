/* The reverse kernel, in the precision of the file that includes it: one interpreter for the tapes
 * of all kernels. A warp takes a recorded warp's stream from its end, in batches of headers. */
#ifndef DEVTAPE_DEVICE_SWEEP_SWEEP_H
#define DEVTAPE_DEVICE_SWEEP_SWEEP_H

#include "../gpu.h"
#include "reduce.h"

#if DTI_ON_GPU
#include "devtape/private/numbers/rounding.h"
#include "wavefronts.h"

#include "records.h"
#include "unseen_barriers.h"

#ifndef DTI_DETERMINISTIC_SWEEP
#include "paired_loads.h"
#include "products.h"
#endif

/* As many records as the registers allow. Idle ones fill up the last group. */
#ifdef DTI_DETERMINISTIC_SWEEP
#define FETCHED_AT_ONCE 2
#else
#define FETCHED_AT_ONCE 4
#endif

template <batch_kind KIND, int GROUP>
DTI_INLINE void fetch_group(const dti_page *page, const decoded *entry, bool whole, fetched *rows) {
  if (KIND == OF_ANY_LANES && whole) {
    fetch_group<OF_WHOLE_WARPS, GROUP>(page, entry, whole, rows);
    return;
  }
  DTI_UNROLL
  for (int k = 0; k < GROUP; k++)
    rows[k] = fetch<KIND>(page, entry + k);
}

/* Fetches the rows of a few records at once, and then reverses them. */
template <batch_kind KIND>
DTI_INLINE void reverse_batch(dti_sweeper *s, const dti_page *page, uint32_t count, bool whole) {
  constexpr int GROUP = KIND == OF_ANY_RECORDS ? FETCHED_AT_ONCE / 2 : FETCHED_AT_ONCE;
  DTI_NO_UNROLL
  for (const decoded *entry = s->batch; entry < s->batch + count; entry += GROUP) {
    fetched rows[GROUP];
    fetch_group<KIND, GROUP>(page, entry, whole, rows);
    DTI_UNROLL
    for (int k = 0; k < GROUP; k++)
      reverse_fetched<KIND>(s, entry + k, rows[k]);
  }
}

DTI_INLINE void prefetch_rows(const dti_page *page, decoded_rows rows) {
  uint32_t reals = rows.code & DTI_ROW_LINKS ? (uint32_t)(sizeof(dti_link) / sizeof(dt_real))
                   : rows.code & DTI_ROW_B   ? 2
                                             : (rows.code & DTI_ROW_A) != 0;
  gpu_prefetch_spans(page, (rows.code >> CELL_SHIFT) * (uint32_t)sizeof(dt_real),
                     reals * dti_count(rows.mask) * (uint32_t)sizeof(dt_real));
}

DTI_INLINE uint32_t first_thread(const dti_sweeper *s) {
  return s->block * s->sweep->launch.block_size + dti_gpu_thread(0) / DTI_WARP * DTI_WARP;
}

/* Reverses the first `count` records of the batch. `own` is the lane's. */
DTI_INLINE void reverse_decoded(dti_sweeper *s, const dti_page *page, uint32_t count, decoded own) {
  bool whole = dti_all(DTI_ALL_LANES, own.rows.mask == DTI_ALL_LANES);
  if (dti_all(DTI_ALL_LANES, is_common(own.rows.code)))
    reverse_batch<OF_ANY_LANES>(s, page, count, whole);
  else
    reverse_batch<OF_ANY_RECORDS>(s, page, count, whole);
}

#ifndef DTI_DETERMINISTIC_SWEEP
/* Each run of the lanes in `pairs`, and each run of the others, becomes the batch in its turn. */
DTI_INLINE void reverse_by_runs(dti_sweeper *s, const dti_page *page, uint32_t count, decoded own,
                                uint32_t pairs) {
  DTI_NO_UNROLL
  for (uint32_t done = 0, run; done < count; done += run) {
    bool paired = pairs >> done & 1;
    uint32_t others = (paired ? ~pairs : pairs) >> done, place = (dti_lane() - done) % DTI_WARP;
    run = others ? dti_lowest(others) : count - done;
    decoded entry = place < run ? own : idle_record();
    s->batch[place] = entry;
    dti_warp_barrier();
    if (paired)
      reverse_pairs(s, page, run);
    else
      reverse_decoded(s, page, run, entry);
    dti_warp_barrier();
  }
}
#endif

/* Sweeps the ids from `first` to `end`, whose headers start at `headers`. Lane k decodes the k-th
 * from the end. */
template <bool PAIRS>
DTI_INLINE void sweep_batch(dti_sweeper *s, const dti_page *page, const dti_header *headers,
                            uint32_t first, uint32_t end) {
  uint32_t count = end - first, lane = dti_lane();
  decoded own = idle_record();
  if (lane < count)
    own = decode(s->sweep, page, headers[count - 1 - lane], end - 1 - lane,
                 {s->worker, first_thread(s), s->spill.end_id <= s->sweep->plain_ids},
                 &s->last_array);
  if (s->sweep->prefetch)
    prefetch_rows(page, own.rows);
#ifdef DTI_DETERMINISTIC_SWEEP
  shorten_link(s->sweep, &own, end - 1 - lane, first);
  s->first_id = first;
  s->last_id = end - 1;
#else
  if (PAIRS) {
    uint32_t written = lane < count ? headers[count - 1 - lane].code : 0;
    bring_near(s->sweep, &s->spill, s->column, first, end);
    reverse_by_runs(s, page, count, own,
                    find_pairs(s->sweep, own.rows.code, written, end - 1 - lane));
    return;
  }
#endif
  s->batch[lane] = own;
  bring_near(s->sweep, &s->spill, s->column, first, end);
  dti_warp_barrier();
  reverse_decoded(s, page, count, own);
  dti_warp_barrier();
}

/* The headers of a batch that ends at `end`, by a few lanes; and with them the page's link. */
DTI_INLINE void prefetch_headers(dti_page link, uint32_t end) {
  uint32_t before = end - link.first, back = dti_lane() * 8;
  gpu_prefetch(dti_headers(link.page) + (before > back && dti_lane() < 5 ? before - back : 0) - 1);
}

/* Like sweep_batch, in a stream that may hold products. It takes either outputs of a product or the
 * records after one, and returns the first id that it took. */
DTI_INLINE uint32_t sweep_beside_products(dti_sweeper *s, const dti_page *page,
                                          const dti_header *headers, uint32_t first, uint32_t end) {
#ifndef DTI_DETERMINISTIC_SWEEP
  uint32_t count = end - first, lane = dti_lane();
  uint32_t outputs =
      dti_ballot(DTI_ALL_LANES, lane < count && headers[count - 1 - lane].code & DTI_PRODUCT);
  if (outputs & 1)
    return reverse_product(s, page, headers[count - 1], end);
  uint32_t left = outputs ? count - dti_lowest(outputs) : 0;
  headers += left;
  first += left;
#endif
  sweep_batch<DTI_IS_FLOAT && GPU_ADDS_PAIRS>(s, page, headers, first, end);
  return first;
}

/* Batches are aligned, so that each lies within the window and within one word of occupied bits. */
template <bool PRODUCTS> DTI_INLINE void sweep_stream(dti_sweeper *s, dti_page link) {
  uint32_t batch = s->sweep->window < DTI_WARP ? s->sweep->window : DTI_WARP;
  for (;;) {
    DTI_IN_GLOBAL(link.page);
    const dti_header *headers = dti_headers(link.page);
    if (link.first != 1 && s->sweep->prefetch && dti_lane() < 6)
      prefetch_headers(*link.page, link.page->end);
    for (uint32_t end = link.end, first; end > link.first; end = first) {
      first = (end - 1) & ~(batch - 1);
      first = first > link.first ? first : link.first;
      if (first > link.first && s->sweep->prefetch && dti_lane() < 5)
        prefetch_headers(link, first);
      if (PRODUCTS)
        first = sweep_beside_products(s, link.page, headers + (first - link.first), first, end);
      else
        sweep_batch<false>(s, link.page, headers + (first - link.first), first, end);
#ifndef DTI_DETERMINISTIC_SWEEP
      bool due = PRODUCTS ? (first - 1) / DTI_LONG_SUM != (end - 1) / DTI_LONG_SUM
                          : first % DTI_LONG_SUM == 0;
      if (DTI_RARELY(DTI_IS_FLOAT && due))
        spill_pinned(s->sweep, &s->spill, s->column, &s->dither);
#endif
    }
    if (link.first == 1)
      return;
    link = *link.page;
  }
}

DTI_INLINE spill_area spill_area_of(const dti_sweeper *s, const dti_page *summary) {
  const dti_launch *launch = &s->sweep->launch;
  spill_area spill = {NULL, launch->block_size < DTI_WARP ? launch->block_size : DTI_WARP,
                      summary->end, 0, 0};
  if (summary->end <= launch->near_ids)
    return spill;
  dti_usage usage = launch->state->usage[launch->segment_number];
  uint64_t start = summary->spill_start;
  if (usage.spills_by_worker <= usage.spills_by_warp)
    start = s->worker * (usage.spills_by_worker / DTI_PAGE_UNIT / launch->workers) * DTI_PAGE_UNIT;
  spill.cells = (dt_real *)(launch->segment + usage.pages + start) + dti_lane();
  return spill;
}

/* The block's adjoints of dt_shared while they are zero, as a word or more for each element. */
DTI_INLINE uint32_t *zeroed_shared_words(const dti_sweeper *s) {
#ifdef DTI_DETERMINISTIC_SWEEP
  return (uint32_t *)shared_cells(s->sweep);
#else
  return (uint32_t *)s->shared;
#endif
}

/* Clears the block's adjoints of dt_shared. A warp that returned early then waits out the barriers
 * that the others met without it, and adds nothing to their sums. */
DTI_INLINE void start_block(dti_sweeper *s, const dti_page *summary, uint32_t barriers) {
  DTI_BLOCK_LOCAL(uint32_t, most, 1);
  uint32_t thread = dti_gpu_thread(0);
  dti_block_barrier();
#ifdef DTI_DETERMINISTIC_SWEEP
  clear_shared_accumulator(s->sweep);
#else
  for (uint32_t i = thread; i < s->sweep->launch.shared; i += dti_gpu_block_dim(0))
    ((dt_real *)s->shared)[i] = 0;
#endif
  if (thread == 0)
    *most = 0;
  dti_block_barrier();
  if (dti_lane() == 0) {
    s->partials[thread / DTI_WARP] = 0;
    gpu_raise(most, barriers);
  }
  dti_block_barrier();
  if (DTI_RARELY(s->sweep->launch.shared && dti_gpu_block_dim(0) > DTI_WARP &&
                 (*most == 0 || checks_all_phases(s->sweep))))
    check_warps_apart(&s->sweep->launch, summary, *most, zeroed_shared_words(s));
  for (uint32_t idle = *most - barriers; idle > 0; idle--)
    dti_block_barrier();
}

/* A short tape would wait for memory at every step. So the worker's next first page is fetched
 * ahead, as far as it is filled if it is like the last. `code` is that of the last header in the
 * page before this one, or 0. */
DTI_INLINE void prefetch_likewise(const char *page, size_t stride, const dti_page *summary,
                                  uint32_t page_bytes, uint32_t code) {
  uint32_t line = dti_lane() * LINE_BYTES;
  uint32_t headers_end = (uint32_t)sizeof(dti_page) + (summary->first == 1 ? summary->end - 1 : 0) *
                                                          (uint32_t)sizeof(dti_header);
  uint32_t rows_start =
      code ? dti_rows_offset((const dti_page *)(page + stride), code) : page_bytes;
  if (line < page_bytes && (line < headers_end || line + LINE_BYTES > rows_start))
    gpu_prefetch(page - stride + line);
}

static_assert(DTI_MAX_BLOCKS <= INT32_MAX, "the sweep counts blocks in one register");

template <bool PRODUCTS> DTI_INLINE void sweep_blocks(const dti_sweep *sweep) {
  DTI_BLOCK_LOCAL(dt_real, partials, DTI_MAX_BLOCK / DTI_WARP);
  const dti_launch *launch = &sweep->launch;
  uint32_t warp = dti_gpu_thread(0) / DTI_WARP, warps = dti_gpu_block_dim(0) / DTI_WARP;
  uint32_t warp_bytes = dti_warp_shared_bytes(sweep->window, sweep->pinned, sizeof(dt_real));
  char *memory = (char *)dti_dynamic_shared();
  dti_sweeper s = {};
  s.sweep = sweep;
  s.batch = (decoded *)(memory + warp * warp_bytes);
  s.last_array.key = ~0U;
  s.pending = (pending_sum *)(s.batch + DTI_WARP);
  if (dti_lane() < DTI_PENDING_SUMS)
    s.pending[dti_lane()] = {NULL, 0};
  s.column = (char *)(s.pending + DTI_PENDING_SUMS) + dti_lane() * sizeof(dt_real);
  s.shared = memory + warps * warp_bytes;
  s.partials = partials;
  s.worker = dti_gpu_block(0) * warps + warp;
  s.dither = s.worker + dti_scramble(sweep->dither - 1) + replay_dither(sweep) +
             launch->first_block * warps;
  for (uint32_t row = 0; row < sweep->window + sweep->pinned; row++)
    *adjoint_at(&s, row * ROW_BYTES) = 0;

  /* The last blocks come first, since their tapes may still be in the cache. */
  bool together = launch->shared || launch->flags->barriers == launch->stamp;
  size_t page_bytes = launch->first_page_bytes;
  uint32_t last_code = 0;
  int32_t step = (int32_t)dti_gpu_grid_dim(0);
  for (int32_t block = (int32_t)sweep->blocks - 1 - (int32_t)dti_gpu_block(0); block >= 0;
       block -= step) {
    const char *first_page = launch->first_pages + ((size_t)block * warps + warp) * page_bytes;
    dti_page summary = *(const dti_page *)first_page;
    if (sweep->prefetch && block >= step)
      prefetch_likewise(first_page, launch->workers * page_bytes, &summary, (uint32_t)page_bytes,
                        last_code);
    if (together)
      start_block(&s, (const dti_page *)first_page, summary.barriers);
    s.block = (uint32_t)block;
#ifdef DTI_DETERMINISTIC_SWEEP
    s.dither = 0;
#endif
    s.spill = spill_area_of(&s, &summary);
    DTI_IN_GLOBAL(summary.page);
    last_code =
        summary.first == 1 && summary.end > 1 ? dti_headers(summary.page)[summary.end - 2].code : 0;
    sweep_stream<PRODUCTS>(&s, summary);
  }
  if (dti_lane() < DTI_PENDING_SUMS)
    release_sum(s.pending[dti_lane()], s.dither);
}

/* Products would cost the loops of other records some registers, so they have a kernel of their
 * own. The host can't tell which of the two a launch needs: see dti_gpu_sweep. */
template <bool PRODUCTS> DTI_INLINE void sweep_launch_with(const dti_sweep *sweep) {
  const dti_launch_flags *flags = sweep->launch.flags;
  if (sweep->both_kernels && (flags && flags->products == sweep->launch.stamp) != PRODUCTS)
    return;
  if (dti_may_sweep(&sweep->checks))
    sweep_blocks<PRODUCTS>(sweep);
}

DTI_INLINE void sweep_launch(const dti_sweep *sweep) { sweep_launch_with<false>(sweep); }

#define SWEEP_BODY(function) (thread_stays() ? function(&sweep) : (void)0)
#else
#define SWEEP_BODY(function) (void)sweep
#endif

#ifndef DTI_DETERMINISTIC_SWEEP
DTI_GLOBAL void DTI_VENDOR_BOUNDS(DTI_NARROW_BLOCK, 4)
    DTI_TAG(dti_reverse)(DTI_PARAMETER dti_sweep sweep) {
  SWEEP_BODY(sweep_launch);
}

DTI_GLOBAL void DTI_VENDOR_BOUNDS(DTI_MAX_BLOCK, 1)
    DTI_TAG(dti_reverse_wide)(DTI_PARAMETER dti_sweep sweep) {
  SWEEP_BODY(sweep_launch);
}

DTI_GLOBAL void DTI_VENDOR_BOUNDS(DTI_MAX_BLOCK, 1)
    DTI_TAG(dti_reverse_products)(DTI_PARAMETER dti_sweep sweep) {
  SWEEP_BODY(sweep_launch_with<true>);
}

/* The same with twice the registers, and so half the warps. */
DTI_GLOBAL void DTI_VENDOR_BOUNDS(DTI_NARROW_BLOCK, 2)
    DTI_TAG(dti_reverse_roomy)(DTI_PARAMETER dti_sweep sweep) {
  SWEEP_BODY(sweep_launch_with<true>);
}

DTI_GLOBAL void DTI_TAG(dti_gather_copies)(DTI_PARAMETER dti_sweep sweep) {
  SWEEP_BODY(gather_copies);
}

/* NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this for each precision */
dti_sweep_kernels DTI_TAG(dti_sweep_kernels)(void) {
  return {DTI_TAG(dti_reverse), DTI_TAG(dti_reverse_wide), DTI_TAG(dti_reverse_products),
          DTI_TAG(dti_reverse_roomy), DTI_TAG(dti_gather_copies)};
}
#endif

#endif
