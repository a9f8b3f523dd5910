"""Writes a small C or C++ program as it stands after some seeded edits.

Usage: random_program.py c|cc SEED EDITS. Prints the sources that must be compiled again.
"""

import random
import sys
from pathlib import Path

MODULES, FUNCTIONS = 3, 3

# In a term, {m} is its own module, {n} a small number, and {other} a function further down.
C_TERMS = [
    "x * {n}",
    'text("literal {n}", x)',
    'text("shared", x) + text(__func__, {n})',
    "helper(x + {n})",
    "quiet(x)",
    "state++",
    "table[x & 3]",
    "names[x & 1][0]",
    "global{m}++",
    "global0",
    "constant{m}",
    "local{m}",
    "in_header(x)",
    "alias{m}(x)",
    "weak(x)",
    "pair(x).second",
    "__LINE__",
    "({{ static int calls = {n}; calls++; }})",
    "({{ int s = 0; for (int i = 0; i < (x & 7); i++) s += table[i & 3] * {n}; s; }})",
    "{other}(x + {n})",
    "{other}(x)",
]
CXX_TERMS = [
    "scaled<{n}>(x)",
    "Box<long>{{x}}.get()",
    "counted()",
    "Hidden{{x}}.twice()",
    "[=] {{ return x + {n}; }}()",
    "Shape().sides(x)",
    "({{ int r = 0; try {{ r = risky(x); }} catch (int e) {{ r = e + {n}; }} r; }})",
]

C_HEADER = """\
int text(const char *, int), weak(int);
struct Pair {{ int first; {field} second; }};
static inline struct Pair pair(int x) {{ struct Pair p = {{x, ({field})(x + 1)}}; return p; }}
static inline int in_header(int x) {{ return x + {header}; }}
"""
CXX_HEADER = """\
template <int N> __attribute__((noinline)) int scaled(int x) {{ return x * N + {template}; }}
template <class T> struct Box {{ T value; T get() const {{ return value + {template}; }} }};
inline int counted() {{ static int count = {header}; return count++; }}
struct Shape {{ virtual int sides(int x) {{ return x + {header}; }} }};
__attribute__((noinline)) inline int risky(int x) {{ if (x == 2) throw x; return x; }}
"""
MODULE = """\
static int state = {state};
static const int table[4] = {{1, 2, {table}, 4}};
static const char *const names[2] = {{"first", "{table}nd"}};
{visibility} int global{m} = {global};
const int constant{m} = {constant};
__thread int local{m};
__attribute__((noinline)) static int helper(int x) {{ return x * {helper} + {effect}; }}
{inlining} static int quiet(int x) {{ return x ^ {quiet}; }}
int target{m}(int x) __asm__("target{m}");
int target{m}(int x) {{ return x - {target}; }}
int alias{m}(int) __attribute__((alias("target{m}")));
__attribute__((weak)) int weak(int x) {{ return x + {weak}; }}
"""
HIDDEN = "namespace {{ struct Hidden {{ {field} v; int twice() {{ return v * 2; }} }}; }}\n"

NUMBERS = range(1, 6)
FIELDS = ["int", "long", "long long"]
HEADER_CHOICES = {"header": NUMBERS, "template": NUMBERS, "field": FIELDS, "blank": range(3)}
MODULE_CHOICES = {
    **dict.fromkeys(
        ["state", "table", "global", "constant", "helper", "quiet", "target", "weak"], NUMBERS
    ),
    "effect": ["0", "state", "state++", 'text("helper", x)'],
    "inlining": ["", "__attribute__((noinline))", "__attribute__((cold))"],
    "visibility": ["", '__attribute__((visibility("hidden")))', "__attribute__((aligned(64)))"],
    "field": FIELDS,
    "blank": range(3),
    "comment": range(1000),
}


class Program:
    def __init__(self, language, seed):
        self.language, self.random = language, random.Random(seed)
        self.header = self.chosen(HEADER_CHOICES)
        self.modules = [self.chosen(MODULE_CHOICES) for _ in range(MODULES)]
        self.bodies = {(m, f): self.body(m, f) for m in range(MODULES) for f in range(FUNCTIONS)}

    def chosen(self, choices):
        return {name: self.random.choice(values) for name, values in choices.items()}

    def body(self, m, f):
        terms = C_TERMS + CXX_TERMS * 2 * (self.language == "cc")
        below = [f"f{j}_{k}" for j in range(m + 1, MODULES) for k in range(FUNCTIONS)] or ["helper"]
        return " + ".join(
            term.format(m=m, n=self.random.choice(NUMBERS), other=self.random.choice(below))
            for term in self.random.sample(terms, 3)
        )

    def edit(self):
        m, kind = self.random.randrange(MODULES), self.random.random()
        if kind < 0.55:
            # Nobody imports a module's first function, yet it renumbers all that follows.
            f = self.random.choice([0, *range(FUNCTIONS)])
            self.bodies[m, f] = self.body(m, f)
        else:
            values, choices = (
                (self.modules[m], MODULE_CHOICES) if kind < 0.92 else (self.header, HEADER_CHOICES)
            )
            name = self.random.choice(list(choices))
            values[name] = self.random.choice(
                [value for value in choices[name] if value != values[name]]
            )

    def files(self):
        is_cxx = self.language == "cc"
        header = "\n" * self.header["blank"] + (C_HEADER + CXX_HEADER * is_cxx).format(
            **self.header
        )
        header += "".join(f"int f{m}_{f}(int);\n" for m, f in self.bodies)
        header += "".join(
            f"extern int global{m}; extern const int constant{m};\n" for m in range(MODULES)
        )
        files = {"all.h": header}
        for m, values in enumerate(self.modules):
            text = '#include "all.h"\n' + (MODULE + HIDDEN * is_cxx).format(m=m, **values)
            for f in range(FUNCTIONS):
                attribute = "" if f else "__attribute__((noinline)) "
                text += f"{attribute}int f{m}_{f}(int x) {{ return {self.bodies[m, f]}; }}\n"
                text += "\n" * values["blank"] * (f == 1)
            files[f"m{m}.{self.language}"] = text + f"// {values['comment']}\n"
        calls = " + ".join(f"f{m}_{f}(c)" for m, f in self.bodies)
        files[f"main.{self.language}"] = (
            f'#include "all.h"\nint main(int c, char **v) {{ return {calls}; }}\n'
        )
        return files


def main():
    program = Program(sys.argv[1], sys.argv[2])
    for _ in range(int(sys.argv[3])):
        program.edit()
    files = program.files()
    changed = [
        name
        for name, text in files.items()
        if not Path(name).exists() or Path(name).read_text() != text
    ]
    for name in changed:
        Path(name).write_text(files[name])
    print(*(name for name in (files if "all.h" in changed else changed) if name != "all.h"))


main()
