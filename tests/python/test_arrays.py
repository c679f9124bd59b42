"""NumPy, CuPy and DLPack; signatures; and what a kernel can get wrong."""

import importlib.util
import os
import pickle
import subprocess
import sys
import unittest
from unittest import mock

import devtape
import numpy as np
from devtape import KernelError
from devtape._jobs import Job
from signed import KERNELS, TENSORS, decay, grow, lengths, needs_gpu_if, pick

FLAWED = "x[n] -> y[n], count[1]"
flawed = devtape.function(TENSORS, FLAWED, "n", name="flawed")
POINTS = [[3, 4, 0], [0, -5, 12], [-2, 1, 2], [1, 0, 0]]


class Foreign:
    """An array of a library that has only DLPack."""

    def __init__(self, array) -> None:
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class WithNumpy(unittest.TestCase):
    xp = np

    def floats(self, values):
        return self.xp.array(values, np.float32)

    def assert_close(self, got, want) -> None:
        self.assertIsInstance(got, self.xp.ndarray)
        want = want.tolist() if hasattr(want, "tolist") else want
        np.testing.assert_allclose(got.tolist(), want, rtol=1e-6)

    def test_values_and_both_products(self) -> None:
        state, rate, vector = self.xp.array([[1.0, 2, 3], [0.5, 2, -1], [1, 10, 100]])
        self.assert_close(decay(state, rate, 3), state * rate**3)
        by_state, by_rate = decay.vjp(vector, state, rate, steps=3)
        self.assert_close(by_state, vector * rate**3)
        self.assert_close(by_rate, vector * 3 * state * rate**2)
        self.assert_close(decay.jvp((None, vector), state, rate, 3), by_rate)
        self.assert_close(decay.jvp((vector, vector), state, rate, 3), by_state + by_rate)
        self.assertEqual((state.tolist(), vector.tolist()), ([1, 2, 3], [1, 10, 100]))

    def test_several_results(self) -> None:
        args = self.xp.array([1.0, 2, 3]), self.xp.array([2, 0, 2]), 2, 0.5
        self.assert_close(pick.vjp((None, self.xp.array(1.0)), *args), [1, 0, 6])
        picked, total = pick.jvp(self.xp.ones(3), *args)
        self.assert_close(picked, [3, 1, 3])
        self.assert_close(total, 7)
        with self.assertRaisesRegex(ValueError, r"vector for 'picked' .* shape \(3,\)"):
            pick.vjp((self.xp.ones(2), None), *args)

    def test_dlpack_takes_no_copy(self) -> None:
        x = self.xp.array([2.0, 3])
        with mock.patch.object(Job, "run", autospec=True, side_effect=Job.run) as runs:
            self.assert_close(decay(Foreign(x), Foreign(x), 1), [4, 9])
        address = x.ctypes.data if self.xp is np else x.data.ptr
        self.assertEqual(runs.call_args.args[4][:2], [address] * 2)

    def test_arrays_that_are_strided_or_half(self) -> None:
        x = self.floats([[1, 2], [3, 4]])
        self.assert_close(decay(x.T[0], x[1, ::-1], 1), [4, 9])
        half = decay(x[0].astype("float16"), x[1].astype("float16"), 1)
        self.assertEqual((half.dtype, half.tolist()), (np.float16, [3, 8]))

    def test_shapes_integers_and_scratch(self) -> None:
        points = self.floats(POINTS)
        for dtype in ("int8", "int16", "int32", "int64"):
            length, longest = lengths(self.xp.array([1, -4], dtype), points)
            self.assert_close(length, [13, 5])
            self.assertEqual((longest.dtype, longest.tolist()), (np.int32, [2, 1]))
        slopes = lengths.vjp(self.floats([5]), self.xp.array([0], "uint8"), points)
        self.assert_close(slopes, [[3, 4, 0], *[[0, 0, 0]] * 3])

    def test_a_tensor_of_the_wrong_shape(self) -> None:
        points, order = self.floats(POINTS), self.xp.array([0])
        for args, words in (
            ((order, points.T), r"'points' has the shape \(3, 4\), and must be points\[n, 3\]"),
            ((order, points.ravel()), r"'points' has the shape \(12,\)"),
            ((order[0], points), r"'order' has the shape \(\)"),
        ):
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                lengths(*args)
        with self.assertRaisesRegex(ValueError, r"'rate' .* must be rate\[n\], where n = 3"):
            decay(points[0], points[0, :2], 1)

    def test_an_index_past_its_own_axis(self) -> None:
        shapes = "order[k], points[n, d] -> lengths[n], longest[n]"
        each = devtape.function(TENSORS, shapes, "n", name="lengths", scratch="squares[n, 3]")
        points, order = self.floats(POINTS), self.xp.arange(4)
        for args, words in (
            ((order[:3], points), "thread 3: index 3 is out of range for axis 0 of 'order'"),
            ((order[:0], points), "out of range for axis 0 of 'order'"),
            ((order - 5, points), "index -1 is out of range for axis 0 of 'points'"),
            ((order, points[:, :2]), "index 2 is out of range for axis 1 of 'points'"),
        ):
            with self.subTest(words), self.assertRaisesRegex(KernelError, words):
                each(*args)

    def test_mistakes_name_their_field(self) -> None:
        x = self.floats([1, 2])
        for mistake, words in enumerate(
            (
                "the input 'x' .* was written",
                "'count' is a result of integers, which a kernel may only write",
                "2147483648 does not fit an element of 'count'",
                "'count' has 1 axes, and the kernel gives an index for 2",
            ),
            1,
        ):
            with self.subTest(words), self.assertRaisesRegex(KernelError, words):
                flawed(x, mistake)
        self.assertEqual(x.tolist(), [1, 2])
        wide = devtape.function(TENSORS, "x[n] -> y[n], int64 count[1]", "1", name="flawed")
        self.assertEqual(wide(x[:1], 3)[1].tolist(), [2**31])

    def test_an_output_must_be_written_unless_it_is_partial(self) -> None:
        half = devtape.function(TENSORS, FLAWED, "n // 2", name="flawed")
        with self.assertRaisesRegex(KernelError, "35000 threads leaves element 35000 of 'y'"):
            half(self.xp.ones(70_000, np.float32), 0)
        x = self.floats([0, -1, 2])
        with self.assertRaisesRegex(KernelError, "leaves element 1 of 'y'"):
            half.vjp(x, x, 0)
        with self.assertRaisesRegex(KernelError, "leaves element 1 of 'y'.*partial"):
            flawed(x, 0)
        y, _ = devtape.function(TENSORS, FLAWED, "n", name="flawed", partial="y")(x, 0)
        self.assertEqual(str(y.tolist()), "[-0.0, 0.0, -2.0]")

    def test_zeros_that_are_stored_or_never_added_to_are_no_error(self) -> None:
        self.assertEqual(str(flawed(self.floats([0] * 5), 0)[0].tolist()), str([-0.0] * 5))
        scatter = devtape.function(TENSORS, "x[n], bins[n] -> sums[3]", "n", name="scatter")
        sums = scatter(self.floats([1, 2]), self.xp.array([1, 1]))
        self.assertEqual(str(sums.tolist()), "[0.0, 3.0, 0.0]")

    def test_a_kernel_with_a_state_of_its_own_has_no_derivative(self) -> None:
        dropout, x = (
            devtape.function(TENSORS, "x[n] -> y[n]", "n", name="dropout"),
            self.floats([1]),
        )
        self.assertIn(dropout(x).tolist(), ([0], [1]))
        for product in (dropout.vjp, dropout.jvp):
            with self.assertRaisesRegex(KernelError, "changes the variable 'state'"):
                product(x, x)

    def test_a_function_that_is_deterministic(self) -> None:
        shapes = "table[n], index[m] -> picked[m], total[]"
        exact = devtape.function(KERNELS, shapes, "m", name="pick", deterministic=True)
        table = self.xp.array([1e20, 1, -1e20])
        for order in ([0, 1, 2], [1, 0, 2], [2, 0, 1]):
            self.assertEqual(exact(table, self.xp.array(order), 1, 1.0)[1], 1)

    def test_the_checker(self) -> None:
        x = self.floats([1, 2])
        self.assertRegex(flawed.check(x, 0), "right")
        with self.assertRaisesRegex(KernelError, r"flawed: .*wrong.*x\[\d\]"):
            flawed.check(x, 5)

    def test_the_trace(self) -> None:
        text = lengths.trace(1, self.xp.array([1, 0]), self.floats(POINTS))
        self.assertRegex(text, r"4 +0.8 +\S*tensors.c:\d+ +v\d+ = dt_load\(points\[1\]\)")
        self.assertRegex(
            lengths.trace(0, self.xp.array([0]), self.floats([[0, 0, 0]])), "slope inf"
        )
        with self.assertRaisesRegex(KernelError, "a data race"):
            flawed.trace(0, self.floats([1, 2]), 6)


@needs_gpu_if(os.environ.get("DEVTAPE_BACKEND") == "cpu" or not importlib.util.find_spec("cupy"))
class WithCupy(WithNumpy):
    def setUp(self) -> None:
        self.xp = importlib.import_module("cupy")

    def test_work_is_on_the_current_stream(self) -> None:
        x = self.xp.zeros(1 << 24, np.float32)
        self.xp.cuda.Device().synchronize()
        with self.xp.cuda.Stream(non_blocking=True):
            for _ in range(100):
                x += 1
            self.assertEqual(decay(x, x, 1)[-1], 100**2)


class Declarations(unittest.TestCase):
    def test_no_framework_is_imported(self) -> None:
        code = (
            "import pickle, sys, numpy\n"
            "y = pickle.load(sys.stdin.buffer)(numpy.float32(10), numpy.float32(2))\n"
            "print(y, {'torch', 'jax', 'cupy'} & set(sys.modules))"
        )
        said = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(grow))
        self.assertRegex(said.decode(), r"^-0.54402\d* set\(\)")

    def test_bytes_in_another_order_and_masks(self) -> None:
        x = np.array([2, 3], ">f4")
        self.assertEqual(decay(x, x, 1).tolist(), [4, 9])
        with self.assertRaisesRegex(TypeError, "'rate' has a mask"):
            decay(x, np.ma.masked_less(x, 3), 1)

    def test_a_source_in_a_string_and_sizes_from_scalars(self) -> None:
        source = """
            typedef struct { dt_array x; unsigned char copies; dt_tensor y; } args;
            DT_KERNEL(repeat, args, t, a) {
              dt_store(t, a->y.array, dt_index(t), dt_load(t, a->x, 0));
            }
            typedef struct { dt_array x[2]; } odd_args;
            DT_KERNEL(odd, odd_args, t, a) {}
        """
        repeat = devtape.function(
            source, "x[*batch, 1] -> y[copies + 1, *batch]", "y", name="repeat"
        )
        self.assertEqual(repeat(np.full((2, 1), 7, np.float32), copies=2).tolist(), [[7, 7]] * 3)
        with self.assertRaisesRegex(KernelError, "'copies' does not fit"):
            repeat(np.ones(1, np.float32), 256)
        with self.assertRaisesRegex(devtape.CompileError, "the field 'x' has a type"):
            devtape.function(source, "x[] -> x[]", "1", name="odd")
        with self.assertRaisesRegex(ValueError, "choose one with `name`"):
            devtape.function(source, "x[] -> y[]", "1")

    def test_signatures_that_make_no_sense(self) -> None:
        for shapes, launch, words in (
            ("x[n], w[], y[n]", "n", "one '->'"),
            ("x[n], w -> y[n]", "n", "not a list of shapes"),
            ("x[n] -> y[n]", "n", "'w' needs exactly one shape"),
            ("x[n], w[], z[] -> y[n]", "n", "'z' is not among its tensors"),
            ("x[n], w[] -> y[m]", "n", "'m' is neither"),
            ("x[n], w[] -> y[...]", "n", r"'\.\.\.' is neither"),
            ("x[n], w[] -> y[n]", "len(x)", "may call only"),
            ("x[w], w[] -> y[w]", "1", "'w' names both"),
        ):
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                devtape.function(KERNELS, shapes, launch, name="grow")
