"""Misuse is refused in clear words, and does no harm."""

import devtape
import numpy as np
import torch
from declared import Case, decay, grow, needs_gpu, pick
from devtape import Input, Kernel, Output, threads
from signed import KERNELS, TENSORS

pick_each = devtape.function(KERNELS, "table[n], index[m] -> picked[n], total[]", "n", name="pick")


def grow_by_row(partial: bool) -> devtape.Function:
    fields = {"x": Input(), "w": Input(), "y": Output(lambda a: a.x.shape, partial)}
    return devtape.load(KERNELS, Kernel("grow", fields, lambda a: threads(len(a.x))))["grow"]


class OnCpu(Case):
    def test_an_index_out_of_range_and_the_call_after_it(self) -> None:
        table = self.leaf(3)
        with self.assertRaisesRegex(devtape.KernelError, r"pick, thread 1: index 5 .* 'table'"):
            pick(table, self.index(0, 5), 1, 1.0)
        self.assert_same_function(pick(table, self.index(0, 2), 1, 1.0)[0], table[::2], table)

    def test_a_pointer_to_too_few_integers(self) -> None:
        table = self.leaf(6)
        for count in (3, 0):
            with self.assertRaisesRegex(devtape.KernelError, r"index [0-5] is out .* of 'index'"):
                pick_each(table, self.index(0, 1, 2, 3, 3, 3)[:count], 1, 1.0)

    def test_a_launch_that_covers_part_of_its_output(self) -> None:
        x, w = self.leaf(2, 2), self.leaf(1)
        for _ in range(2):
            with self.assertRaisesRegex(devtape.KernelError, r"2 threads leaves element 2 of 'y'"):
                grow_by_row(partial=False)(x, w)
        y = grow_by_row(partial=True)(x, w)
        self.assert_same_function(y, grow(x, w) * self.index(1, 0)[:, None], x, w)

    def test_a_gradient_by_a_tensor_that_is_read_raw(self) -> None:
        raw = devtape.function(TENSORS, "x[n], w[], least[] -> y[n]", "n", name="raw")
        x, w, least = (self.leaf(*size, dtype=torch.float32) for size in ((9,), (), ()))
        with self.assertRaisesRegex(devtape.KernelError, "raw values of 'w'.* dt_load"):
            raw(x, w, least).sum().backward()
        with self.assertRaisesRegex(devtape.KernelError, "raw values of 'w'"):
            raw.jvp((None, w, None), x, w, least)
        want = torch.where(x >= least, w.detach() * x, 0 * least)
        self.assert_same_function(raw(x, w.detach(), least), want, x, least)

    def test_an_argument_that_changed_before_the_backward_pass(self) -> None:
        table, index = self.leaf(3), self.index(0, 1)
        _, total = pick(table, index, 2, 1.0)
        index += 1
        with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
            total.backward()

    def test_arguments_of_the_wrong_kind(self) -> None:
        x, index = self.leaf(3), self.index(0)
        for function, args, words in (
            (grow, (x,), r"grow takes \(x, w\)"),
            (grow, (x, x, x), r"grow takes \(x, w\)"),
            (grow, (x, 2.0), "'w' must be a dense tensor"),
            (grow, (x, x.float()), "'w' must be float64"),
            (grow, (index, index), "'x' must have a floating-point dtype"),
            (pick, (x, index.int(), 1, 1.0), "'index' must be int64"),
            (pick, (x, index, 1.5, 1.0), "'power' must be an int"),
            (pick, (x, index, 1, x[0]), "'factor' must be a float"),
        ):
            with self.subTest(words), self.assertRaisesRegex(TypeError, words):
                function(*args)
        with self.assertRaisesRegex(ValueError, "'w' must be on"):
            grow(x, x.to("meta"))

    def test_an_integer_that_does_not_fit(self) -> None:
        x = self.leaf(3)
        with self.assertRaisesRegex(devtape.KernelError, "'power' does not fit"):
            pick(x, self.index(0), 2**32 + 1, 1.0)
        with self.assertRaisesRegex(devtape.KernelError, "'steps' does not fit"):
            decay(x, x, -1)
        with self.assertRaisesRegex(ValueError, "'steps' does not fit an int64"):
            decay(x, x, 2**63)

    def test_numbers_of_numpy_are_no_error(self) -> None:
        x = self.leaf(3)
        picked, _ = pick(x, self.index(0, 1, 2), np.int64(2), np.float32(0.5))
        self.assert_same_function(picked, x**2 / 2, x)

    def test_a_result_may_be_changed_in_place(self) -> None:
        x = self.leaf(2, 2)
        with torch.no_grad():
            y = decay(x, x, 1)
        y += x
        self.assert_same_function(y, x.detach() ** 2 + x, x)


@needs_gpu
class OnGpu(OnCpu):
    device = "cuda"
