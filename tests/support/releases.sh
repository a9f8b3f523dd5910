# shellcheck shell=bash
# Helpers for the cases about older releases of LLVM.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

LLVM_19=/usr/lib/llvm-19/bin

need_llvm_19() { need "$LLVM_19/clang:clang-19" "$LLVM_19/ld.lld:lld-19" "$LLVM_19/opt:llvm-19"; }

# use_llvm_19: the rest of the case compiles and links with it.
use_llvm_19() {
    need_llvm_19
    PATH=$LLVM_19:$PATH
}
