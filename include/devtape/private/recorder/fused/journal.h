/* A thread's journal: the numbers that the first run of a fused kernel leaves for the second. Those
 * are the states of loops, the results of collectives, and loads of what the launch itself wrote.
 *
 * The lanes of a warp share pages, but each has its own place in them. The first lane that needs a
 * page takes it from the arena. */
#ifndef DEVTAPE_RECORDER_FUSED_JOURNAL_H
#define DEVTAPE_RECORDER_FUSED_JOURNAL_H

#include "../../port/waiting.h"
#include "../backend.h"

#define DTI_JOURNAL_HEADER_BYTES (DTI_ON_GPU ? 128U : 32U)

/* The lanes that are at one place together. A CPU runs one thread at a time. */
#if DTI_ON_GPU
#define dti_lanes_here dti_active
#define dti_wait_for_lanes dti_rejoin
#define dti_warp_fence dti_block_fence
#else
#define dti_lanes_here() 0
#define dti_wait_for_lanes(group) (void)(group)
#define dti_warp_fence() (void)0
#define dti_swap_in_step dti_swap_u32
#endif

/* The link to a page for which there was no memory. */
#define DTI_MISSING_PAGE ((dti_journal_page *)1)

DTI_INLINE dti_block_note *dti_note_of(const dt_thread *t) {
  dti_block_note *notes = (dti_block_note *)t->dti_info.first_pages;
  return notes ? notes + t->dti_block : NULL;
}

DTI_INLINE dti_journal_head *dti_journal_head_of(const dt_thread *t) {
  const dti_launch *launch = &t->dti_info;
  size_t blocks = (size_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
  size_t warps = (launch->block_size + DTI_WARP - 1) / DTI_WARP;
  dti_block_note *notes = (dti_block_note *)launch->first_pages;
  return notes ? (dti_journal_head *)(notes + blocks) + t->dti_block * warps +
                     t->dti_thread / DTI_WARP
               : NULL;
}

/* The cells of a row. A CPU has many small blocks. */
DTI_INLINE uint32_t dti_journal_lanes(const dt_thread *t) {
  return DTI_ON_GPU || t->dti_info.block_size > DTI_WARP ? DTI_WARP : t->dti_info.block_size;
}

/* With its header, an odd number of rows fills whole DTI_PAGE_UNITs. */
DTI_INLINE uint32_t dti_rows_of_page(uint32_t first_row) {
  return first_row < 56     ? (first_row + 7) | 1
         : first_row < 256  ? 63
         : first_row < 2048 ? first_row / 4 | 1
                            : 511;
}

/* Takes the page after `previous` from the arena, unless another lane of the warp is doing so.
 * `link` is NULL after a missing page, where pages are only counted.
 *
 * Only the warp itself touches its pages, so plain accesses will do. Volatile ones, and most
 * atomics, would let the warp fall apart: see gpu/in_step.h. */
DTI_INLINE void dti_add_page(dti_stream_handle stream, dti_journal_head *head,
                             dti_journal_page *previous, dti_journal_page **link,
                             uint32_t first_row, uint32_t lanes) {
  const uint32_t rows = dti_rows_of_page(first_row);
  if (head && !dti_swap_in_step(&head->rows, first_row, first_row + rows))
    return;
  uint32_t bytes = DTI_JOURNAL_HEADER_BYTES + rows * lanes * (uint32_t)sizeof(dt_real);
  dti_journal_page *page = (dti_journal_page *)dti_take_memory(
      stream, (bytes + DTI_PAGE_UNIT - 1) / DTI_PAGE_UNIT * (uint64_t)DTI_PAGE_UNIT);
  if (link && page)
    *page = DTI_LITERAL(dti_journal_page, NULL, previous, first_row);
  dti_warp_fence();
  if (link)
    *link = page ? page : DTI_MISSING_PAGE;
}

/* The page after `previous`, for a thread that writes. */
DTI_INLINE dti_journal_page *dti_next_page(dti_stream_handle stream, dti_journal_head *head,
                                           dti_journal_page *previous, dti_journal_page **link,
                                           uint32_t first_row, uint32_t lanes, uint32_t lane) {
  const uint32_t group = dti_lanes_here();
  if (!(link && *link > DTI_MISSING_PAGE) && (head || lane == 0))
    dti_add_page(stream, head, previous, link, first_row, lanes);
  dti_wait_for_lanes(group);
  dti_journal_page *page = link ? *link : DTI_MISSING_PAGE;
  DTI_NO_UNROLL
  for (; DTI_RARELY(!page); page = *(dti_journal_page *const volatile *)link)
    dti_pause();
  return page;
}

/* Finds n rows in one page, starting from the page of `cells`. They begin at `row`, or else at the
 * start of the next page that has room for them. */
DTI_INLINE dti_journal dti_find_rows(dti_stream_handle stream, dti_journal_head *head,
                                     dt_real *cells, uint32_t row, uint32_t n, uint32_t lanes,
                                     uint32_t lane, bool writes) {
  dti_journal_page *page =
      cells ? (dti_journal_page *)((char *)(cells - lane) - DTI_JOURNAL_HEADER_BYTES) : NULL;
  DTI_NO_UNROLL
  while (page && page->first_row > row)
    page = page->previous;
  dti_journal place = {NULL, page ? page->first_row : 0, 0, 0};
  place.rows = page ? dti_rows_of_page(place.first_row) : 0;
  dti_journal_page **link = page ? &page->next : head ? &head->first : NULL;
  DTI_NO_UNROLL
  while ((uint64_t)row + n > place.first_row + place.rows && (writes || link)) {
    place.first_row += place.rows;
    place.rows = dti_rows_of_page(place.first_row);
    row = row > place.first_row ? row : place.first_row;
    page = writes ? dti_next_page(stream, head, page, link, place.first_row, lanes, lane) : *link;
    page = page > DTI_MISSING_PAGE ? page : NULL;
    link = page ? &page->next : NULL;
  }
  place.cells = page ? (dt_real *)((char *)page + DTI_JOURNAL_HEADER_BYTES) + lane : NULL;
  place.at = row - place.first_row;
  return place;
}

/* A kernel pays for the registers of all that it calls, and a second run only reads. */
DTI_OUTLINE dti_journal dti_find_to_write(dti_stream_handle stream, dti_journal_head *head,
                                          dt_real *cells, uint32_t row, uint32_t n, uint32_t lanes,
                                          uint32_t lane, bool writes) {
  return dti_find_rows(stream, head, cells, row, n, lanes, lane, writes);
}

DTI_OUTLINE dti_journal dti_find_to_read(dti_journal_head *head, dt_real *cells, uint32_t row,
                                         uint32_t n, uint32_t lanes, uint32_t lane) {
  return dti_find_rows(0, head, cells, row, n, lanes, lane, false);
}

DTI_INLINE uint32_t dti_journal_row(const dt_thread *t) {
  return t->dti_fused.journal.first_row + t->dti_fused.journal.at;
}

DTI_INLINE void dti_go_to_row(dt_thread *t, uint32_t row) {
  t->dti_fused.journal.at = row - t->dti_fused.journal.first_row;
}

/* The thread's cell in the first of n rows from where it is, or NULL. */
DTI_INLINE dt_real *dti_journal_cells(dt_thread *t, int n, bool writes) {
  dti_journal *journal = &t->dti_fused.journal;
  const uint32_t row = dti_journal_row(t), lanes = dti_journal_lanes(t);
  const uint32_t lane = t->dti_thread % DTI_WARP;
  if (DTI_RARELY((uint64_t)journal->at + (uint32_t)n > journal->rows))
    *journal = writes ? dti_find_to_write(t->dti_stream, dti_journal_head_of(t), journal->cells,
                                          row, (uint32_t)n, lanes, lane, !t->dti_info.repeats)
                      : dti_find_to_read(dti_journal_head_of(t), journal->cells, row, (uint32_t)n,
                                         lanes, lane);
  /* A choice between the sum and NULL can become instructions that ptxas 13.0 puts too close
   * together, so that a stale register is taken for the NULL. */
  const uint32_t rows = journal->cells ? journal->at : 0;
  return (dt_real *)((uintptr_t)journal->cells + (size_t)rows * lanes * sizeof(dt_real));
}

/* Takes the next cell in order to write it. A recheck only moves on, and gets NULL. */
DTI_INLINE dt_real *dti_take_cell(dt_thread *t) {
  uintptr_t cell = (uintptr_t)dti_journal_cells(t, 1, true) & ~t->dti_info.repeats;
  t->dti_fused.journal.at++;
  return (dt_real *)cell;
}

DTI_INLINE void dti_set_cell(dt_real *cell, dt_real value) {
  if (cell) {
    DTI_IN_GLOBAL(cell);
    *cell = value;
  }
}

DTI_INLINE dt_real dti_get_cell(const dt_real *cell) {
  if (!cell)
    return 0;
  DTI_IN_GLOBAL(cell);
  return *cell;
}

/* A cell holds a word as the bits of a number. */
DTI_INLINE dt_real dti_as_cell(uint32_t word) {
  dti_real_bits bits = word;
  dt_real cell;
  memcpy(&cell, &bits, sizeof cell);
  return cell;
}
DTI_INLINE uint32_t dti_as_word(dt_real cell) { return (uint32_t)dti_bits_of(cell); }

DTI_INLINE void dti_note(dt_thread *t, dt_real value) { dti_set_cell(dti_take_cell(t), value); }
DTI_INLINE void dti_note_word(dt_thread *t, uint32_t word) { dti_note(t, dti_as_cell(word)); }

/* Reading forwards, and reading backwards. */
DTI_INLINE dt_real dti_recall(dt_thread *t) {
  dt_real value = dti_get_cell(dti_journal_cells(t, 1, false));
  t->dti_fused.journal.at++;
  return value;
}

DTI_INLINE dt_real dti_recall_last(dt_thread *t) {
  t->dti_fused.journal.at--;
  return dti_get_cell(dti_journal_cells(t, 1, false));
}

DTI_INLINE bool dti_rows_lie_in_page(const dti_journal *journal, uint32_t at, int n) {
  return (at < journal->rows) & (at + (uint32_t)n <= journal->rows) & (journal->cells != NULL);
}

/* Notes n numbers, and reads them back. Most often they lie in one page, and share a test. */
DTI_INLINE void dti_note_rows(dt_thread *t, int n, const dt_real *values) {
  dti_journal *journal = &t->dti_fused.journal;
  if (DTI_RARELY(!dti_rows_lie_in_page(journal, journal->at, n))) {
    DTI_UNROLL
    for (int i = 0; i < n; i++)
      dti_note(t, values[i]);
    return;
  }
  dt_real *cells = journal->cells + journal->at * dti_journal_lanes(t);
  DTI_IN_GLOBAL(cells);
  DTI_UNROLL
  for (int i = 0; i < n; i++)
    if (!t->dti_info.repeats)
      cells[(size_t)i * dti_journal_lanes(t)] = values[i];
  journal->at += (uint32_t)n;
}

DTI_INLINE void dti_recall_last_rows(dt_thread *t, int n, dt_real *values) {
  dti_journal *journal = &t->dti_fused.journal;
  if (DTI_RARELY(!dti_rows_lie_in_page(journal, journal->at - (uint32_t)n, n))) {
    DTI_UNROLL
    for (int i = n - 1; i >= 0; i--)
      values[i] = dti_recall_last(t);
    return;
  }
  journal->at -= (uint32_t)n;
  const dt_real *cells = journal->cells + journal->at * dti_journal_lanes(t);
  DTI_IN_GLOBAL(cells);
  DTI_UNROLL
  for (int i = 0; i < n; i++) {
    values[i] = cells[(size_t)i * dti_journal_lanes(t)];
    dti_fetch_ahead((uintptr_t)cells - (size_t)(i + 1) * dti_journal_lanes(t) * sizeof(dt_real));
  }
}

/* For n numbers that a recheck could not find again. The first run notes them, and the others get
 * what was noted. */
DTI_INLINE void dti_note_or_recall(dt_thread *t, int n, dt_real *values) {
  const bool first = t->dti_fused.run == DTI_FIRST_RUN;
  dt_real *cells = dti_journal_cells(t, n, first);
  t->dti_fused.journal.at += (uint32_t)n;
  if (!cells)
    return;
  DTI_IN_GLOBAL(cells);
  DTI_UNROLL
  for (int k = 0; k < n; k++) {
    if (first && !t->dti_info.repeats)
      cells[(size_t)k * dti_journal_lanes(t)] = values[k];
    else
      values[k] = cells[(size_t)k * dti_journal_lanes(t)];
  }
}

#endif
