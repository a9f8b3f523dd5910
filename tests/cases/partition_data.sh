# shellcheck shell=bash
# Constants that must keep one address, and tables that must stay in one piece.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

# ---- Constants

# has_one_copy: of the string that `string_users` share, in ./out.
has_one_copy() {
    grep -aoF 'no name given' out >copies
    [ "$(wc -l <copies)" = 1 ] || fail "the string is there $(wc -l <copies) times"
}

case_string_constant_has_one_address() {
    local target
    string_users

    for target in powerpc64le powerpc x86_64 i686 aarch64 armv7 riscv64 loongarch64 mips64el s390x; do
        echo "for $target" >&2
        full --target=$target-linux-gnu -fPIC a.c
        both -shared a.o "${TARGET_SYMBOLS[@]}"
        was_split
        has_one_copy
    done
}

case_string_has_one_address_where_the_linker_merges_none() {
    string_users
    cat >>a.c <<'END'
int main(void) { reset(); printf("%d\n", has_default()); }
END
    full a.c

    behaves 1 a.o -Wl,-O0
    was_split

    both a.o --unique --unresolved-symbols=ignore-all -e main
    was_split
    has_one_copy

    both -r a.o
    was_split

    mv out whole.o
    ref whole.o -Wl,-O0 -o out
    prints 1
}

case_string_has_one_address_under_global_merging() {
    string_users
    full --target=aarch64-linux-gnu -fPIC a.c

    both -shared a.o -mllvm -aarch64-enable-global-merge -mllvm -global-merge-on-const -mllvm -global-merge-all-const
    was_split
    has_one_copy
}

# ---- Tables

# in_turn TEMPLATE: three functions from the template, with others between them. # numbers them.
in_turn() {
    local i
    for i in 1 2 3; do
        echo "${1//#/$i}"
        echo "define void @other$i() { ret void }"
    done
}

case_stack_map_table_is_whole() {
    local call
    for call in '(i64, i32, ...) @llvm.experimental.stackmap(i64 #, i32 0, i32 %x)' \
        '(i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 #, i32 16, ptr null, i32 0, i32 %x)' \
        '%callee() ["deopt"(i32 %x)]'; do
        in_turn "define void @f#(i32 %x, ptr %callee) { call void $call ret void }" | module
        both a.o -e f1 --export-dynamic -pie -z notext
        was_split
        llvm-readobj --stackmap out >table
        says table 'Num Records: 3'
    done
}

case_fault_map_table_is_whole() {
    in_turn 'define i32 @f#(ptr %p) {
        %null = icmp eq ptr %p, null
        br i1 %null, label %no, label %yes, !make.implicit !{}
        no: ret i32 #
        yes: %x = load i32, ptr %p
        ret i32 %x }' | module

    both a.o -e f1 --export-dynamic -pie -z notext -mllvm -enable-implicit-null-checks
    was_split
    llvm-objdump --fault-map-section out >table
    says table 'NumFunctions: 3'
}

case_ocaml_frame_table_is_lld_s() {
    in_turn 'define void @f#(ptr %callee) gc "ocaml" { call void %callee() ret void }' | module

    both -shared a.o -z notext
    stayed_whole 'garbage collector'
    cmp want out
}

case_shadow_stack_has_one_chain() {
    in_turn 'define void @f#(ptr %callee) gc "shadow-stack" {
        %root = alloca ptr
        call void @llvm.gcroot(ptr %root, ptr null)
        call void %callee()
        ret void }' | module

    both -shared a.o
    was_split
    expect 'any(.kept_together[]; contains("table"))'
    same_listing llvm-nm -Dj
}

case_table_that_no_rule_foresees_is_written_once() {
    module <<END
$(in_turn 'define void @f#() { ret void }')
!llvm.module.flags = !{!0, !1}
!0 = !{i32 1, !"Objective-C Image Info Version", i32 0}
!1 = !{i32 1, !"Objective-C Image Info Section", !"image_info"}
END

    both -shared a.o
    stayed_whole image_info
    cmp want out
}

case_records_that_stand_alone_do_not_stop_a_split() {
    local flag
    string_users

    for flag in -fpatchable-function-entry=4 '-fxray-instrument -fxray-instruction-threshold=1' -fsanitize=kcfi \
        -mretpoline -fcf-protection -fexperimental-sanitize-metadata=all '-g -gpubnames -mcmodel=large'; do
        # shellcheck disable=SC2086 # Some are several flags.
        full -fPIC $flag a.c
        both -shared a.o -mllvm -stack-size-section --lto-basic-block-address-map
        was_split
    done
}

case_split_stacks_stay_whole() {
    string_users
    full -fPIC -fsplit-stack a.c

    both -shared a.o --defsym __morestack_non_split=reset
    stayed_whole 'split stacks'
}

header_flags() {
    llvm-readelf -h "$1" | grep Flags
}

case_mips_data_has_the_abi_of_its_code() {
    string_users
    echo 'int unused[100] = {1};' >>a.c
    full --target=mipsel-linux-gnu -g -fPIC -mnan=2008 -msoft-float a.c

    both -shared a.o "${TARGET_SYMBOLS[@]}"
    was_split
    same_listing header_flags
}
