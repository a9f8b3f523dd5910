//! AMDGPU kernels get the resources that they get unsplit. Nothing here runs on a GPU.

use super::*;

const COMPILE: &str = "clang -O2 -x hip --offload-device-only --no-gpu-bundle-output --offload-arch=gfx90a \
    -nogpuinc -nogpulib -fgpu-rdc -cuid=test -c k.hip -o k.o";
const LINK: &str = "ld.lld -shared --no-undefined -plugin-opt=mcpu=gfx90a";
const PRELUDE: &str = r#"struct D { unsigned x, y, z; };
    #define DEVICE __attribute__((device, noinline))
    #define KERNEL extern "C" __attribute__((global))
    #define SHARED __attribute__((shared))
    #define LANE __builtin_amdgcn_workitem_id_x()
    extern "C" int hipLaunchKernel(const void *, D, D, void **, unsigned long, void *);
"#;

fn kernels(source: &str) -> (Folder, Split) {
    let folder = Folder::with(&[("k.hip", &format!("{PRELUDE}{source}"))]);
    folder.run(&format!("{COMPILE}; {LINK} k.o --lto-emit-llvm -o optimised"));
    let split = split(&folder.read("optimised"), &FINEST).unwrap();
    (folder, split)
}

/// Each kernel's metadata, as the loader reads it.
fn figures(folder: &Folder, file: &str) -> Vec<String> {
    let notes = folder.run(&format!("llvm-readelf --notes {file}"));
    let kernels = notes.split("  - .agpr_count").skip(1);
    let mut kernels: Vec<String> =
        kernels.map(|kernel| kernel.split("amdhsa.").next().unwrap().to_owned()).collect();
    kernels.sort();
    kernels
}

fn assert_same_figures(folder: &Folder, split: &Split, input: &str, count: usize) {
    let objects = folder.generate(split, "-plugin-opt=mcpu=gfx90a");
    folder.run(&format!("{LINK} {objects} -o split; {LINK} {input} -o whole"));
    assert_eq!(figures(folder, "whole").len(), count);
    assert_eq!(figures(folder, "split"), figures(folder, "whole"));
}

#[test]
fn kernels_keep_their_figures_with_shared_lds_and_callees() {
    let source = |factor: &str| {
        format!(
            "SHARED float common[32], rare[8]; __attribute__((device)) float scale;
            DEVICE float helper(float x) {{ volatile float t[9]; t[LANE] = x; common[LANE] += x; return t[1] * scale; }}
            DEVICE float seldom(float x) {{ return rare[LANE] += x; }}
            KERNEL void odd(float *p) {{ *p = seldom(*p) * {factor}; scale = *p; }}
            KERNEL void even(float *p) {{ p[1] = seldom(*p); }}\n{}",
            repeat(3, "KERNEL void k#(float *p) { SHARED float own[64 + #]; own[LANE] = *p; __builtin_amdgcn_s_barrier(); p[LANE] = helper(own[#]); }")
        )
    };
    let (folder, split) = kernels(&source("2"));
    assert_eq!(split.partitions.len(), 5);
    assert_same_figures(&folder, &split, "k.o", 5);
    assert_eq!(changed(&split, &kernels(&source("p[3] / p[4]")).1), 1);
}

#[test]
fn indirect_calls_and_aliases_stay_with_their_targets() {
    let (folder, split) = kernels(
        r#"DEVICE float light(float x) { return x + 1; }
        DEVICE float heavy(float x) { volatile float t[40]; t[LANE] = x; return t[3] / t[4]; }
        extern "C" DEVICE float real(float x) { return x / (x + LANE); }
        extern "C" __attribute__((device, alias("real"))) float nickname(float);
        typedef float (*F)(float);
        KERNEL void takes(F *f, int n) { *f = n ? light : heavy; }
        KERNEL void calls(F *f, float *p) { *p = (*f)(*p); }
        KERNEL void aliased(float *p) { *p = nickname(*p); }
        KERNEL void plain(float *p) { *p += 1; }"#,
    );
    assert!(split.partitions.len() >= 3 && gives_reason(&split, "indirect"));
    assert_same_figures(&folder, &split, "k.o", 4);
}

#[test]
fn printf_formats_are_in_one_partition_with_the_kernels_that_print() {
    let prints = "define amdgpu_kernel void @prints#(ptr addrspace(1) %out) {
        %arguments = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %place = getelementptr i8, ptr addrspace(4) %arguments, i64 72
        %buffer = load ptr addrspace(1), ptr addrspace(4) %place
        store i32 #, ptr addrspace(1) %buffer
        ret void }";
    let quiet = "define amdgpu_kernel void @quiet#(ptr addrspace(1) %out) { store i32 #, ptr addrspace(1) %out ret void }";
    let module = format!(
        "target triple = \"amdgcn-amd-amdhsa\"\n{}{}!llvm.printf.fmts = !{{!0}}\n!0 = !{{!\"1:0:text\"}}",
        repeat(2, quiet),
        repeat(2, prints)
    );
    let folder = Folder::with(&[("k.ll", &module)]);
    folder.run(&format!("opt k.ll -o k.o; {LINK} k.o --lto-emit-llvm -o optimised"));
    let split = split(&folder.read("optimised"), &FINEST).unwrap();
    assert_eq!(split.partitions.len(), 3);
    assert_same_figures(&folder, &split, "k.o", 4);
    assert_eq!(folder.run("llvm-readelf --notes split").matches("amdhsa.printf").count(), 1);
}
