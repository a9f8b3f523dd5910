"""What happens between two links: an edit, or something that a replay must not be fooled by."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from .edits import Editor
from .model import Program

# Longer than any file system's time stamps are coarse, so that relto comes to trust them.
WAIT = "sleep 2.1"
DAMAGE = (
    'printf \'\\125\\252\' | dd of="$file" bs=1 seek=$(({} % $(stat -c %s "$file"))) conv=notrunc'
)
KEEPING_TIME = 'touch -r "$file" time; {}; touch -r time "$file"; rm time'
PRIVATE_FILES = '"$RELTO_CACHE_DIR"/v1/links/*/llvmcache-{}*'


@dataclass(frozen=True)
class Layout:
    """The link's inputs beside the program's modules. Each number ends up in the output."""

    setting: int = 1
    script: int = 1
    library: int = 1
    has_earlier_library: bool = False
    is_swapped: bool = False
    """Whether the objects of `SWAPPED` have each other's names."""


SWAPPED = ("m0.o", "m1.o")
SWAP = "mv {0} swap && mv {1} {0} && mv swap {1}".format(*SWAPPED)


@dataclass(frozen=True)
class Step:
    name: str
    program: Program
    layout: Layout = Layout()
    command: str = ""
    """For bash in the link's folder, before the files that differ are written. It may fail."""
    keeps_times: bool = False
    """Whether those files are overwritten in place, and get their old times back."""


class Stepper:
    def __init__(self, editor: Editor) -> None:
        self.editor, self.random, self.config = editor, editor.random, editor.generator.config
        self.steps = [Step("first", editor.program)]

    def series(self, length: int) -> tuple[Step, ...]:
        moves: dict[Callable[[], Step], float] = {
            self.edit: 8,
            self.nothing: 2,
            self.rewrite: 1,
            self.same_size_and_time: 3,
            self.earlier_library: 1.5,
            self.response_file: 1,
            self.script: 1,
            self.delete_output: 1,
            self.damage_output: 1,
            self.undo: 2,
            self.swap_names: 1,
            self.swap_contents: 1,
            self.add_file: 1,
            self.damage_private_file: 2,
            self.remove_private_file: 1,
            self.wait: 3 if "patient" in self.config else 0,
        }
        while len(self.steps) < length:
            if "replay" not in self.config:
                move = self.edit
            elif self.steps[-1].command == WAIT:
                move = self.random.choice((self.same_size_and_time, self.swap_names))
            else:
                move = self.random.choices(list(moves), list(moves.values()))[0]
            self.steps.append(replace(move(), name=move.__name__.replace("_", "-")))
        return tuple(self.steps)

    @property
    def layout(self) -> Layout:
        return self.steps[-1].layout

    def nothing(self) -> Step:
        return Step("", self.editor.program, self.layout)

    def after(self, command: str) -> Step:
        return replace(self.nothing(), command=command)

    def laid_out(self, layout: Layout) -> Step:
        return replace(self.nothing(), layout=layout)

    def edit(self) -> Step:
        self.editor.edit()
        return self.nothing()

    def edited(self, program: Program) -> Step:
        self.editor.history.append(program)
        return self.nothing()

    def undo(self) -> Step:
        return self.edited(self.editor.history[-2:][0])

    def add_file(self) -> Step:
        return self.edited(self.editor.add_module())

    def wait(self) -> Step:
        return self.after(WAIT)

    def rewrite(self) -> Step:
        file = f"{self.random.choice(self.editor.program.units).name}.o"
        back = self.random.choice((f"mv draft {file}", f"cat draft >{file}; rm draft"))
        return self.after(f"cp {file} draft; {back}")

    def same_size_and_time(self) -> Step:
        """A digit changes. In bitcode that usually keeps the size too."""
        changes = (self.response_file, self.script, self.library, self.value, self.value)
        return replace(self.random.choice(changes)(), keeps_times=True)

    def value(self) -> Step:
        return self.edited(self.editor.change_value())

    def another(self, number: int) -> int:
        return self.random.choice([other for other in range(1, 6) if other != number])

    def response_file(self) -> Step:
        return self.laid_out(replace(self.layout, setting=self.another(self.layout.setting)))

    def script(self) -> Step:
        return self.laid_out(replace(self.layout, script=self.another(self.layout.script)))

    def library(self) -> Step:
        return self.laid_out(replace(self.layout, library=self.another(self.layout.library)))

    def earlier_library(self) -> Step:
        has_one = self.layout.has_earlier_library
        return self.laid_out(replace(self.layout, has_earlier_library=not has_one))

    def swap_contents(self) -> Step:
        return self.laid_out(replace(self.layout, is_swapped=not self.layout.is_swapped))

    def swap_names(self) -> Step:
        return replace(self.swap_contents(), command=SWAP)

    def delete_output(self) -> Step:
        return self.after("rm out")

    def damage(self) -> str:
        flip = DAMAGE.format(self.random.randrange(10**6))
        cut = f'truncate -cs {self.random.choice((0, 100))} "$file"'
        return self.random.choice((flip, KEEPING_TIME.format(flip), cut))

    def damage_output(self) -> Step:
        return self.after(f"file=out; {self.damage()}")

    def damage_private_file(self) -> Step:
        return self.in_private_folder(self.damage())

    def remove_private_file(self) -> Step:
        return self.in_private_folder('rm "$file"')

    def in_private_folder(self, command: str) -> Step:
        """Harms all its files or about half, and changes an input so that lld must run."""
        files = PRIVATE_FILES.format(self.random.choice(("", "[0-7]")))
        step = self.random.choice((self.edit, self.response_file))()
        loop = f'for file in {files}; do [ -f "$file" ] || continue; {command}; done'
        return replace(step, command=loop)
