"""Values and gradients, against plain PyTorch and finite differences."""

from concurrent.futures import ThreadPoolExecutor

import torch
from declared import Case, decay, grow, mirror, needs_gpu, pick, plain_grow
from torch.autograd import gradcheck


class OnCpu(Case):
    def test_a_loop_that_depends_on_the_data(self) -> None:
        for dtype in (torch.float32, torch.float64):
            x, w = self.leaf(7, 11, dtype=dtype), self.leaf(1, dtype=dtype)
            self.assert_same_function(grow(x, w), plain_grow(x, w), x, w)

    def test_many_threads_share_a_parameter(self) -> None:
        x, w = self.leaf(50_000), self.leaf()
        self.assert_same_function(grow(x, w), plain_grow(x, w), x, w)

    def test_gradcheck(self) -> None:
        index = self.index(2, 0, 2)
        self.assertTrue(gradcheck(grow, (self.leaf(4), self.leaf(1)), nondet_tol=1e-12))
        self.assertTrue(gradcheck(pick, (self.leaf(3), index, 3, 0.5), nondet_tol=1e-12))
        self.assertTrue(gradcheck(decay, (self.leaf(2, 2), self.leaf(4), 3), nondet_tol=1e-12))
        self.assertTrue(gradcheck(mirror, (self.leaf(2, 5),), nondet_tol=1e-12))

    def test_integers_scalars_and_names(self) -> None:
        table, index = self.leaf(4), self.index(3, 9, 3, 9, 0, 9)[::2]
        picked, total = pick(table, factor=2, index=index, power=3)
        self.assert_same_function(picked, 2 * table[index] ** 3, table)
        self.assert_same_function(total, (2 * table[index] ** 3).sum(), table)

    def test_blocks_and_shared_memory(self) -> None:
        x = self.leaf(3, 70)
        self.assert_same_function(mirror(x), x.flip(1) / x.sum(1, keepdim=True), x)

    def test_an_update_leaves_its_argument_alone(self) -> None:
        state, rate = self.leaf(2, 3), self.leaf(2, 3)
        before = state.detach().clone()
        self.assert_same_function(decay(state, rate, 4), state * rate**4, state, rate)
        self.assertTrue(torch.equal(state, before))

    def test_tensors_that_are_not_contiguous(self) -> None:
        base, w = self.leaf(6, 6), self.leaf(1)
        for x in (base.t(), base[::2, 1:], base[0].expand(4, 6), base[2:]):
            self.assert_same_function(grow(x, w), plain_grow(x, w), base, w)
            self.assert_same_function(decay(x, x, 2), x**3, base)

    def test_tensors_and_seeds_at_any_offset_and_of_any_length(self) -> None:
        base = self.leaf(2_000_000, dtype=torch.float32)
        for first, length in ((0, 1), (1, 7), (4, 1_999_995), (2, 1026)):
            x, seed = base[first : first + length], base.detach().flip(0)[first : first + length]
            self.assert_same_function(decay(x, x, 1), x * x, base, seed=seed)

    def test_a_negated_view(self) -> None:
        base = self.leaf(1)
        x = torch.complex(base, base).conj().imag
        self.assertTrue(x.is_neg())
        self.assert_same_function(decay(base, x, 1), -(base**2), base)

    def test_seeds_that_are_not_contiguous(self) -> None:
        x, w = self.leaf(3, 3), self.leaf(1)
        base = self.leaf(3, 3).detach()
        for seed in (base.t(), base[0].expand(3, 3), base[0, 0].expand(3, 3)):
            self.assert_same_function(grow(x, w), plain_grow(x, w), x, w, seed=seed)

    def test_the_seed_is_not_overwritten(self) -> None:
        x, w = self.leaf(5), self.leaf(5)
        seed = torch.ones_like(x)
        grow(x, w).backward(seed)
        decay(x, w, 2).backward(seed)
        self.assertEqual(seed.tolist(), [1] * 5)

    def test_some_arguments_need_no_gradient(self) -> None:
        a, b = self.leaf(5), self.leaf(5)
        self.assert_same_function(decay(a.detach(), b, 2), a.detach() * b**2, b)
        self.assert_same_function(decay(a, b.detach(), 2), a * b.detach() ** 2, a)
        with torch.inference_mode():
            torch.testing.assert_close(decay(a, b, 2), a * b**2)

    def test_retain_graph(self) -> None:
        x, w = self.leaf(5), self.leaf(1)
        loss = grow(grow(x, w) + 2, w).sum()
        loss.backward(retain_graph=True)
        loss.backward()
        (once,) = torch.autograd.grad(plain_grow(plain_grow(x, w) + 2, w).sum(), w)
        torch.testing.assert_close(w.grad, 2 * once)

    def test_a_result_may_be_changed_in_place(self) -> None:
        x, w = self.leaf(5), self.leaf(1)
        self.assert_same_function(grow(x, w).mul_(3), 3 * plain_grow(x, w), x, w)

    def test_no_elements(self) -> None:
        x, w = self.leaf(0, 3), self.leaf(1)
        self.assert_same_function(grow(x, w), x * w, x, w)

    def test_calls_from_several_threads(self) -> None:
        def check(n: int) -> None:
            x, w = self.leaf(100 + n), self.leaf(1)
            self.assert_same_function(grow(x, w), plain_grow(x, w), x, w)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(check, range(16)))


@needs_gpu
class OnGpu(OnCpu):
    device = "cuda"

    def test_kernels_and_streams_that_take_turns_on_a_tape(self) -> None:
        x, w, index = self.leaf(20_000), self.leaf(), self.index(7, 0, 7)
        torch.cuda.synchronize()
        for stream in [torch.cuda.Stream(), torch.cuda.Stream()] * 2:
            with torch.cuda.stream(stream):
                self.assert_same_function(pick(x, index, 2, 1.0)[0], x[index] ** 2, x)
                self.assert_same_function(grow(x, w), plain_grow(x, w), x, w)

    def test_work_is_on_the_current_stream(self) -> None:
        x, rate = torch.zeros(4, device="cuda"), torch.full((4,), 2.0, device="cuda")
        decay(x, rate.requires_grad_(), 1)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for value in (3, 5):
                torch.cuda._sleep(50_000_000)
                x.fill_(value)
                y = decay(x, rate, 2)
                torch.cuda._sleep(50_000_000)
                (slope,) = torch.autograd.grad(y, rate, torch.ones_like(y))
                self.assertEqual((y[0].item(), slope[0].item()), (4 * value, 4 * value))
