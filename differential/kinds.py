"""What a module can define. All arithmetic is unsigned, so none of it is undefined."""

from .model import Kind, Spelling
from .traits import TRAITS

FUNCTION_ATTRIBUTES = (
    *["noinline"] * 5,
    *["cold", "hot", "always_inline", "minsize", "used", "nothrow", "nodebug", "aligned(64)"],
    'section("code")',
)
DATA_ATTRIBUTES = ("aligned(64)", "aligned(16)", "used", "retain", "nodebug")
# The conditions of those attributes that not every target takes.
ATTRIBUTE_NEEDS = {
    'section("code")': "!mach-o",
    'section("cells")': "!mach-o",
    'model("large")': "elf",
    'tls_model("initial-exec")': "elf",
}
RUST_FUNCTION = 'extern "C" { fn $name(x: u32) -> u32; }'
CALLS = ("$name(x)", "$name(x + $k)", "$name($k)", "x == 77 ? $name(x) : $k")
ADDRESS_SUMS = (
    "({ for (uptr i = 0; i < x; i++) escape((void *)(at$id() + i * 8 + at$other())); $k; })",
    "({ uptr s = x; for (u32 i = 0; i < x; i++) s += at$id() + at$other();"
    " escape((void *)s); 1; })",
)
METHOD_CLASS = (
    "#ifndef GAUGE$id\n#define GAUGE$id\n"
    "class Gauge$id { public: Gauge$id(); u32 read(u32); private: u32 v; };\n#endif"
)

FUNCTION = Kind(
    "function",
    0,
    Spelling(
        "$linkage $attribute u32 $name(u32 x) {$body}",
        (
            *CALLS,
            "($name(x), $k)",
            "($name(x), $name(x))",
            "({ u32 (*volatile p)(u32) = $name; p(x); })",
        ),
        "u32 $name(u32);",
        FUNCTION_ATTRIBUTES,
    ),
    Spelling(
        '$attribute $linkage unsafe extern "C" fn $name(x: u32) -> u32 {$body}',
        ("$name(x)", "$name(x ^ $k)", "if x == 77 { $name(x) } else { $k }"),
        RUST_FUNCTION,
        ("inline(never)", "inline(never)", "cold", 'link_section = "code"'),
    ),
)
VARIABLE = Kind(
    "variable",
    0,
    Spelling(
        "$linkage $attribute $type $name = $n;",
        ("$name", "$name", "$name += x", "$name++", "$name = x", "(escape(&$name), $k)"),
        "extern $type $name;",
        (*DATA_ATTRIBUTES, 'section("cells")'),
    ),
    Spelling(
        "$attribute $linkage static mut $name: $type = $n;",
        ("$name as u32", "{ $name ^= x as $type; $name as u32 }"),
        'extern "C" { static mut $name: $type; }',
        ("used", 'link_section = "cells"'),
    ),
)

DATA = (
    Kind(
        "zeroed",
        2,
        Spelling(
            "$linkage $attribute $type $name[$n + 3];",
            ("$name[x & 3]", "$name[x & 3] += $k", "(escape($name), $k)"),
            "extern $type $name[];",
            DATA_ATTRIBUTES,
        ),
    ),
    Kind(
        "constant",
        3,
        Spelling(
            "$linkage $attribute const $type $name[4] = {1, $n, 3, 4};",
            ("$name[x & 3]", "$name[1]", "(escape($name), $k)"),
            "extern const $type $name[4];",
            DATA_ATTRIBUTES,
        ),
        Spelling(
            "$linkage static $name: [$type; 4] = [1, $n, 3, 4];",
            ("$name[x as usize & 3] as u32",),
            'extern "C" { static $name: [$type; 4]; }',
        ),
    ),
    Kind(
        "strings",
        2,
        Spelling(
            '$linkage const char *const $name[2] = {"first", "text $n"};',
            ("text($name[x & 1], x)", "$name[1][5]"),
            "extern const char *const $name[2];",
        ),
    ),
    Kind(
        "pointer",
        1.5,
        Spelling(
            "static u32 ${name}_cell = $n; $linkage u32 *$name = &${name}_cell;",
            ("*$name", "*$name += x"),
            "extern u32 *$name;",
        ),
    ),
    Kind(
        "record",
        2,
        Spelling(
            "static struct ${name}_t { u32 a; $type b[$n]; enum { ${name}_e = $n } e; } $name;",
            ("$name.a + $name.b[0]", "$name.b[0] += x", "(escape(&$name), $name.e)"),
        ),
    ),
    Kind(
        "opaque",
        3,
        Spelling(
            "struct opaque$id { $type a[$n]; enum { ${name}_e = $n } e; };\n"
            "__attribute__((noinline)) u32 $name(struct opaque$id *p) { return p ? p->e : $n; }",
            ("({ struct opaque$id *p = 0; escape(&p); $name(p); })", "$name(0)"),
            "struct opaque$id; u32 $name(struct opaque$id *);",
        ),
    ),
    # Where the attribute changes, its users' bodies do not.
    Kind(
        "undefined",
        2,
        Spelling(
            "$attribute extern u32 $name; u32 read$id(u32 x) { return $name + x; }",
            ("read$id(x)",),
            "u32 read$id(u32);",
            ("weak", "weak", 'model("large")'),
        ),
        needs="!amdgpu",
        symbol="outer1",
    ),
    # Whether `set` is live decides if the variable is read-only, and so copied into importers.
    Kind(
        "seldom-written",
        1,
        Spelling(
            "static u32 $name = 7; u32 peek$id(u32 x) { return $name * x; }\n"
            "__attribute__((noinline)) void set$id(u32 x) { $name = x; }\n"
            "__attribute__((noinline)) u32 poke$id(u32 x) { if ($n & 1) set$id(x); return x; }",
            ("poke$id(x) + peek$id(x)",),
            "u32 peek$id(u32), poke$id(u32);",
        ),
    ),
    # Only where it is defined is it known to be in the same binary as its users.
    Kind(
        "seldom-defined",
        1,
        Spelling(
            "extern u32 spare$other; u32 fetch$id(u32 x) { return spare$other++ + x; }\n"
            "#if $n & 1\n__attribute__((weak)) u32 spare$id;\n#endif\n",
            ("fetch$id(x)",),
            "u32 fetch$id(u32);",
        ),
        needs="!amdgpu !runs",
    ),
    Kind(
        "thread-local",
        2,
        Spelling(
            "$linkage $attribute __thread $type $name = $n;",
            ("$name", "$name += x"),
            "extern __thread $type $name;",
            ('tls_model("initial-exec")', "aligned(32)"),
        ),
        needs="!amdgpu",
    ),
    Kind(
        "section",
        2,
        Spelling(
            '$linkage __attribute__((used, section("table"))) u32 $name = $n;',
            (
                "({ u32 s = $name; for (u32 *p = __start_table; p != __stop_table; p++)"
                " s = s * 7 + *p; s; })",
                "$name",
                "$name++",
            ),
            "extern u32 $name;",
        ),
        needs="elf !amdgpu",
    ),
    Kind(
        "common",
        1,
        Spelling(
            "__attribute__((common)) u32 $name[$n];",
            ("$name[0]", "$name[0] += x"),
            "extern u32 $name[];",
        ),
        needs="c !amdgpu !wasm",
        symbol="tally",
    ),
    Kind(
        "weak-variable",
        0.7,
        Spelling(
            "__attribute__((weak)) u32 $name = $n;", ("$name", "$name++"), "extern u32 $name;"
        ),
        symbol="setting",
    ),
    Kind(
        "one-address",
        1,
        Spelling(
            'static const char *const $name = "one address $id."; '
            "static const char *volatile ${name}_seen;\n"
            "__attribute__((noinline)) static void ${name}_set(void) "
            '{ ${name}_seen = $name; note("set"); }',
            ('(${name}_set(), note("get"), ${name}_seen == $name)',),
        ),
    ),
    # Scalar evolution sorts the addresses in a sum by their names, which promotion changes.
    Kind(
        "address",
        1,
        Spelling(
            "static char $name[8]; uptr at$id(void) { return (uptr)$name; }",
            ADDRESS_SUMS,
            "uptr at$id(void);",
        ),
        symbol="spot",
    ),
    Kind(
        "literal-address",
        1,
        Spelling(
            'uptr at$id(void) { return (uptr)"place $id"; }', ADDRESS_SUMS, "uptr at$id(void);"
        ),
    ),
    Kind(
        "lds",
        12,
        Spelling(
            "static __attribute__((address_space(3), loader_uninitialized)) u32 $name[64];\n"
            "u32 swap$id(u32 x) "
            "{ $name[x & 63] = x; __builtin_amdgcn_s_barrier(); return $name[~x & 63]; }",
            ("swap$id(x) + 2 * swap$other(x + $k)", "swap$id(x)"),
            "u32 swap$id(u32);",
        ),
        needs="amdgpu",
        symbol="lanes",
    ),
    # Its address is only passed on, so nothing but the layout depends on its name.
    Kind(
        "lent-lds",
        12,
        Spelling(
            "static __attribute__((address_space(3), loader_uninitialized)) u32 $name[64];\n"
            "void borrow(__attribute__((address_space(3))) u32 *);\n"
            "void lend$id(void) { borrow($name); }",
            ("(lend$id(), lend$other(), $k)",),
            "void lend$id(void);",
        ),
        needs="amdgpu",
        symbol="lent",
    ),
)

CODE = (
    Kind(
        "alias",
        2,
        Spelling(
            "$attribute u32 ${name}_target(u32 x) {$body}\n"
            '$linkage u32 $name(u32) __attribute__((alias("${name}_target")));',
            CALLS,
            "u32 $name(u32);",
            ("noinline", "cold"),
        ),
        needs="!amdgpu !mach-o",
    ),
    Kind(
        "ifunc",
        0.5,
        Spelling(
            "static u32 ${name}_chosen(u32 x) {$body}\n"
            "static void *${name}_resolver(void) { return (void *)${name}_chosen; }\n"
            'u32 $name(u32) __attribute__((ifunc("${name}_resolver")));',
            CALLS,
            "u32 $name(u32);",
        ),
        needs="c x86-64|aarch64 !hooks",
    ),
    Kind(
        "weak-function",
        1,
        Spelling(
            "__attribute__((weak)) u32 $name(u32 x) { return x + $n; }", CALLS, "u32 $name(u32);"
        ),
        symbol="overridable",
    ),
    Kind(
        "callbacks",
        1.5,
        Spelling(
            "static u32 ${name}_0(u32 x) {$body}\n"
            "static u32 ${name}_1(u32 x) { return x * $n; }\n"
            "$linkage u32 (*const $name[2])(u32) = {${name}_0, ${name}_1};",
            ("$name[x & 1](x)", "$name[0](x)"),
            "extern u32 (*const $name[2])(u32);",
        ),
    ),
    # Only the passes after the inliner find that nothing calls these, or needs `getppid`.
    Kind(
        "dies-late",
        4,
        Spelling(
            'u32 ${name}_outside(void) __asm__("getppid");\n'
            "static u32 ${name}_calls;\n"
            "__attribute__((noinline)) static u32 ${name}_inner(u32 x) {$body}\n"
            "__attribute__((noinline)) u32 ${name}_dead(u32 x) "
            "{ return ${name}_inner(x + ${name}_calls++) + ${name}_outside(); }\n"
            "void ${name}_clear(u32 *is_on) { *is_on = 0; }",
            ("({ u32 is_on; ${name}_clear(&is_on); is_on ? ${name}_dead(x) : x + $n; })",),
            "u32 ${name}_dead(u32); void ${name}_clear(u32 *);",
        ),
        needs="partitions !amdgpu",
    ),
    # A loop may keep the variable in a register only if no pointer can reach it.
    Kind(
        "counter",
        4,
        Spelling(
            "u32 $name[2];\n"
            "__attribute__((noinline)) u32 ${name}_sum(u32 *p, u32 n) "
            "{ u32 s = 0; while (n--) { s += $name[1]++; *p += $n; } return s; }",
            (
                "({ u32 own = x; ${name}_sum(&own, x & 7) + own; })",
                "($name[x & 1] += x)",
                "${name}_sum(&$name[x & 1], x & 7)",
            ),
            "extern u32 $name[2]; u32 ${name}_sum(u32 *, u32);",
        ),
        needs="partitions !amdgpu",
    ),
    # A partition that copied the function would give it a second address.
    Kind(
        "function-address",
        1,
        Spelling(
            "static u32 $name(u32 x) { static u32 calls; return x + $n * calls++; }\n"
            "__attribute__((noinline)) static uptr ${name}_address(void) { return (uptr)$name; }",
            ("({ volatile uptr p = ${name}_address(); $name(x) * 2 + (p == (uptr)$name); })",),
        ),
    ),
    Kind(
        "constructor",
        1.5,
        Spelling(
            "static u32 ${name}_value(u32 x) {$body}\n"
            "__attribute__((constructor)) $attribute static void $name(void) "
            "{ show(${name}_value($n)); }",
            attributes=("destructor", "cold"),
        ),
        needs="!amdgpu",
    ),
    Kind(
        "early-constructor",
        0.5,
        Spelling("__attribute__((constructor(20$n))) static void $name(void) { show($id); }"),
        needs="!amdgpu",
    ),
    Kind(
        "variadic",
        1,
        Spelling(
            "$linkage u32 $name(const char *s, ...) { __builtin_va_list v;"
            " __builtin_va_start(v, s);"
            " u32 r = __builtin_va_arg(v, u32); __builtin_va_end(v); return r + s[0] + $n; }",
            ('$name("format $k", x)', '($name("message $k", x), $k)'),
            "u32 $name(const char *, ...);",
        ),
        needs="!amdgpu",
    ),
    Kind(
        "labels",
        0.5,
        Spelling(
            "$linkage u32 $name(u32 x) { static void *const to[] = {&&a, &&b};"
            ' goto *to[x & 1]; a: return $n; b: return text("b", x); }',
            CALLS,
            "u32 $name(u32);",
        ),
        needs="!amdgpu",
    ),
    Kind(
        "hook",
        12,
        Spelling(
            "static volatile u32 calls;\n"
            "__attribute__((no_instrument_function, used)) static void $name(void *a, void *b) "
            "{ calls += $n; }",
            ("calls",),
        ),
        needs="c hooks",
        symbol="__cyg_profile_func_enter",
    ),
    Kind(
        "library-name",
        1,
        Spelling(
            "__attribute__((noinline, used)) static double $name(double a, double b) "
            "{ return a + b + $n; }",
            ("(u32)$name(x & 255, 2)",),
        ),
        needs="c !amdgpu",
        symbol="fmod",
    ),
)

ASSEMBLY = (
    Kind(
        "assembly-data",
        1,
        Spelling(
            r'__asm__(".pushsection .data\n.globl $name\n.p2align 2\n$name: .long $n\n'
            r'.size $name, 4\n.type $name, @object\n.popsection");',
            ("$name", "$name++"),
            "extern u32 $name;",
        ),
        needs="elf !amdgpu !arm",
    ),
    Kind(
        "assembly-macro",
        1,
        Spelling(
            r'__asm__("/* adds */ .macro bump$id r\n addl $$$n, \\r\n .endm");'
            "\n"
            "__attribute__((noinline)) u32 $name(u32 x) "
            '{ __asm__("bump$id %0" : "+r"(x) : : "cc"); return x; }',
            CALLS,
            "u32 $name(u32);",
        ),
        needs="x86-64 !cfi",
    ),
    Kind(
        "assembly-call",
        0.7,
        Spelling(
            '__attribute__((used, visibility("hidden"))) u32 ${name}_inner(u32 x) {$body}\n'
            r'__asm__(".pushsection .text\n.globl $name\n.type $name, @function\n'
            r'$name: jmp ${name}_inner\n.popsection");',
            CALLS,
            "u32 $name(u32);",
        ),
        needs="x86-64 !cfi",
    ),
    Kind(
        "symver",
        10,
        Spelling(
            '__attribute__((noinline)) u32 $name(u32 x) { return text("v", x); }\n'
            '__asm__(".symver $name, ${name}_old@V$n");',
            CALLS,
            "u32 $name(u32);",
        ),
        needs="versions",
    ),
)

CXX = (
    Kind(
        "anonymous-class",
        3,
        Spelling(
            "namespace { struct $name { $type v; $attribute u32 get(u32 x) {$body} }; }",
            ("$name{1}.get(x)", "({ $name o{2}; escape(&o); o.v; })"),
            attributes=("noinline",),
        ),
        needs="cc",
    ),
    Kind(
        "derived-class",
        3,
        Spelling(
            "struct ${name}_$id : Base { $type v = $n; u32 act(u32 x) override {$body} };\n"
            "$linkage $attribute Base *$name() { static ${name}_$id one; return &one; }",
            ("$name()->act(x)", "$name()->size()"),
            "Base *$name();",
            ("noinline",),
        ),
        needs="cc",
    ),
    # A caller's module declares the method otherwise than its own, and the first declaration wins.
    Kind(
        "method",
        2,
        Spelling(
            METHOD_CLASS + '\nu32 Gauge$id::read(u32 x) { return text("gauge", x) + $n; }\n'
            "u32 $name(u32 x) { return ((Gauge$id *)&x)->read(x); }",
            ("$name(x)", "$name(x + $k)", "((Gauge$id *)&x)->read(x)"),
            METHOD_CLASS + "\nu32 $name(u32);",
        ),
        needs="cc",
    ),
    Kind(
        "specialisation",
        4,
        Spelling(
            "template <> $attribute u32 Tool::get<Tag<$id>>(u32 x) {$body}",
            ("Tool().get<Tag<$id>>(x)",),
            "template <> u32 Tool::get<Tag<$id>>(u32);",
            ("cold",),
        ),
        needs="cc",
    ),
    Kind(
        "dynamic-initialiser",
        1.5,
        Spelling('$linkage u32 $name = text("initial", $n);', ("$name",), "extern u32 $name;"),
        needs="cc !amdgpu",
    ),
    Kind(
        "dynamic-thread-local",
        0.7,
        Spelling(
            '$linkage thread_local u32 $name = text("thread", $n);',
            ("$name", "$name++"),
            "extern thread_local u32 $name;",
        ),
        needs="cc !amdgpu !coff",
    ),
    Kind(
        "coroutine",
        20,
        Spelling(
            "static Task ${name}_steps(u32 x) { show(x + $n); co_return; }\n"
            "$linkage u32 $name(u32 x) { void *frame = ${name}_steps(x).frame;\n"
            "  __builtin_coro_resume(frame); __builtin_coro_destroy(frame); return x; }",
            CALLS,
            "u32 $name(u32);",
        ),
        needs="cc coroutines",
    ),
    Kind(
        "thrower",
        2,
        Spelling(
            "$linkage $attribute u32 $name(u32 x) { if (x & 1) throw ($type)$n; return x; }",
            (
                "({ u32 v; try { v = $name(x); } catch (u32 e) { v = e; }"
                " catch (...) { v = $k; } v; })",
            ),
            "u32 $name(u32);",
            ("noinline",),
        ),
        needs="cc !amdgpu",
    ),
)

IN_MODULES = (*DATA, *CODE, *ASSEMBLY, *CXX, *TRAITS)

# Every header has one, so that lines of two files meet in a function.
INLINE = Kind(
    "inline-lines",
    0,
    Spelling(
        "static inline $attribute u32 $name(u32 x) { u32 v = blend(x);\n"
        "  if (v & $n)\n  v += blend(v);\n  return v * $n; }",
        CALLS,
        attributes=("always_inline",),
    ),
)
IN_HEADER = (
    Kind(
        "inline",
        3,
        Spelling(
            "static inline $attribute u32 $name(u32 x) { return x * $n + text(__func__, x); }",
            CALLS,
            attributes=("noinline",),
        ),
    ),
    Kind(
        "struct",
        4,
        Spelling(
            "struct $name { u32 first; $type second[$n]; };",
            (
                "({ struct $name s = {x, {$k}}; escape(&s); s.first + s.second[0]; })",
                "({ struct $name *p = 0; escape(&p); $k; })",
                "({ struct $name *p = 0; escape(&p); $k; })",
                "sizeof(struct $name)",
            ),
        ),
    ),
    Kind(
        "enum",
        1,
        Spelling(
            "enum $name { ${name}_a = $n, ${name}_b };",
            ("({ enum $name e = ${name}_b; escape(&e); e; })", "${name}_a"),
        ),
    ),
    Kind(
        "template",
        3,
        Spelling(
            "template <int N> $attribute u32 $name(u32 x) { return x * N + $n; }",
            ("$name<$k>(x)", "$name<1>(x)"),
            attributes=("noinline",),
        ),
        needs="cc",
    ),
    Kind(
        "class-template",
        3,
        Spelling(
            "template <class T> struct $name { T v; static inline u32 count = $n;\n"
            "  $name(T a) : v(a) { count++; }\n"
            "  template <class U> $attribute U get() const { return v + $n; } };",
            (
                "$name<u32>(x).get<u32>()",
                "$name<u64>(x).get<u16>()",
                "$name<u32>::count",
                "({ $name<u32> *p = 0; escape(&p); $k; })",
            ),
            attributes=("noinline",),
        ),
        needs="cc",
    ),
    Kind(
        "inline-static",
        2,
        Spelling(
            "inline $attribute u32 $name() { static $type count = $n; return count++; }",
            ("$name()",),
            attributes=("noinline",),
        ),
        needs="cc",
    ),
    Kind(
        "virtual",
        2,
        Spelling(
            "struct $name : Base { u32 act(u32 x) override { return x + $n; } };",
            ("({ $name o; Base *volatile p = &o; p->act(x); })", "$name().act(x)"),
        ),
        needs="cc",
    ),
    Kind(
        "destructor",
        1.5,
        Spelling(
            "namespace space { struct $name { u32 v; ~$name() { show(v + $n); } }; }",
            ('({ using space::$name; $name guard{x}; text("guarded", x); })',),
        ),
        needs="cc",
    ),
)
