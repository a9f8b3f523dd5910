# shellcheck shell=bash
# AMDGPU links. Nothing runs: each kernel's register, scratch and LDS figures must equal the unsplit link's.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

HIP=(-O2 --offload-arch=gfx90a -nogpuinc -nogpulib -fgpu-rdc)
KERNELS=12

# k.hip has the kernels, and helper.hip a function that they all call.
kernels() {
    { echo 'struct D { unsigned x, y, z; }; extern "C" { int hipLaunchKernel(const void *, D, D, void **, unsigned long, void *);
            __attribute__((device)) float helper(float);'
      repeat $KERNELS '__attribute__((global)) void k@(float *p, int n) { __attribute__((shared)) float t[64 + @]; unsigned i = __builtin_amdgcn_workitem_id_x(); t[i] = p[i]; __builtin_amdgcn_s_barrier(); for (int j = 0; j < n; j++) p[j] = helper(t[j & 63] * @1); }'
      echo '}'; } >k.hip
    echo 'extern "C" __attribute__((device, noinline)) float helper(float x) { return x * x + 1; }' >helper.hip
}
edit_one_kernel() { sed -i 's/\* 81)/* 8 + p[3] \/ p[4])/' k.hip; }

figures() {
    llvm-readelf --notes "$1" |
        awk '/group_segment_fixed_size|private_segment_fixed_size|sgpr_count|\.symbol:/ { row = row $2 " " } /\.vgpr_count/ { print row $2; row = "" }' | sort
}
same_figures() {
    [ "$(figures "$1" | wc -l)" = $KERNELS ] || fail "the reference lists no kernels"
    diff <(figures "$1") <(figures "$2") || fail "kernel figures differ"
}

case_kernels() {
    local gpu=(--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -flto k.bc helper.bc)
    build() { clang "${HIP[@]}" --offload-device-only --no-gpu-bundle-output -c "$1.hip" -o "$1.bc"; }
    kernels; build k; build helper; split "${gpu[@]}"; expect '.jobs >= 4'
    edit_one_kernel; build k; split "${gpu[@]}"; expect '.compiled == 1 or .compiled == 2'; mv out parted
    cached "${gpu[@]}"; same_figures out.ref parted
}

# through_driver FLAG: a whole -fgpu-rdc build. The drivers give the device link's files random names.
through_driver() {
    command -v clang-offload-bundler >/dev/null || need /usr/lib/llvm-22/bin/clang-offload-bundler:clang-tools-22
    local driver=("${HIP[@]}" "$1" -fPIC)
    link() { : >"$RELTO_REPORT"; clang "${driver[@]}" --hip-link -no-hip-rt -shared k.o helper.o "$@"; }
    device() { jq -se "map(select(.mode == \"full\")) | length == 1 and (.[0] | $1)" "$RELTO_REPORT" || fail "expected $1: $(cat "$RELTO_REPORT")"; }
    code_object() {
        llvm-objcopy -O binary -j .hip_fatbin "$1" bundle
        clang-offload-bundler --unbundle --type=o --input=bundle --output="$1.co" \
            --targets="$(clang-offload-bundler --list --type=o --input=bundle | grep gfx90a)"
    }
    kernels; clang "${driver[@]}" -c k.hip helper.hip; "$RELTO" shim shim
    shift
    link "$@" -o cold; device '.jobs >= 4 and .hits == 0'
    link "$@" -o warm; device '.compiled == 0'; code_object cold; code_object warm; cmp cold.co warm.co
    edit_one_kernel; clang "${driver[@]}" -c k.hip
    link "$@" -o out; device '.compiled == 1 or .compiled == 2'
    link -flto-partitions=1 -o unsplit; code_object out; code_object unsplit; same_figures unsplit.co out.co
}

case_classic_hip_driver() { through_driver --no-offload-new-driver -B "$PWD/shim"; }
case_new_hip_driver() { through_driver --offload-new-driver "-Wl,--device-compiler=--ld-path=$PWD/shim/ld.lld"; }
