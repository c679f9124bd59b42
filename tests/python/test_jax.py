"""JAX: its transforms, its own check of gradients, and errors."""

import os
import unittest

import devtape
import jax
import jax.numpy as jnp
import numpy as np
from jax.test_util import check_grads
from signed import decay, grow, lengths, mirror, needs_gpu_if, pick, resident_bytes

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax.config.update("jax_num_cpu_devices", 2)


class OnCpu(unittest.TestCase):
    platform = "cpu"

    def setUp(self) -> None:
        for setting in (jax.enable_x64(True), jax.default_device(jax.devices(self.platform)[0])):
            setting.__enter__()
            self.addCleanup(setting.__exit__, None, None, None)
        self.random = np.random.default_rng(0)

    def reals(self, *shape: int, dtype=np.float64):
        return jnp.asarray(self.random.uniform(1.5, 2.5, shape), dtype)

    def assert_close(self, got, want, tolerance: float = 1e-12) -> None:
        for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
            self.assertEqual(ours.dtype, theirs.dtype)
            self.assertEqual({device.platform for device in ours.devices()}, {self.platform})
            np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=tolerance)

    def test_check_grads(self) -> None:
        index = np.array([2, 0, 2])
        check_grads(grow, (self.reals(4), self.reals()), 1, eps=1e-6)
        check_grads(lambda table: pick(table, index, 3, 0.5), (self.reals(3),), 1)
        check_grads(lambda s, r: decay(s, r, 3), (self.reals(2), self.reals(2)), 2)
        check_grads(jax.jit(mirror), (self.reals(2, 5),), 1)

    def test_hessians(self) -> None:
        table, index = self.reals(3), np.array([2, 0, 2])
        want = jnp.diag(3 * table * np.array([1, 0, 2]))
        for outer in (jax.jacrev, jax.jacfwd):
            hessian = jax.jit(outer(jax.grad(lambda table: pick(table, index, 3, 0.5)[1])))
            self.assert_close(hessian(table), want)

    def test_jit_grad_vmap_and_scan_together(self) -> None:
        def loss(decay, states, rates):
            def step(state, each):
                return decay(state, *each) / 9, state.sum()

            def run(state):
                last, sums = jax.lax.scan(step, state, (rates, jnp.arange(1, 4, dtype=np.int32)))
                return last.sum() + sums.sum()

            return jax.vmap(run, 1)(states).sum()

        args = self.reals(5, 2), self.reals(3, 5)
        slopes = jax.jit(jax.value_and_grad(loss, (1, 2)), static_argnums=0)
        self.assert_close(slopes(decay, *args), slopes(lambda s, r, n: s * r**n, *args))

    def test_devices_that_share_a_parameter(self) -> None:
        mesh = jax.sharding.Mesh(jax.devices(self.platform)[:2], "i")
        states, rate = self.reals(mesh.size * 3), self.reals(3)

        def derivatives(decay):
            each = jax.shard_map(
                lambda state, rate: decay(state, rate, 3),
                mesh=mesh,
                in_specs=(jax.P("i"), jax.P()),
                out_specs=jax.P("i"),
            )
            slopes = jax.value_and_grad(lambda *args: each(*args).sum(), (0, 1))
            return jax.jvp(slopes, (states, rate), (states, rate))

        got = jax.jit(derivatives, static_argnums=0)(decay)
        self.assert_close(got, jax.jit(derivatives, static_argnums=0)(lambda s, r, n: s * r**n))

    def test_an_array_that_is_spread_over_devices(self) -> None:
        devices = jax.devices(self.platform)[:2]
        with jax.set_mesh(jax.make_mesh((len(devices),), ("i",), devices=devices)):
            x = jax.device_put(self.reals(4), jax.P("i"))
            self.assert_close(jax.jit(jax.grad(lambda x: decay(x, x, 2).sum()))(x), 3 * x**2)

    def test_scalars_that_are_traced(self) -> None:
        table, index = self.reals(3), np.array([2, 0])
        for power, factor in ((np.int64(2), 0.1), (np.uint8(3), np.float32(-0.5)), (2, 3)):
            got = jax.jit(lambda *scalars: pick(table, index, *scalars)[0])(power, factor)
            self.assert_close(got, factor * table[index] ** int(power))
        by_factor = jax.vmap(lambda factor: pick(table, index, 1, factor)[1])(table)
        self.assert_close(by_factor, table * table[index].sum())
        with self.assertRaisesRegex(TypeError, "'factor' has no gradient"):
            jax.grad(lambda factor: pick(table, index, 1, factor)[1])(1.0)

    def test_without_64_bits(self) -> None:
        with jax.enable_x64(False):
            points, order = self.reals(4, 3, dtype=np.float32), jnp.array([2, -1])

            def both(function):
                return jax.grad(lambda p: function(p).sum())(points), function(points)

            want = both(lambda p: jnp.linalg.norm(p[order], axis=1))
            self.assert_close(both(lambda p: lengths(order, p)[0]), want, 1e-6)
            self.assert_close(lengths(order, points)[1], points[order].argmax(1))
            half = points[0].astype(jnp.bfloat16)
            self.assert_close(decay(half, half, 1), half * half, 0.01)

    def test_ten_thousand_steps_leak_nothing(self) -> None:
        @jax.jit
        def descend(x, steps):
            slopes = jax.grad(lambda x: decay(x, x, 1).sum())
            return jax.lax.fori_loop(0, steps, lambda _, x: x - 1e-4 * slopes(x), x)

        x = self.reals(1)
        descend(x, 200).block_until_ready()
        before = resident_bytes(), devtape.tape_bytes()
        last = descend(x, 10_000).block_until_ready()
        self.assertLess(resident_bytes() - before[0], 10_000 * 64)
        self.assertLessEqual(devtape.tape_bytes().reserved, before[1].reserved)
        self.assert_close(last, x * (1 - 2e-4) ** 10_000, 1e-10)

    def test_errors_arrive_as_exceptions(self) -> None:
        table = self.reals(3)
        with self.assertRaisesRegex(Exception, "thread 1: index 5 is out of range for 'table'"):
            jax.block_until_ready(jax.jit(pick)(table, np.array([0, 5]), 1, 1.0))
        with self.assertRaisesRegex(Exception, "'steps' does not fit"):
            jax.jit(decay)(table, table, np.int32(-1)).block_until_ready()
        self.assert_close(jax.jit(decay)(table, table, 1), table**2)
        with self.assertRaisesRegex(ValueError, r"'rate' has the shape \(2,\)"):
            jax.jit(decay)(table, table[:2], 1)


@needs_gpu_if(jax.default_backend() != "gpu")
class OnGpu(OnCpu):
    platform = "gpu"

    def test_work_is_on_the_stream_of_xla(self) -> None:
        def slowly(x):
            x = jax.lax.fori_loop(0, 100, lambda _, x: x + 1, x)
            return decay(x, x, 1)[-1] + 1

        self.assertEqual(jax.jit(slowly)(jnp.zeros(1 << 24)), 100**2 + 1)
