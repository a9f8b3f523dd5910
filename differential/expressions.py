"""Terms that name no definition, each with its condition. `$k` is a small number."""

# Scalar evolution sorts the addresses in such a sum by their names.
ADDRESS_SUM = (
    '({ uptr s = 0; for (u32 i = 0; i < (x & 63); i++) s += (uptr)"left $k" + (uptr)"right" * i;'
    " escape((void *)s); $k; })"
)

C = (
    ("x * $k", ""),
    ('text("literal $k", x)', ""),
    ('text("literal $k", x) + text("shared", x)', ""),
    ('(note("message $k"), x)', ""),
    ('"abcdefgh$k"[x & 7]', ""),
    ("text(__func__, $k)", ""),
    ("__LINE__", ""),
    ("({ __label__ again; u32 v = x; again: v = blend(v); if (v % 8 > $k) goto again; v; })", ""),
    (ADDRESS_SUM, ""),
    ("({ static u32 calls = $k; calls++; })", ""),
    ("({ static const u16 steps[] = {$k, 9, 4, 7}; steps[x & 3]; })", ""),
    ('({ u32 s = 0; for (u32 i = 0; i < (x & 3); i++) s += text("loop", i * $k); s; })', ""),
    ("({ struct Local { u32 a; u8 b[$k]; } s = {x}; escape(&s); s.a; })", ""),
    ("({ struct Local$k { u64 a, b; } s = {x, $k}; escape(&s); s.b; })", ""),
    ("({ struct { u32 a; u16 b[$k]; } s = {x}; escape(&s); s.a; })", ""),
    ("({ u32 a[9] = {$k, 2, 3, 4, 5, 6, 7, 8, 9}; escape(a); a[x & 7]; })", ""),
    ("({ char b[200]; __builtin_memset(b, $k, 1 + (x & 127)); escape(b); b[0]; })", ""),
    ("({ enum Mode { low = $k, high } m = high; escape(&m); m; })", ""),
    ("({ typedef u16 Small$k; Small$k v = x; escape(&v); v; })", ""),
    (
        "({ u32 v = 0; switch (x & 7) { case 0: v = $k; break; case 1: v = 19; break;"
        " case 2: v = 7; break; case 3: v = 44; break; case 5: v = 3; } v; })",
        "",
    ),
    ("__builtin_popcount(x + $k)", ""),
    ("__builtin_clz(x | $k)", ""),
    ("__builtin_bswap32(x) + __builtin_rotateleft32(x, $k)", ""),
    ("({ u32 v; __builtin_add_overflow(x, $k, &v) + 1; })", ""),
    ('__builtin_expect(x == $k, 0) ? text("rare", x) : 0', ""),
    ("({ __builtin_assume((x | 1) != 0); $k; })", ""),
    ("(u32)((x & 255) * $k.25)", ""),
    ("({ static u32 a; __atomic_add_fetch(&a, $k, __ATOMIC_SEQ_CST); })", ""),
    ('({ if (text("", 0)) __builtin_trap(); $k; })', ""),
    ("(u32)(((unsigned __int128)x << 70) / (x | $k))", "x86-64|aarch64"),
    (
        "({ __attribute__((weak)) extern u32 absent$k(u32); absent$k ? absent$k(x) : 0; })",
        "c !amdgpu",
    ),
    ("({ extern u32 outside$k(u32); outside$k(x); })", "c"),
    ("({ extern u32 outer$k; outer$k; })", "c"),
    ('({ __attribute__((annotate("note $k"))) u32 v = x; v; })', "!amdgpu"),
    ('({ u32 v = x; __asm__ volatile("" : "+r"(v)); v; })', "!amdgpu"),
    ('({ u32 v = x; __asm__("addl $$$k, %0" : "+r"(v) : : "cc"); v; })', "x86-64"),
    (
        r'({ __asm__ volatile("1: nop\n.pushsection marks, \"a\"\n'
        r'.long 1b - .\n.popsection"); $k; })',
        "x86-64|aarch64",
    ),
    (r'({ __asm__ volatile(".warning \"old $k\""); $k; })', "warnings"),
    ("({ void *p = __builtin_malloc($k); escape(p); __builtin_free(p); $k; })", "!amdgpu"),
    ("[=] { return x + $k; }()", "cc"),
    ('[](auto v) __attribute__((noinline)) { return text("lambda", v + $k); }(x)', "cc"),
    ("({ Base b; Base *volatile p = &b; p->act(x); })", "cc"),
    ("({ Tool *p = 0; escape(&p); $k; })", "cc"),
    ('({ static u32 once = text("once", $k); once; })', "cc !amdgpu"),
    ('({ u32 v = 0; try { v = text("try", x); } catch (int) { v = $k; } v; })', "cc !amdgpu"),
)

RUST = (
    "x.wrapping_mul($k)",
    "x.leading_zeros()",
    "x.count_ones() ^ x.rotate_left($k)",
    'text(b"literal $k\\0".as_ptr(), x)',
    "line!()",
    "[$k, 9, 4, 7][x as usize & 3]",
    "{ static mut CALLS: u32 = $k; CALLS ^= x; CALLS }",
    "{ #[inline(never)] fn scaled<const N: u32>(x: u32) -> u32 { x ^ N } scaled::<$k>(x) }",
    "{ struct Local(u32, [u8; $k]); let s = Local(x, [0; $k]); escape(&raw const s as _); s.0 }",
    "{ let f: &dyn Fn(u32) -> u32 = &|v| v ^ $k; core::hint::black_box(f)(x) }",
    "x.checked_sub($k).unwrap_or(7)",
)
