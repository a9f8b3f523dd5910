//! The symbols to which a back end may add references of its own, which no summary shows.
//!
//! See `BuildLibCalls.cpp`, `SimplifyLibCalls.cpp`, `RuntimeLibcalls.td` and `StackProtector.cpp`.

use relto_bitcode::ir::bare;

const FUNCTIONS: &str = "aligned_alloc bcmp bzero calloc fiprintf fputc fputc_unlocked fputs \
    fputs_unlocked free fwrite fwrite_unlocked iprintf malloc mcount memccpy memchr memcmp memcpy \
    memmove mempcpy memrchr memset memset_pattern16 putchar puts siprintf snprintf sprintf stpcpy \
    stpncpy strcat strchr strcmp strcpy strdup strlcat strlcpy strlen strncat strncmp strncpy \
    strnlen strrchr vsnprintf vsprintf wcslen";

/// Each also with `f` or `l` at its end.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cabs cbrt ceil copysign cos cosh \
    cospi exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp ldexp llrint llround log log10 \
    log1p log2 logb lrint lround modf nearbyint pow rint round roundeven sin sincos sincospi_stret \
    sinh sinpi sqrt tan tanh trunc";

/// After any underscores.
const STARTS: &str = "Unwind_ Zna Znw aeabi_ atomic_ chkstk cxa_end_cleanup cyg_profile emutls_ \
    guard_local llvm_ morestack objc_ safestack_ security_ small_ ssp_ stack_chk_ stack_smash sync_ \
    tls_get_addr";

pub fn is_runtime_name(name: &[u8]) -> bool {
    let (is_reserved, name) = (name.starts_with(b"_"), bare(name));
    let is_in = |list: &str, name: &[u8]| list.split(' ').any(|word| word.as_bytes() == name);
    let stem = name.strip_suffix(b"f").or(name.strip_suffix(b"l")).unwrap_or(name);
    let has_start = || STARTS.split(' ').any(|start| name.starts_with(start.as_bytes()));
    // No library function's name is longer, and most others' are.
    const LONGEST: usize = 16;
    name.len() <= LONGEST
        && (is_in(FUNCTIONS, name) || is_in(MATHEMATICS, name) || is_in(MATHEMATICS, stem))
        || (is_reserved || name.starts_with(b"objc_")) && (has_start() || name.ends_with(b"_chk"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_compiler_calls_counts() {
        for name in ["__stack_chk_guard", "puts", "ceil", "sqrtf", "__memcpy_chk", "_Znwm"] {
            assert!(is_runtime_name(name.as_bytes()), "{name}");
        }
        for name in ["strbuf_add", "sync_files", "logger", "_ZN3foo3barEv", "main"] {
            assert!(!is_runtime_name(name.as_bytes()), "{name}");
        }
    }
}
