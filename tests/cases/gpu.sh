# shellcheck shell=bash
# AMDGPU links. Nothing runs: each kernel's register, scratch and LDS figures must equal the unsplit link's.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

HIP=(-O2 --offload-arch=gfx90a -nogpuinc -nogpulib -fgpu-rdc)
KERNELS=12

# k.hip has the kernels, and helper.hip a function that they all call.
kernels() {
    cat >k.hip <<'END'
struct D { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, D, D, void **, unsigned long, void *);
extern "C" __attribute__((device)) float helper(float);
END
    repeat $KERNELS 'extern "C" __attribute__((global)) void k@(float *p, int n) {
        __attribute__((shared)) float t[64 + @];
        unsigned i = __builtin_amdgcn_workitem_id_x();
        t[i] = p[i];
        __builtin_amdgcn_s_barrier();
        for (int j = 0; j < n; j++) p[j] = helper(t[j & 63] * @1);
    }' >>k.hip
    echo 'extern "C" __attribute__((device, noinline)) float helper(float x) { return x * x + 1; }' >helper.hip
}

edit_one_kernel() {
    edit k.hip '* 81)' '* 8 + p[3] / p[4])'
}

# figures FILE: a line for each kernel.
figures() {
    llvm-readelf --notes "$1" | awk '
        /group_segment_fixed_size|private_segment_fixed_size|sgpr_count|\.symbol:/ { row = row $2 " " }
        /\.vgpr_count/ { print row $2; row = "" }' | sort
}

same_figures() {
    figures "$1" >want.txt
    figures "$2" >got.txt
    [ "$(wc -l <want.txt)" = $KERNELS ] || fail "the reference does not list every kernel: $(cat want.txt)"
    diff want.txt got.txt || fail "kernel figures differ"
}

# device_bitcode NAME: NAME.bc, from NAME.hip.
device_bitcode() {
    clang "${HIP[@]}" --offload-device-only --no-gpu-bundle-output -c "$1.hip" -o "$1.bc"
}

case_kernels() {
    local gpu=(--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -flto k.bc helper.bc)
    kernels
    device_bitcode k
    device_bitcode helper

    split "${gpu[@]}"
    expect '.jobs >= 4'

    edit_one_kernel
    device_bitcode k
    split "${gpu[@]}"
    expect '.compiled == 1 or .compiled == 2'
    mv out parted

    cached "${gpu[@]}"
    same_figures out.ref parted
}

# hip_link OUTPUT ARGS...: links host and device code, and takes the device's out as OUTPUT.co.
hip_link() {
    local target
    : >"$RELTO_REPORT"
    clang "${HIP[@]}" --hip-link -no-hip-rt -shared k.o helper.o -o "$@"

    llvm-objcopy -O binary -j .hip_fatbin "$1" bundle
    target=$(clang-offload-bundler --list --type=o --input=bundle | grep gfx90a)
    clang-offload-bundler --unbundle --type=o --input=bundle --output="$1.co" --targets="$target"
}

# expect_of_device CONDITION: as `expect`, for the one device link among those that the driver ran.
expect_of_device() {
    jq -se "map(select(.mode == \"full\")) | length == 1 and (.[0] | $1)" "$RELTO_REPORT" >/dev/null ||
        fail "expected $1: $(cat "$RELTO_REPORT")"
}

# through_driver DRIVER_FLAG LINK_ARGS...: a whole -fgpu-rdc build.
# The drivers give the device link's files random names.
through_driver() {
    command -v clang-offload-bundler >/dev/null || need /usr/lib/llvm-22/bin/clang-offload-bundler:clang-tools-22
    HIP+=("$1" -fPIC)
    shift
    kernels
    clang "${HIP[@]}" -c k.hip helper.hip
    "$RELTO" shim shim

    hip_link cold "$@"
    expect_of_device '.jobs >= 4 and .hits == 0'

    hip_link warm "$@"
    expect_of_device '.compiled == 0'
    cmp cold.co warm.co

    edit_one_kernel
    clang "${HIP[@]}" -c k.hip
    hip_link out "$@"
    expect_of_device '.compiled == 1 or .compiled == 2'

    hip_link unsplit -flto-partitions=1
    same_figures unsplit.co out.co
}

case_classic_hip_driver() {
    through_driver --no-offload-new-driver -B "$PWD/shim"
}

case_new_hip_driver() {
    through_driver --offload-new-driver "-Wl,--device-compiler=--ld-path=$PWD/shim/ld.lld"
}
