//! The library functions to which the optimiser makes calls of its own (`BuildLibCalls.cpp`,
//! `SimplifyLibCalls.cpp`), as when `printf` becomes `puts`.

use std::sync::LazyLock;

use foldhash::HashSet;
use relto_bitcode::index::Details;
use relto_bitcode::ir;

use super::fingerprint::Naming;
use super::task::Task;

const PLAIN: &str = "bcmp calloc fiprintf fputc fputs fwrite iprintf malloc memccpy memchr memcmp \
    memcpy memmove mempcpy memrchr memset putchar puts siprintf small_fprintf small_printf \
    small_sprintf snprintf sprintf stpcpy stpncpy strcat strchr strcmp strcpy strdup strlcat \
    strlcpy strlen strncat strncmp strncpy strnlen strrchr vsnprintf vsprintf wcslen";
/// Each also with `f` or `l` after it.
const MATHS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi exp \
    exp10 exp2 expm1 fabs floor fmax fmin fmod ldexp log log10 log1p log2 logb nearbyint pow rint \
    round roundeven sin sincos sincospi sinh sinpi sqrt tan tanh trunc";

/// Whether the job has the body of one, which any call to the library could then reach.
pub fn are_defined(task: &Task) -> bool {
    let functions = task.index.summaries.iter();
    let mut functions = functions.filter(|each| !matches!(each.details, Details::Variable(_)));
    functions.any(|summary| {
        let module = &task.modules[summary.module as usize];
        module.symbol(summary.guid).is_some_and(|symbol| {
            module.fingerprint.symbols[symbol as usize].naming == Naming::External
                && may_be_made(module.fingerprint.name(symbol).as_bytes())
        })
    })
}

pub fn may_be_made(name: &[u8]) -> bool {
    static NAMES: LazyLock<HashSet<Vec<u8>>> = LazyLock::new(|| {
        let maths =
            MATHS.split(' ').flat_map(|stem| ["", "f", "l"].map(|end| [stem, end].concat()));
        PLAIN.split(' ').map(String::from).chain(maths).map(String::into_bytes).collect()
    });
    let name = ir::bare(name);
    let variants = ["_chk", "_stret", "_unlocked"];
    let stem = variants.iter().find_map(|end| name.strip_suffix(end.as_bytes()));
    NAMES.contains(stem.unwrap_or(name)) || name.ends_with(b"hot_cold_t")
}
