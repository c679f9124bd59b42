/* Reading a grid between its nodes, and spreading values onto it, with the weights of a B-spline.
 *
 * A grid has sizes[a] nodes along each of its 1 to 3 axes, and `channels` elements a node. The last
 * axis runs fastest. Node i lies at position i, and the nodes at an edge repeat beyond it. The
 * degree is 1, 2 or 3. */
#ifndef DEVTAPE_MATH_SPLINES_H
#define DEVTAPE_MATH_SPLINES_H

#include "sums.h"

/* The degree + 1 nodes around a position on one axis. */
typedef struct DTI_TAG(dti_spline_axis) {
  size_t offsets[4]; /* in elements */
  dt_real weights[4], slopes[4];
  DTI_IF_SECOND_ORDER(dt_real curvatures[4];)
} dti_spline_axis;

DTI_INLINE void dti_set_four(dt_real *to, dt_real a, dt_real b, dt_real c, dt_real d) {
  to[0] = a, to[1] = b, to[2] = c, to[3] = d;
}

/* The weights at the part f of the way through a cell. A table by degree would be a local array
 * that nvcc may lay over one of the caller's: see DTI_KEEP_APART. */
DTI_INLINE void dti_spline_weights(int degree, dt_real f, dti_spline_axis *axis) {
  const dt_real g = 1 - f, sixth = (dt_real)(1.0 / 6), half = (dt_real)0.5;
  if (degree == 1) {
    dti_set_four(axis->weights, g, f, 0, 0);
    dti_set_four(axis->slopes, -1, 1, 0, 0);
    DTI_IF_SECOND_ORDER(dti_set_four(axis->curvatures, 0, 0, 0, 0));
  } else if (degree == 2) {
    dti_set_four(axis->weights, g * g / 2, half + f * g, f * f / 2, 0);
    dti_set_four(axis->slopes, -g, g - f, f, 0);
    DTI_IF_SECOND_ORDER(dti_set_four(axis->curvatures, 1, -2, 1, 0));
  } else {
    dti_set_four(axis->weights, g * g * g * sixth, sixth + g * (1 + f * g) / 2,
                 sixth + f * (1 + f * g) / 2, f * f * f * sixth);
    dti_set_four(axis->slopes, -g * g / 2, -f * (half + 3 * half * g), g * (half + 3 * half * f),
                 f * f / 2);
    DTI_IF_SECOND_ORDER(dti_set_four(axis->curvatures, g, f - 2 * g, g - 2 * f, f));
  }
}

/* A line takes the last node as the end of the last cell, so that it has that cell's slope. Where
 * all nodes are the same one, the slopes are exactly 0. A NaN gives NaN weights. */
DTI_INLINE void dti_place_axis(dti_spline_axis *axis, int degree, dt_real x, size_t size,
                               size_t stride) {
  const int64_t last = (int64_t)size - 1;
  x = x < -4 ? -4 : x > (dt_real)(last + 4) ? (dt_real)(last + 4) : x;
  dt_real whole = DTI_MATH(floor)(x), f = x - whole;
  int64_t cell = dti_is_finite(x) ? (int64_t)whole : 0;
  bool ends = degree == 1 && cell == last && f == 0, behind = f < (dt_real)0.5;
  if (degree == 2)
    f += behind ? (dt_real)0.5 : (dt_real)-0.5;
  int64_t first = cell - (degree == 1 ? ends : degree == 2 ? behind : 1);
  dti_spline_weights(degree, ends ? 1 : f, axis);
  bool flat = first + degree <= 0 || first >= last || last == 0;
  DTI_UNROLL
  for (int k = 0; k < 4; k++) {
    axis->offsets[k] = (size_t)(first + k < 0 ? 0 : first + k > last ? last : first + k) * stride;
    axis->slopes[k] = !dti_is_finite(x) ? x : flat ? 0 : axis->slopes[k];
    DTI_IF_SECOND_ORDER(axis->curvatures[k] = flat ? 0 : axis->curvatures[k]);
  }
}

typedef struct DTI_TAG(dti_stencil) {
  int degree, dimensions, count;
  bool fits; /* whether the sizes are those of the array */
  dti_spline_axis axes[3];
  dt_var position[3];
} dti_stencil;

/* Fills in a zeroed stencil. It keeps no nodes for a degree or a number of axes that doesn't exist.
 */
DTI_INLINE void dti_place_stencil(dti_stencil *s, int degree, int dimensions, const size_t *sizes,
                                  int channels, size_t len, const dt_var *position) {
  if (degree < 1 || degree > 3 || dimensions < 1 || dimensions > 3)
    return;
  s->degree = degree, s->dimensions = dimensions, s->count = 1;
  size_t stride = (size_t)channels;
  dt_real rough = (dt_real)channels; /* shows a product that wraps around */
  DTI_UNROLL
  for (int a = dimensions - 1; a >= 0; a--) {
    s->position[a] = position[a];
    dti_place_axis(&s->axes[a], degree, position[a].dti_value, sizes[a] <= len ? sizes[a] : 1,
                   stride);
    s->count *= degree + 1;
    stride *= sizes[a];
    rough *= (dt_real)sizes[a];
  }
  s->fits = stride == len && rough > 0 && rough < (dt_real)0x1p60;
}

/* Called before and after the accesses, since a thread keeps either its first fault or its last. */
DTI_INLINE void dti_check_stencil(dt_thread *t, const dti_stencil *s, const dt_array *grid) {
  dti_fault_if(
      t, !s->fits,
      s->count ? DTI_FAULT_GRID_SIZES | grid->dti_which.slot << 8 : (uint32_t)DTI_FAULT_SPLINE, 0);
}

/* A node's first element, its weight, and the slopes of that by the position. */
typedef struct DTI_TAG(dti_spline_node) {
  size_t first;
  dt_real weight, slopes[3];
  DTI_IF_SECOND_ORDER(dt_real bends[3];)
} dti_spline_node;

DTI_INLINE void dti_find_node(const dti_stencil *s, int number, dti_spline_node *node) {
  *node = DTI_LITERAL(dti_spline_node, 0, 1, {1, 1, 1} DTI_IF_SECOND_ORDER(, {0, 0, 0}));
  DTI_UNROLL
  for (int a = s->dimensions - 1; a >= 0; a--) {
    const dti_spline_axis *axis = &s->axes[a];
    int k = number % (s->degree + 1);
    number /= s->degree + 1;
    node->first += axis->offsets[k];
    node->weight *= axis->weights[k];
    DTI_UNROLL
    for (int b = 0; b < 3; b++) {
      dt_real factor = b == a ? axis->slopes[k] : axis->weights[k];
      DTI_IF_SECOND_ORDER(node->bends[b] = node->bends[b] * factor +
                                           node->slopes[b] *
                                               (b == a ? axis->curvatures[k] : axis->slopes[k]) *
                                               s->position[a].dti_tangent);
      node->slopes[b] *= factor;
    }
  }
}

/* The slopes of the weights sum to 0. So those by the position are taken of differences from the
 * first node, and a large offset of the whole grid costs them no digits. */
DTI_INLINE dt_var dti_sample_channel(dt_thread *t, const dti_stencil *s, dt_array grid,
                                     size_t channel) {
  dt_var inputs[4] = {dt_const(0), s->position[0], s->position[1], s->position[2]};
  dt_real slopes[4] = {1, 0, 0, 0}, level = 0;
  DTI_KEEP_APART_IF_UNKNOWN(s->dimensions, inputs, slopes);
  DTI_IF_SECOND_ORDER(dt_real bends[4] = {0}, weight_bends[DTI_CHUNK] = {0});
  DTI_UNROLL
  for (int first = 0; first < s->count; first += DTI_CHUNK) {
    const int size = dti_chunk_size((size_t)(s->count - first));
    dt_var nodes[DTI_CHUNK] = DTI_ZEROED;
    dt_real weights[DTI_CHUNK] = {0};
    DTI_UNROLL
    for (int k = 0; k < size; k++) {
      dti_spline_node node;
      dti_find_node(s, first + k, &node);
      nodes[k] = dt_load(t, grid, s->fits ? node.first + channel : grid.len);
      weights[k] = node.weight;
      level = first + k ? level : nodes[k].dti_value;
      DTI_UNROLL
      for (int a = 0; a < 3; a++) {
        slopes[1 + a] += node.slopes[a] * (nodes[k].dti_value - level);
        DTI_IF_SECOND_ORDER(bends[1 + a] += node.bends[a] * (nodes[k].dti_value - level) +
                                            node.slopes[a] * nodes[k].dti_tangent);
      }
      DTI_IF_SECOND_ORDER(weight_bends[k] = dti_along(s->dimensions, node.slopes, s->position));
    }
    dt_var part = DTI_BENT_MANY(t, dti_weighted_value(size, nodes, weights), size, nodes, weights,
                                weight_bends);
    inputs[0] = first ? dt_add(t, inputs[0], part) : part;
  }
  return DTI_BENT_MANY(t, s->count ? inputs[0].dti_value : (dt_real)DTI_NAN, 1 + s->dimensions,
                       inputs, slopes, bends);
}

/* Sets out[c] to channel c of the spline at `position`. */
DTI_INLINE void dt_spline_sample(dt_thread *t, int degree, int dimensions, const size_t *sizes,
                                 int channels, dt_array grid, const dt_var *position, dt_var *out) {
  dti_stencil s = DTI_ZEROED;
  dti_place_stencil(&s, degree, dimensions, sizes, channels, grid.len, position);
  dti_check_stencil(t, &s, &grid);
  DTI_UNROLL
  for (int c = 0; c < channels; c++)
    out[c] = dti_sample_channel(t, &s, grid, (size_t)c);
  dti_check_stencil(t, &s, &grid);
}

/* Adds values[c] to channel c of the nodes, atomically, with the weights that sampling has. */
DTI_INLINE void dt_spline_scatter(dt_thread *t, int degree, int dimensions, const size_t *sizes,
                                  int channels, dt_array grid, const dt_var *position,
                                  const dt_var *values) {
  dti_stencil s = DTI_ZEROED;
  dti_place_stencil(&s, degree, dimensions, sizes, channels, grid.len, position);
  dti_check_stencil(t, &s, &grid);
  DTI_UNROLL
  for (int k = 0; k < s.count; k++) {
    dti_spline_node node;
    dti_find_node(&s, k, &node);
    dt_var weight =
        DTI_BENT_MANY(t, node.weight, s.dimensions, s.position, node.slopes, node.bends);
    DTI_UNROLL
    for (int c = 0; c < channels; c++)
      dt_atomic_add(t, grid, s.fits ? node.first + (size_t)c : grid.len,
                    dt_mul(t, weight, values[c]));
  }
  dti_check_stencil(t, &s, &grid);
}

#endif
