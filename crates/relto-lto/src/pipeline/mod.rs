//! Cuts Full LTO's pipeline after the inliner: into a head for the whole program, and a tail that
//! each partition can run for itself.
//!
//! See `PassBuilder::buildLTODefaultPipeline` in `Passes/PassBuilderPipelines.cpp`. Its printed text
//! leaves some parameters out, and those are put back here.

mod obstacles;
mod text;
mod unprinted;

use anyhow::{Context, Result, ensure};

pub use self::obstacles::{Traits, check};
use self::text::{elements, passes};
pub use self::unprinted::expected;
use crate::config::LtoConfig;

/// They only hold other passes.
const ADAPTORS: &str = "cgscc function loop loop-mssa";
const OF_HEAD: &str = "aggressive-instcombine argpromotion called-value-propagation \
    callsite-splitting constmerge coro-annotation-elide coro-early coro-split cross-dso-cfi \
    deadargelim expand-variadics function-attrs globaldce globalopt globalsplit inferattrs inline \
    instcombine ipsccp mem2reg memprof-remove-attributes norecurse-lto-inference openmp-opt \
    pgo-icall-prom rpo-function-attrs sroa wholeprogramdevirt";
/// None of these takes a static's initialiser for its value, as `globalopt` and `ipsccp` do.
const OF_TAIL: &str = "alignment-from-assumptions annotation-remarks bdce cg-profile \
    constraint-elimination coro-cleanup div-rem-pairs drop-unnecessary-assumes dse \
    elim-avail-extern function-attrs globaldce gvn indvars infer-alignment instcombine invalidate \
    jump-threading licm loop-deletion loop-distribute loop-sink loop-unroll loop-unroll-full \
    loop-vectorize memcpyopt mldst-motion move-auto-init rel-lookup-table-converter require sccp \
    simplifycfg slp-vectorizer sroa tailcallelim transform-warning vector-combine";
/// They come after the inliner, but go by the whole program.
const LATE_IN_HEAD: &str = "alloc-token lowertypetests openmp-opt-cgscc";
/// Partitions drop the notes that it makes. The `instcombine` before the inliner must stay, though it
/// is dear: by what it folds, `globalopt` finds statics that are never written, and so dead code.
const SPARED: &str = "called-value-propagation";
/// With no type tests and no OpenMP, they have nothing to do.
const IDLE: &str = "lowertypetests openmp-opt openmp-opt-cgscc";

/// lld's options for each part.
pub struct Cut {
    pub head: Vec<String>,
    pub tail: Vec<String>,
}

fn is_among(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

/// The names in an element, without those of adaptors.
fn working(element: &str) -> impl Iterator<Item = &str> {
    passes(element).filter(|name| !is_among(name, ADAPTORS))
}

fn without<'a>(part: &[&'a str], list: &str) -> Vec<&'a str> {
    let is_kept = |element: &&str| !working(element).all(|name| is_among(name, list));
    part.iter().copied().filter(is_kept).collect()
}

/// `text` is as `-print-pipeline-passes` gives it. An error is a reason not to cut.
pub fn cut(text: &str, config: &LtoConfig, traits: &Traits) -> Result<Cut> {
    let all = without(&elements(text).context("lld's pipeline cannot be read")?, "verify");
    let last = all.iter().position(|element| element.starts_with("cgscc(argpromotion"));
    let (head, rest) = all.split_at(last.context("lld's pipeline has no place to cut")? + 1);
    let tail = without(rest, LATE_IN_HEAD);
    for (part, known) in [(head, OF_HEAD), (&tail, OF_TAIL)] {
        for name in part.iter().flat_map(|element| working(element)) {
            ensure!(is_among(name, known), "relto does not know the pass `{name}`");
        }
    }
    let head = match traits.has_type_tests {
        true => by_disabling(head, &tail),
        false => {
            let late: Vec<_> = rest.iter().copied().filter(|each| !tail.contains(each)).collect();
            by_text(head, &late, config)
        }
    };
    // Each partition is verified.
    let head = [head, vec!["--disable-verify".into()]].concat();
    Ok(Cut { head, tail: of_tail(&tail, config) })
}

fn for_llvm(options: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    options.into_iter().flat_map(|option| ["-mllvm".into(), option])
}

fn by_text(head: &[&str], late: &[&str], config: &LtoConfig) -> Vec<String> {
    // Declarations in partitions can then have the attributes that the tail would infer.
    let (last, head) = head.split_last().unwrap_or((&"", head));
    let last = format!("{},function-attrs)", last.strip_suffix(')').unwrap_or(last));
    let text = without(&without(&[head, &[&last], late].concat(), SPARED), IDLE).join(",");
    let text = text.replace("coro-split,", "coro-split<reuse-storage>,");
    let mut options = vec!["-icp-lto".to_string()];
    // See `getInlineParams` in `Analysis/InlineCost.cpp`.
    if config.opt_level == 3 {
        const HOT: &str = "locally-hot-callsite-threshold";
        options.push("-inlinedefault-threshold=250".into());
        options.extend(config.llvm_option(HOT).is_none().then(|| format!("-{HOT}=525")));
    }
    [format!("--lto-newpm-passes={text}")].into_iter().chain(for_llvm(options)).collect()
}

/// Type tests are lowered by the link's summary, which passes made from text do not get.
fn by_disabling(head: &[&str], tail: &[&str]) -> Vec<String> {
    let is_in_head = |name: &str| head.iter().any(|each| working(each).any(|own| own == name));
    let of_tail = tail.iter().flat_map(|element| working(element));
    let mut names: Vec<_> = of_tail.filter(|name| !is_in_head(name)).collect();
    names.push(SPARED);
    names.sort_unstable();
    names.dedup();
    for_llvm([format!("-opt-disable={}", names.join(","))]).collect()
}

fn of_tail(tail: &[&str], config: &LtoConfig) -> Vec<String> {
    let own = tail.iter().map(|&element| match passes(element).next() {
        // Only the whole program shows which virtual functions are dead.
        Some("globaldce") => "globaldce",
        Some("cg-profile") => "cg-profile<in-lto-post-link>",
        _ => element,
    });
    let text: Vec<_> = ["require<profile-summary>"].into_iter().chain(own).collect();
    // From text, `loop-unroll-full` is always that of O2.
    let aggressive = config.llvm_option("unroll-threshold-aggressive").and_then(|own| own.value());
    let threshold = format!("-unroll-threshold-default={}", aggressive.unwrap_or("300"));
    let options = for_llvm((config.opt_level == 3).then_some(threshold));
    [format!("--lto-newpm-passes={}", text.join(","))].into_iter().chain(options).collect()
}
