//! The library functions to which the optimiser makes calls of its own (`BuildLibCalls.cpp`,
//! `SimplifyLibCalls.cpp`), as when `printf` becomes `puts`.

use relto_bitcode::ir;

const PLAIN: &str = "bcmp calloc fiprintf fputc fputs fwrite iprintf malloc memccpy memchr memcmp \
    memcpy memmove mempcpy memrchr memset putchar puts siprintf small_fprintf small_printf \
    small_sprintf snprintf sprintf stpcpy stpncpy strcat strchr strcmp strcpy strdup strlcat \
    strlcpy strlen strncat strncmp strncpy strnlen strrchr vsnprintf vsprintf wcslen";
/// Each also with `f` or `l` after it.
const MATHS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi exp \
    exp10 exp2 expm1 fabs floor fmax fmin fmod ldexp log log10 log1p log2 logb nearbyint pow rint \
    round roundeven sin sincos sincospi sinh sinpi sqrt tan tanh trunc";

pub fn may_be_made(name: &str) -> bool {
    let name = String::from_utf8_lossy(ir::bare(name.as_bytes()));
    let variants = ["_chk", "_stret", "_unlocked"];
    let stem = variants.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    let is_in = |list: &str, name: &str| list.split(' ').any(|each| each == name);
    is_in(PLAIN, stem)
        || is_in(MATHS, stem)
        || stem.strip_suffix(['f', 'l']).is_some_and(|stem| is_in(MATHS, stem))
        || name.ends_with("hot_cold_t")
}
