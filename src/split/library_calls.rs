//! The functions that the code generator may call by name, though no instruction names them.

const NAMES: &str = "memcpy memmove memset memcmp bcmp bzero strlen abort _Unwind_Resume \
    __tls_get_addr __emutls_get_address __morestack __cxa_end_cleanup __clear_cache";

/// Each also with an ending for its type.
const MATHEMATICS: &str = "acos asin atan atan2 cbrt ceil copysign cos cosh exp exp10 exp2 fegetenv \
    fegetmode fesetenv fesetmode floor fma fmax fmaximum fmaximum_num fmin fminimum fminimum_num fmod \
    frexp ldexp llrint llround log log10 log2 lrint lround modf nearbyint pow remainder rint round \
    roundeven scalbn sin sincos sinh sqrt tan tanh trunc";
const TYPE_ENDINGS: [&str; 4] = ["", "f", "l", "f128"];

const FAMILIES: &str = "__aarch64_ __aeabi_ __arm_ __atomic_ __gcc_q __gnu_ __llvm_mem __riscv_ \
    __stack_chk_ __sync_";

/// The compiler runtime's arithmetic, such as `__udivti3`, ends in one of these and maybe a digit.
const MODES: &str = "qi hi si di ti bf hf sf df xf tf kf sc dc xc tc";

pub fn is_library_call(name: &[u8]) -> bool {
    let Ok(name) = str::from_utf8(name) else { return false };
    let is_among = |list: &str, name: &str| list.split(' ').any(|known| known == name);
    let mut stems = TYPE_ENDINGS.iter().filter_map(|ending| name.strip_suffix(ending));
    let is_arithmetic = |operation: &str| {
        let operation = operation.trim_end_matches(['2', '3', '4']);
        operation.bytes().all(|byte| byte.is_ascii_lowercase())
            && MODES.split(' ').any(|mode| operation.ends_with(mode))
    };
    is_among(NAMES, name)
        || stems.any(|stem| is_among(MATHEMATICS, stem))
        || FAMILIES.split(' ').any(|family| name.starts_with(family))
        || name.strip_prefix("__").is_some_and(is_arithmetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn library_calls_are_told_from_other_names() {
        for name in
            ["memcpy", "fmod", "ceill", "sqrtf128", "__udivti3", "__fixdfti", "__aeabi_ldiv0"]
        {
            assert!(is_library_call(name.as_bytes()), "{name}");
        }
        for name in ["main", "logger", "__cxx_global_var_init", "__clang_call_terminate", ""] {
            assert!(!is_library_call(name.as_bytes()), "{name}");
        }
    }
}
