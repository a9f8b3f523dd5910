"""Kinds whose importers can learn something of them without inlining them.

`$trait`, from 0 to 4, chooses what there is to learn, and the front end folds the other branches
away. `$ballast` makes a function too costly to inline, and hides nothing. A declaration may define
statics, so that each importer has its own. The uses show whatever a stale belief would change.
"""

from .model import Kind, Spelling

# The sink keeps the ballast alive where the result does not depend on it.
SINK = "u32 ${name}_sink;\n"
SUNK = "u32 r = x; $ballast ${name}_sink = r;"
CALLS = ("$name(x)", "$name(x + $k)", "$name($k)")


def once(text: str) -> str:
    """For a class that both the declaration and the definition need."""
    return f"#ifndef CLASS$id\n#define CLASS$id\n{text}\n#endif\n"


MADE = once("struct Made$id { u32 v; Made$id(u32); };")
HELD = once("struct Held$id { u32 v; ~Held$id(); };")
SHAPE = once("struct Shape$id { virtual u32 area(u32) = 0; virtual u32 sides() = 0; };")

TRAITS = (
    Kind(
        "effects",
        1,
        Spelling(
            "u32 ${name}_cell;\n"
            "u32 $name(u32 x) { u32 r = x + $n; $ballast\n"
            "  if ($trait == 1) r += ${name}_cell; if ($trait == 2) ${name}_cell = r;\n"
            "  if ($trait == 3) ${name}_cell += r; if ($trait == 4) show(r); return r; }",
            (
                "({ ${name}_cell = x; u32 v = $name(x); v + ${name}_cell * 3; })",
                "({ ${name}_cell = $k; u32 v = $name(x); ${name}_cell = 9; v + $name(x); })",
                "($name(x), ${name}_cell)",
            ),
            "u32 $name(u32); extern u32 ${name}_cell;",
        ),
    ),
    Kind(
        "pointer-argument",
        1,
        Spelling(
            "static u32 *${name}_kept;\n"
            "__attribute__((noinline)) void ${name}_poke(void) "
            "{ if (${name}_kept) *${name}_kept += 7; ${name}_kept = 0; }\n"
            "u32 $name(u32 *p, u32 x) { u32 r = x + $n; $ballast\n"
            "  if ($trait == 1) r += *p; if ($trait == 2) *p = r;\n"
            "  if ($trait == 3) *p += r; if ($trait == 4) ${name}_kept = p; return r; }",
            ("({ u32 v = $k; u32 w = $name(&v, x); v++; ${name}_poke(); w + v * 3; })",),
            "u32 $name(u32 *, u32); void ${name}_poke(void);",
        ),
    ),
    Kind(
        "pointer-result",
        1,
        Spelling(
            SINK + "u32 *$name(u32 *p, u32 x) { " + SUNK + "\n"
            "  if ($trait == 1) return 0; if ($trait == 2) return &${name}_sink;\n"
            "  if ($trait == 3) return (u32 *)__builtin_calloc($n, 4);\n"
            "  return $trait && x & $n ? 0 : p; }",
            (
                "({ u32 v = x; u32 *p = $name(&v, x); if (p) *p += $k;"
                " v * 4 + (p == &v) * 2 + (p ? *p : 1) + ${name}_sink; })",
            ),
            "u32 *$name(u32 *, u32); extern u32 ${name}_sink;",
        ),
        needs="!amdgpu",
    ),
    Kind(
        "result",
        1,
        Spelling(
            SINK + "u32 $name(u32 x, u32 y) { " + SUNK + "\n"
            "  if ($trait == 1) return x; if ($trait == 2) return y;\n"
            "  if ($trait == 3) return $n; return $trait ? r & $n : r + y * $n; }",
            (
                "({ u32 v = $name(x, x * $k + 9); v + ${name}_sink; })",
                "({ u32 v = $name(x, $k); v * 4 + (v < 8) * 2 + (v == x) + ${name}_sink; })",
            ),
            "u32 $name(u32, u32); extern u32 ${name}_sink;",
        ),
    ),
    Kind(
        "leaver",
        1,
        Spelling(
            "u32 $name(u32 x) { u32 r = x + $n; $ballast\n"
            "  if ($trait > 2 || ($trait == 2 && x & 1)) leave(r); return r; }",
            ("guarded(${name}_user, x)",),
            "u32 $name(u32); static u32 ${name}_user(u32 x) { return $name(x) * 3 + 1; }",
        ),
        needs="!amdgpu",
    ),
    Kind(
        "seldom-thrower",
        1,
        Spelling(
            "u32 $name(u32 x) { u32 r = x + $n; $ballast\n"
            "  if ($trait == 4 || ($trait > 1 && x & 1)) throw r; return r; }",
            ("({ u32 v; try { v = $name(x); } catch (u32 e) { v = e * 3 + $k; } v; })",),
            "u32 $name(u32);",
        ),
        needs="cc !amdgpu",
    ),
    # An importer may inline the outer function alone, both, or neither.
    Kind(
        "relay",
        1,
        Spelling(
            "u32 inner$id(u32 x) { u32 r = x * $n; $ballast return r; }\n"
            "u32 inner$other(u32); u32 $name(u32 x) { return inner$other(x) + $trait; }",
            CALLS,
            "u32 $name(u32);",
        ),
    ),
    Kind(
        "read-only",
        1,
        Spelling(
            "u32 ${name}_limit = $n; static const u32 ${name}_steps[2] = {$trait, 9};\n"
            "const u32 *${name}_table = ${name}_steps;\n"
            "u32 $name(u32 x) { u32 r = x + ${name}_limit; $ballast\n"
            "  if ($trait == 4) ${name}_limit++; return r + ${name}_table[x & 1]; }",
            ("({ u32 v = $name(x); v + ${name}_limit * 3 + ${name}_table[0]; })", "$name(x)"),
            "u32 $name(u32); extern u32 ${name}_limit; extern const u32 *${name}_table;",
        ),
    ),
    # GlobalOpt runs these at link time, without a remark. Whether it did so would show before main.
    Kind(
        "evaluated",
        1,
        Spelling(
            "u32 leaf$id(u32 x) { return x + $trait; }\n"
            "u32 leaf$other(u32); u32 $name(u32 x) { return leaf$other(x) * $n; }",
            ("is_in_main ? ${name}_value : 0",),
            "u32 $name(u32); static u32 ${name}_value;\n"
            "__attribute__((constructor)) static void ${name}_start(void) "
            "{ ${name}_value = $name(3); }",
        ),
        needs="!amdgpu",
    ),
    Kind(
        "static-object",
        1,
        Spelling(
            MADE + "Made$id::Made$id(u32 x) : v(x * $n) { if ($trait == 4) show(v); }\n"
            "u32 $name(u32 x) { return x * $n + $trait; }",
            ("is_in_main ? ${name}_object.v + ${name}_value * 3 : 0",),
            MADE + "u32 $name(u32); static u32 ${name}_value = $name(3);"
            " static Made$id ${name}_object(7);",
        ),
        needs="cc !amdgpu",
    ),
    # GlobalOpt drops the registration of a destructor that is empty.
    Kind(
        "empty-destructor",
        1,
        Spelling(
            HELD + "Held$id::~Held$id() { if ($trait > 2) { u32 r = v + $n; $ballast show(r); } }",
            ("${name}_held.v", "({ Held$id local{x}; ${name}_held.v; })"),
            HELD + "static Held$id ${name}_held{$id};",
        ),
        needs="cc !amdgpu",
    ),
    # Either function that takes a function can be specialised for it.
    Kind(
        "higher-order",
        1,
        Spelling(
            "u32 ${name}_step(u32 x) { return x * $n + 1; }\n"
            "u32 $name(u32 (*f)(u32), u32 r) "
            "{ for (u32 i = r & 3; i; i--) r = f(r) + $trait; $ballast return r; }",
            ("$name(${name}_step, x) + ${name}_apply(${name}_step, x) + ${name}_apply(blend, x)",),
            "u32 ${name}_step(u32), $name(u32 (*)(u32), u32);\n"
            "__attribute__((noinline)) static u32 ${name}_apply(u32 (*f)(u32), u32 x) "
            "{ for (u32 i = x & 3; i; i--) x = f(x); return x; }",
        ),
        needs="!amdgpu",
    ),
    # Devirtualisation finds one target, or folds the constants that the targets return.
    Kind(
        "overrides",
        1,
        Spelling(
            SHAPE + "struct Square$id : Shape$id { u32 sides() override { return $n; }\n"
            "  u32 area(u32 r) override { $ballast return r * $n; } };\n"
            "struct Round$id : Shape$id { u32 sides() override { return $trait; }\n"
            "  u32 area(u32 r) override { return r + $n; } };\n"
            "Shape$id *$name(u32 x) { static Square$id square;\n"
            "  if ($trait > 2 && x & 1) { static Round$id round; return &round; }"
            " return &square; }",
            (
                "({ Shape$id *volatile p = $name(x); p->area(x) + p->sides(); })",
                "$name(x)->area(x)",
            ),
            SHAPE + "Shape$id *$name(u32);",
        ),
        needs="cc !amdgpu",
    ),
)
