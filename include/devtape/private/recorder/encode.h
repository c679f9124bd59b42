/* Laying out headers and rows in room that a group has claimed. */
#ifndef DEVTAPE_RECORDER_ENCODE_H
#define DEVTAPE_RECORDER_ENCODE_H

#include "backend.h"

/* The room that a record's rows take, with what it takes to align them. */
DTI_INLINE uint32_t dti_row_bytes(dti_group group, uint32_t code) {
  if (code & DTI_ROW_LINKS)
    return group.count * (uint32_t)sizeof(dti_link) + DTI_LINK_ALIGNMENT -
           (uint32_t)sizeof(dt_real);
  uint32_t cell = (code & DTI_ROW_A ? (uint32_t)sizeof(dt_real) : 0) +
                  (code & DTI_ROW_B ? (uint32_t)sizeof(dt_real) : 0);
  return cell * group.count;
}

/* Who makes a try at writing. */
typedef struct {
  dti_group group;
  bool
      first; /* whether it is the first try of a whole warp, which writes only if its lanes agree */
  bool agree; /* whether the lanes have the same ids, or the same array */
} dti_try;

DTI_INLINE dti_try dti_first_try(bool agree) {
  dti_try who = {dti_all_lanes(), true, agree};
  return who;
}

DTI_INLINE dti_try dti_later_try(dti_group group, bool agree) {
  dti_try who = {group, false, agree};
  return who;
}

DTI_INLINE dti_space dti_claim_for(dti_stream_handle stream, dti_try who, uint32_t headers,
                                   uint32_t bytes) {
  return who.first ? dti_claim_as_warp(stream, who.agree, headers, bytes)
                   : dti_claim(stream, who.group, who.agree, headers, bytes);
}

DTI_INLINE void *dti_on_tape(void *place) {
  DTI_IN_GLOBAL(place);
  return place;
}

/* The header of a record whose rows come next. */
DTI_INLINE dti_header dti_header_for(const dti_space *space, dti_group group, uint32_t code,
                                     uint32_t a, uint32_t b) {
  dti_header header = {group.mask, code + ((uint32_t)(uintptr_t)space->rows << DTI_OFFSET_SHIFT), a,
                       b};
  return header;
}

DTI_INLINE void dti_put_header(dti_space *space, dti_group group, uint32_t code, uint32_t a,
                               uint32_t b) {
  if (group.rank == 0)
    dti_global_write(space->header, dti_header_for(space, group, code, a, b));
  space->header++;
}

/* The lane's cell of the next row. */
DTI_INLINE void *dti_cell_of(const dti_space *space, dti_group group, size_t cell_bytes) {
  return dti_on_tape(space->rows + group.rank * cell_bytes);
}

/* A row of numbers takes cells as wide as weights, which keeps the next row aligned. */
DTI_INLINE void dti_put_number(dti_space space, dti_group group, uint32_t number) {
  *(uint32_t *)dti_cell_of(&space, group, sizeof(dt_real)) = number;
}

/* Aligns a row of links, and writes the slack on both sides of it. A GPU has to read a sector that
 * was written in part before it can write it back, which holds up all other traffic. */
DTI_INLINE void dti_align_links(dti_space *space, dti_group group) {
  uint32_t before = (0 - (uint32_t)(uintptr_t)space->rows) % DTI_LINK_ALIGNMENT;
  uint32_t own = group.rank * (uint32_t)sizeof(dt_real);
  uint32_t slack = own + (own >= before ? group.count * (uint32_t)sizeof(dti_link) : 0);
  if (own + sizeof(dt_real) < DTI_LINK_ALIGNMENT)
    *(dt_real *)dti_on_tape(space->rows + slack) = 0;
  space->rows += before;
}

DTI_INLINE void dti_put_link(dti_space *space, dti_group group, uint32_t code, dti_link link) {
  char *end = space->rows + dti_row_bytes(group, code);
  if (code & DTI_ROW_LINKS)
    dti_align_links(space, group);
  dti_put_header(space, group, code, link.a, link.b);
  /* Whichever rows there are, their addresses are the same. */
  dt_real *weight = (dt_real *)dti_cell_of(space, group, sizeof(dt_real));
  if (code & (DTI_ROW_A | DTI_ROW_B))
    weight[0] = code & DTI_ROW_A ? link.weight_a : link.weight_b;
  if (code & DTI_ROW_A && code & DTI_ROW_B)
    weight[group.count] = link.weight_b;
  if (code & DTI_ROW_LINKS)
    *(dti_link *)dti_cell_of(space, group, sizeof link) = link;
  space->rows = end;
}

/* `flag` if a group that agrees on its ids and on the form writes that row of weights, or else 0.
 */
DTI_INLINE uint32_t dti_weight_row(dti_group group, uint32_t form, uint32_t flag, uint32_t id,
                                   dt_real weight) {
  if (form == DTI_FORM_SUM)
    return dti_all(group.mask, weight == 1) ? 0 : flag;
  return form == DTI_FORM_VARIABLES && !id ? 0 : flag;
}

/* Chooses how the group's indices are written, and turns `index` into the header's part. The sweep
 * adds the lane's number to consecutive ones in 64 bits, so they must not wrap round. */
DTI_INLINE uint32_t dti_index_code(dti_group group, uint32_t *index) {
  uint32_t start = *index - dti_lane();
  bool equal = dti_same(group.mask, *index);
  bool consecutive = dti_same(group.mask, start) && start <= ~DTI_WARP;
  *index = equal ? *index : consecutive ? start : 0;
  return equal ? 0 : consecutive ? DTI_CONSECUTIVE : DTI_ROW_A;
}

#endif
