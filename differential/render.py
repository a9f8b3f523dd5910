"""Writes a program's sources."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from string import Template

from .config import Config
from .lines import filler, line_after, spaced
from .model import HEADER, Definition, Module, Program, Spelling, Term, reaches
from .preludes import C_PRELUDE, COROUTINES, PADDING, PANIC, RUST_PRELUDE

C_LINKAGES = {
    "": "",
    "static": "static",
    "hidden": '__attribute__((visibility("hidden")))',
    "protected": '__attribute__((visibility("protected")))',
    "weak": "__attribute__((weak))",
}


@dataclass(frozen=True)
class Unit:
    module: Module
    source: str
    files: dict[str, str]
    """The source and everything that compiling it reads."""


def above(definition: Definition) -> str:
    return definition.directive + filler(definition.blank_lines)


def ballast(definition: Definition) -> str:
    return f"r = {'blend(' * definition.cost}r{')' * definition.cost};" * bool(definition.cost)


class Sources:
    def __init__(self, program: Program, config: Config) -> None:
        self.program, self.config = program, config
        self.by_id = {each.id: (module, each) for module, each in program.definitions()}
        self.names: dict[int, str] = {}
        for module in program.modules:
            self.name_definitions(module)

    def name_definitions(self, module: Module) -> None:
        stems = Counter(each.stem for each in module.definitions if each.is_local)
        symbols = set()
        for each in module.definitions:
            if each.kind.symbol in symbols:
                del self.by_id[each.id]
            elif each.kind.symbol:
                symbols.add(each.kind.symbol)
            # A helper such as an alias's target is external, and takes its name from this one.
            is_plain = each.is_local and stems[each.stem] == 1 and each.kind.name != "alias"
            unique = "" if is_plain and module.language != HEADER else each.id
            self.names[each.id] = each.kind.symbol or f"{each.stem}{unique}"

    def units(self) -> list[Unit]:
        header = self.program.modules[0]
        shared = {"all.h": self.header(header.definitions) + f"// {header.comment}\n"}
        return [Writer(self, module).unit(shared) for module in self.program.units]

    def header(self, definitions: Iterable[Definition]) -> str:
        prelude = C_PRELUDE + COROUTINES * ("coroutines" in self.config)
        top = filler(self.program.modules[0].top)
        return top + prelude + "".join(map(self.in_header, definitions))

    def line_of(self, module: Module, definition: Definition) -> int:
        if module.language == HEADER:
            earlier = module.definitions[: module.definitions.index(definition)]
            return line_after(self.header(earlier) + above(definition)) + definition.kind.is_cxx
        writer = Writer(self, module)
        writer.unit({})
        return writer.line_of(definition)

    def next_of_kind(self, definition: Definition) -> Definition:
        alike = (each for _, each in self.by_id.values() if each.kind is definition.kind)
        return min(alike, key=lambda each: (each.id <= definition.id, each.id), default=definition)

    def in_header(self, definition: Definition) -> str:
        text = spaced(self.fill(definition.kind.c.definition, definition, "c"), definition.gaps)
        guarded = f"#ifdef __cplusplus\n{text}\n#endif" if definition.kind.is_cxx else text
        return f"{above(definition)}{guarded}\n"

    def fill(self, text: str, of: Definition, language: str, body: str = "", k: int = 1) -> str:
        if language == "rs":
            linkage = "" if of.is_local else "#[no_mangle] pub"
            attribute = f"#[{of.attribute}]"
        else:
            linkage, attribute = C_LINKAGES[of.linkage], f"__attribute__(({of.attribute}))"
        return (
            Template(text)
            .substitute(
                name=self.names[of.id],
                id=of.id,
                other=self.next_of_kind(of).id if "$other" in text else 0,
                n=of.n,
                trait=of.trait,
                ballast=ballast(of),
                type=of.type,
                linkage=linkage,
                attribute=attribute if of.attribute else "",
                body=body,
                k=k,
            )
            .lstrip()
        )


class Writer:
    """One module's text. Whatever a body names is declared or defined just before it."""

    def __init__(self, sources: Sources, module: Module) -> None:
        self.sources, self.module, self.language = sources, module, module.language
        self.is_rust = module.language == "rs"
        self.lines = [filler(module.top) + (RUST_PRELUDE if self.is_rust else '#include "all.h"')]
        self.starts: dict[int, int] = {}
        self.headers: dict[str, str] = {}
        self.declared: set[str] = set()
        self.defined: set[int] = set()
        self.own = [each for each in module.definitions if each.id in sources.by_id]

    def unit(self, shared: dict[str, str]) -> Unit:
        calls = [] if self.is_rust else [*self.write_literals(), *self.write_padding()]
        for definition in self.own:
            self.define(definition)
        self.write_report(calls)
        if self.module.name == "m0":
            self.write_entry()
        if self.module.comment:
            self.lines.append(f"// {self.module.comment}")
        source, text = f"{self.module.name}.{self.language}", "\n".join(self.lines) + "\n"
        others = {} if self.is_rust else self.headers | shared
        return Unit(self.module, source, {source: text, **others})

    def line_of(self, definition: Definition) -> int:
        earlier = [] if definition.has_own_header else self.lines[: self.starts.get(definition.id)]
        return line_after("\n".join([*earlier, self.lead(definition)]))

    def lead(self, definition: Definition) -> str:
        if self.is_rust:
            return filler(definition.blank_lines)
        return self.pin(definition) + above(definition)

    def spelling(self, definition: Definition) -> Spelling:
        spelling = definition.kind.spelling(self.language)
        assert spelling
        return spelling

    def with_c_linkage(self, text: str, is_cxx: bool = False) -> str:
        return f'extern "C" {{ {text} }}' if self.language == "cc" and not is_cxx else text

    def pin(self, definition: Definition) -> str:
        is_pinned = "pinned-lines" in self.sources.config and not self.is_rust
        return f"#line {definition.id * 20}\n" if is_pinned else ""

    def declare(self, definition: Definition) -> None:
        text = self.sources.fill(self.spelling(definition).declaration, definition, self.language)
        if text not in self.declared:
            self.declared.add(text)
            self.lines.append(
                self.pin(definition) + self.with_c_linkage(text, definition.kind.is_cxx)
            )

    def define(self, definition: Definition) -> None:
        if definition.id in self.defined:
            return
        self.defined.add(definition.id)
        terms = definition.terms if definition.kind.has_body else ()
        values = list(filter(None, (self.expression(definition, term) for term in terms)))
        if self.is_rust:
            steps = [f"r = r.wrapping_mul(31) ^ ({value});" for value in values]
            body = "\n  ".join([" let mut r = x;", *steps, "r "])
        else:
            steps = [f"r = r * 31 + (u32)({value});" for value in values]
            body = "\n  ".join([" u32 r = x;", *steps, f"{ballast(definition)} return r; "])
        template = self.spelling(definition).definition
        # C++ makes a constant static unless it was declared.
        if not definition.is_local and not self.is_rust and "const " in template:
            self.declare(definition)
        text = self.sources.fill(template, definition, self.language, body)
        text = spaced(self.with_c_linkage(text, definition.kind.is_cxx), definition.gaps)
        text = self.lead(definition) + text
        self.starts[definition.id] = len(self.lines)
        if definition.has_own_header and not self.is_rust:
            self.headers[f"d{definition.id}.h"] = text + "\n"
            text = f'#include "d{definition.id}.h"'
        self.lines.append(text)

    def expression(self, user: Definition, term: Term) -> str | None:
        if term.target is None:
            return Template(term.expression).substitute(k=term.n)
        found = self.sources.by_id.get(term.target)
        if not found or not reaches(self.module, user, *found):
            return None
        return self.use(*found, term.use, term.n)

    def use(self, home: Module, target: Definition, use: int, k: int) -> str:
        if home.name == self.module.name and (target.is_local or self.is_rust):
            self.define(target)
        elif home.language != HEADER:
            self.declare(target)
        uses = self.spelling(target).uses
        text = uses[use % len(uses)]
        if "$other" in text:
            self.declare(self.sources.next_of_kind(target))
        return self.sources.fill(text, target, self.language, k=k)

    def write_literals(self) -> list[str]:
        """On one line whatever their number, so that nothing moves."""
        name, count = f"greet_{self.module.name}", self.module.literals
        notes = "".join(f'note("greeting {n}"); ' for n in range(count))
        text = f"__attribute__((noinline)) u32 {name}(void) {{ {notes}return 0; }}"
        self.lines.append(text if count else "")
        return [f"{name}()"] * bool(count)

    def write_padding(self) -> list[str]:
        name, count = f"pad_{self.module.name}_", self.module.padding
        self.lines += (PADDING.format(name=f"{name}{n}", n=n) for n in range(count))
        if not count:
            return []
        # Bytes cost far less to compile than code.
        self.lines.append(f'static const char {name}[] = "{"0123456789" * 300 * count}";')
        return [f"{name}[x]", *(f"{name}{n}(x)" for n in range(count))]

    def write_report(self, calls: list[str]) -> None:
        """Keeps definitions alive and prints them. Nobody can import it."""
        shown = [each for each in self.own if each.is_shown and self.spelling(each).uses]
        values = [*(self.use(self.module, each, 0, 1) for each in shown), *calls]
        body = "".join(f"\n  show({value});" for value in values)
        name = f"report_{self.module.name}"
        if self.is_rust:
            head = f'#[no_mangle] #[inline(never)] pub unsafe extern "C" fn {name}(x: u32)'
        else:
            head = f"__attribute__((noinline)) void {name}(u32 x)"
        self.lines.append(self.with_c_linkage(f"{head} {{{body} }}"))

    def write_entry(self) -> None:
        config = self.sources.config
        reports = sorted(f"report_{module.name}" for module in self.sources.program.units)
        text = "".join(f"void {report}(u32); " for report in reports) + "\n"
        calls = "".join(f"{report}(x); " for report in reports)
        if "trap-function" in config:
            text += PANIC
            calls += "if (x > 99) panic(); if (x == 6) __builtin_trap(); "
        attribute = "amdgpu_kernel" if "amdgpu" in config else 'visibility("default")'
        text += f"__attribute__(({attribute})) void entry(u32 x) {{ {calls}}}"
        self.lines.append(self.with_c_linkage(text))
