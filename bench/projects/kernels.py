"""Generated HIP kernels for AMDGPU. Compiling and linking them needs neither a GPU nor ROCm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.files import read_source, write_source
from bench.recipe import Edit, Recipe, replace_once

GPU = "gfx90a"

PRELUDE = """\
struct D { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, D, D, void **, unsigned long, void *);
static __attribute__((device, noinline)) float curve(float x) { return x * x / (x + 3); }
"""


@dataclass(frozen=True)
class Kernels(Recipe):
    files: int = 8
    kernels_per_file: int = 30
    stages: int = 56

    @property
    def kernels(self) -> int:
        return self.files * self.kernels_per_file

    def write_sources(self, src: Path) -> list[str]:
        sources = [f"kernels{file}.hip" for file in range(self.files)]
        for file, source in enumerate(sources):
            numbers = range(file, self.kernels, self.files)
            write_source(src / source, PRELUDE + "".join(map(self._kernel, numbers)))
        return sources

    def candidates(self, src: Path, sources: Sequence[str]) -> Iterator[Edit]:
        text = read_source(src / sources[0])
        yield Edit(sources[0], replace_once(text, "p[i] = curve(a)", "p[i] = curve(a + p[3])"))

    def _kernel(self, number: int) -> str:
        """A chain of stencil stages over shared memory."""
        stages = "".join(
            f"  t[i] = a; __builtin_amdgcn_s_barrier();\n"
            f"  a += t[(i + {stage + 1}) & 255] / (b + {number}.5f);\n"
            f"  b = b * t[(i * {2 * stage + 3}) & 255] + __builtin_sqrtf(p[i + n * {stage}]);\n"
            for stage in range(self.stages)
        )
        return (
            f'extern "C" __attribute__((global)) void kernel{number}(float *p, int n) {{\n'
            f"  __attribute__((shared)) float t[{256 + number}];\n"
            "  unsigned i = __builtin_amdgcn_workitem_id_x();\n"
            f"  float a = p[i], b = n;\n{stages}  p[i] = curve(a) + b;\n}}\n"
        )


AMDGPU = Kernels(
    "amdgpu",
    flags=[
        *("-O2", "-xhip", "-fgpu-rdc", "--offload-device-only", "--no-gpu-bundle-output"),
        *(f"--offload-arch={GPU}", "-nogpuinc", "-nogpulib"),
    ],
    driver=["clang", "-O2", "--target=amdgcn-amd-amdhsa", f"-mcpu={GPU}", "-nogpulib", "-flto"],
    edits=1,
)
