/* The logarithm of the softmax, and the cross entropy. */
#include "harness.h"

static void softmax_reference(operation what, const wide *in, answer *out) {
  for (int i = 0; i < what.outputs; i++) {
    int label = what.op == LOG_SOFTMAX ? i : what.variant;
    wide others = 0;
    for (int k = 0; k < what.n; k++)
      others += k == label ? 0 : expl(in[k] - in[label]);
    out->values[i] = what.op == LOG_SOFTMAX ? -log1pl(others) : log1pl(others);
    out->sizes[i] = 0;
  }
}

/* Errors are relative to each result, so a probability near 1 must keep its digits. */
TEST(both_hold_for_close_and_for_distant_logits) {
  const int sizes[] = {1, 2, 8, 9, 20};
  dt_tape *tape = test_tape();
  dt_real in[4 * INPUTS];
  uint32_t state = 5;
  for (int k = 0; k < 4 * INPUTS; k++)
    in[k] = (dt_real)(k < INPUTS ? 3 : any_number(&state) * (k < 2 * INPUTS ? 1 : 30));
  for (int k = 3 * INPUTS; k < 4 * INPUTS; k++)
    in[k] += 1000;
  for (size_t k = 0; k < COUNT(sizes); k++) {
    const int n = sizes[k];
    const trial trials[] = {{{LOG_SOFTMAX, n, 0, n, n}, softmax_reference, 8, 8},
                            {{CROSS_ENTROPY, n, 0, n, 1}, softmax_reference, 8, 8},
                            {{CROSS_ENTROPY, n, n - 1, n, 1}, softmax_reference, 8, 8}};
    for (size_t j = 0; j < COUNT(trials); j++)
      check_trial(tape, trials[j], 4, in, NULL);
  }
}

TEST(a_sure_class_keeps_its_slope_and_a_masked_one_counts_for_nothing) {
  const operation what = {CROSS_ENTROPY, 4, 0, 4, 1};
  const dt_real in[INPUTS] = {20, 1, 0, -INFINITY};
  const double others = exp(-19.0) + exp(-20.0);
  dt_tape *tape = test_tape();
  for (int way = 0; way < NOT_RECORDED; way++) {
    const result *got = evaluate_well(tape, what, way, 1, in);
    CHECK_NEAR(got->values[0], log1p(others), TOLERANCE);
    CHECK_NEAR(got->slopes[0][0], -others / (1 + others), TOLERANCE);
    CHECK_EQUAL(got->slopes[0][3], 0);
  }
}

TEST(a_label_out_of_range_is_an_error) {
  const dt_real in[INPUTS] = {0};
  for (int label = -1; label <= 3; label += 4) {
    const operation what = {CROSS_ENTROPY, 3, label, 3, 1};
    dt_tape *tape = test_tape();
    CHECK(isnan(evaluate(tape, what, RECORDED, 1, in)->values[0]));
    CHECK_ERROR(tape, DT_ERROR_KERNEL, label < 0 ? "label -1" : "label 3", "3 classes");
  }
}
