"""Reading a file for its fields, for lasting state and for raw reads. Nothing is compiled."""

import unittest

from devtape._survey import survey


def found(before: str, body: str = "", struct: str = "typedef struct { int n; } args;"):
    return survey(f"{struct}\n{before}\ndti_py_surveyed(k, args) {{ {body} }}")["k"]


class Survey(unittest.TestCase):
    def test_the_ways_to_write_a_struct(self) -> None:
        for struct in (
            "typedef struct { dt_array x, y; const int *z; } args;",
            "struct args { ns::T<int, U<2>> x, y; const int *z; };",
            "typedef struct args args; struct args { dt_array x; T y; int const *const z; };",
            "struct s { A x __attribute__((a(1))), y, *z; }; typedef struct s t; typedef t args;",
            "typedef struct { int x; enum { A, B = 2 } y; const long *z; } args, *pointer;",
            "struct args { int x = f(1, 2), y{3}; int get() { return x; } void set(); P *z; };",
        ):
            with self.subTest(struct):
                fields = found("", struct=struct).fields
                self.assertEqual([f.name for f in fields], ["x", "y", "z"])
                self.assertEqual([f.is_pointer for f in fields], [False, False, True])

    def test_fields_that_can_not_be_filled(self) -> None:
        for field in ("int y[2];", "int y : 3;", "void (*y)(int);", "union { int y; float z; };"):
            with self.subTest(field):
                self.assertTrue(found("", struct=f"typedef struct {{ int x; {field} }} args;").flaw)

    def test_state_that_outlasts_a_launch(self) -> None:
        for before, body, words in (
            ("", "static int s = 1; s *= 3;", "'s'"),
            ("unsigned s;", "use(++s);", "'s'"),
            ("struct { int a[2]; } s;", "s.a[f(1)] ^= 5;", "'s'"),
            ("static long s[4]; static long next(long *p) { return ++*p; }", "next(s);", "'s'"),
            ("static unsigned s;", "x = rand_r(&s);", "'s'"),
            ("int g(void) { return rand(); } int f(void) { return g(); }", "f();", "calls rand"),
            ("", "static std::mt19937 s(1); return uniform(s);", "'s'"),
            ("", "seed = clock64();", "calls clock64"),
        ):
            with self.subTest(before + body):
                self.assertIn(words, found(before, body).effect)

    def test_what_only_looks_like_state(self) -> None:
        for before, body in (
            ("static float s[] = {1, 2};", "x = s[i] * sizeof(s); y = m & s[0];"),
            ("static float s[2]; float f(int n, const float *p) { return p[n]; }", "f(1, s);"),
            ("static int s; void unused(void) { s++; rand(); }", "use(s);"),
            ("static int s;", "int s = 0; s++; a->s = 1;"),
            ("static int s; int f(int s) { return s++; }", "f(1);"),
            ("", "static const int s[] = {1}; use(s); float time = a->time;"),
            ("", "static __attribute__((shared)) float s[4]; s[0] = 1;"),
            ("float random(long seed) { return seed; }", "random(3);"),
        ):
            with self.subTest(before + body):
                self.assertEqual(found(before, body).effect, "")


class RawReads(unittest.TestCase):
    def lost(self, before: str, body: str) -> list[str]:
        return found(before, body, "typedef struct { dt_array x, w, y; } args;").read_raw

    def test_a_raw_number_that_gets_into_a_result(self) -> None:
        for before, body in (
            ("", "dt_store(t, a->y, i, dt_scale(t, dt_load(t, a->x, i), a->w.value[0]));"),
            ("", "v = dt_const(n < 3 ? 1 : -expf(2 * (*a->w.value + 1)));"),
            ("", "v = dt_vec3_const(0, 0, (a->w).array.value[i]); dt_mul(t, q.w, q.w);"),
            ("", "dt_real c = 2, k = a->w.value[0]; if (k > 0) v = dt_shift(t, v, k * c);"),
            ("", "float s = 0; for (i = 0; i < a->w.len; i++) s += a->w.value[i]; dt_const(s);"),
            ("", "const dt_real *p = a->w.value + 3; v = dt_weighted_sum(t, 3, x, p);"),
            ("", "dt_array b = a->w; dt_store(t, b, i, dt_const(b.value[i]));"),
            ("", "a->y.value[i] = 2 * a->w.value[i];"),
            ("dt_var f(dt_thread *t, double r) { return dt_rdiv(t, r, v); }", "f(t, *a->w.value);"),
            ("float f(dt_array b) { return b.value[0]; }", "v = dt_const(f(a->w));"),
            ("void other(args *a) { dt_load(t, a->w, 0); }", "v = dt_const(a->w.value[0]);"),
        ):
            with self.subTest(before + body):
                self.assertEqual(self.lost(before, body), ["w"])

    def test_raw_reads_that_lose_no_gradient(self) -> None:
        raw = "v = dt_const(a->w.value[0]);"
        for before, body in (
            ("", "v = dt_const(dt_peek(t, a->w, 0) + a->w.len);"),
            ("", "if (a->w.value[0]) v = dt_scale(t, v, a->w.value[i] ? 1 : 2);"),
            ("", "dt_real c = a->w.value[0]; v = dt_scale(t, v, 2 * (r < c * c));"),
            ("", "v = dt_scale(t, dt_load(t, a->x, a->w.value[i]), table[(int)a->w.value[i]]);"),
            ("", "v = dt_const(floorf(a->w.value[i]) + (size_t)a->w.value[i]);"),
            ("", "int n; n = a->w.value[0]; v = dt_const(n);"),
            ("", "float r = a->w.value[0]; if (r > 0) return; r = 2; v = dt_const(r);"),
            ("", "dt_root(t, f, 0, 1, a->w.value, 1, &p, &v);"),
            ("", "v = dt_shift(t, dt_load(t, a->w, i), -a->w.value[largest]);"),
            ("", f"{raw} args b = *a; dt_matvec(t, b.w, 0, 2, 2, x, y);"),
            ("", f"{raw} dt_array all[] = {{a->x, a->w}};"),
            ("", f"{raw} load_somewhere(t, &a->w);"),
            ("", f"{raw} dt_array b = flip ? a->w : a->x; dt_load(t, b, 0);"),
            ("void f(const dt_array b) { dt_load(t, b, 0); }", f"{raw} f(a->w);"),
            ("void f(args *a) { dt_load(t, a->w, 0); } fn fs[] = {f};", f"{raw} fs[0](a);"),
            ("struct B : args { void f(dt_thread *t) { dt_load(t, w, 0); } };", raw),
            ("int f(float r) { return r * 2; }", "v = dt_const(f(a->w.value[0]));"),
            ("float f(float r) { return r > 0; }", "v = dt_const(f(a->w.value[0]));"),
            ("void other(args *a) { dt_const(a->w.value[0]); }", ""),
        ):
            with self.subTest(before + body):
                self.assertEqual(self.lost(before, body), [])
