//! The pipelines of lld 18 and 19, which cannot print theirs.
//!
//! The caller must check that the user's lld runs the same passes by itself as by this text.

use crate::release::Release;

/// As `opt -passes='lto<O2>' -print-pipeline-passes` of that release gives it.
pub fn expected(release: &Release, opt_level: u8) -> String {
    let combine = "instcombine<max-iterations=1;no-use-loop-info;no-verify-fixpoint>";
    let speculate = if release.major > 18 { ";speculate-unpredictables" } else { "" };
    format!(
        "cross-dso-cfi,openmp-opt,globaldce<vfe-linkage-unit-visibility>,inferattrs,\
        function<eager-inv>(callsite-splitting),pgo-icall-prom,ipsccp,called-value-propagation,\
        cgscc(function-attrs),rpo-function-attrs,globalsplit,wholeprogramdevirt,globalopt,\
        function(mem2reg),constmerge,deadargelim,\
        function<eager-inv>({combine},aggressive-instcombine),\
        cgscc(inline<only-mandatory>,inline),globalopt,openmp-opt,\
        globaldce<vfe-linkage-unit-visibility>,cgscc(argpromotion),\
        function<eager-inv>({combine},constraint-elimination,jump-threading,sroa<modify-cfg>,\
        tailcallelim),cgscc(function-attrs),require<globals-aa>,function(invalidate<aa>),\
        cgscc(openmp-opt-cgscc),function<eager-inv>(loop-mssa(licm<allowspeculation>),gvn<>,\
        memcpyopt,dse,move-auto-init,mldst-motion<no-split-footer-bb>,\
        loop(indvars,loop-deletion,loop-unroll-full),loop-distribute,\
        loop-vectorize<no-interleave-forced-only;no-vectorize-forced-only;>,infer-alignment,\
        loop-unroll<O{opt_level}>,transform-warning,sroa<preserve-cfg>,{combine},\
        simplifycfg<bonus-inst-threshold=1;forward-switch-cond;switch-range-to-icmp;\
        switch-to-lookup;no-keep-loops;hoist-common-insts;sink-common-insts;speculate-blocks;\
        simplify-cond-branch>,sccp,{combine},bdce,slp-vectorizer,vector-combine,infer-alignment,\
        {combine},loop-mssa(licm<allowspeculation>),alignment-from-assumptions,jump-threading),\
        lowertypetests,lowertypetests,function(loop-sink,div-rem-pairs,\
        simplifycfg<bonus-inst-threshold=1;no-forward-switch-cond;switch-range-to-icmp;\
        no-switch-to-lookup;keep-loops;hoist-common-insts;no-sink-common-insts;speculate-blocks;\
        simplify-cond-branch{speculate}>),elim-avail-extern,\
        globaldce<vfe-linkage-unit-visibility>,cg-profile,function(annotation-remarks)"
    )
}
