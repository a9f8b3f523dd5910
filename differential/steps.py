"""What happens between two links: an edit, or something that a replay must not be fooled by."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from .edits import Editor
from .model import Program
from .moves import Mover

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
class Profiles:
    """The texts that the compiler and the linker are given."""

    compile: str = ""
    link: str = ""


@dataclass(frozen=True)
class Step:
    name: str
    program: Program
    layout: Layout = Layout()
    profiles: Profiles = Profiles()
    command: str = ""
    """For bash in the link's folder, before the files that differ are written. It may fail."""
    keeps_times: bool = False
    """Whether those files are overwritten in place, and get their old times back."""
    is_exact: bool = False
    """Whether an inexact series makes this one link in the exact mode."""


class Stepper:
    def __init__(self, editor: Editor, train: Callable[[Program], str]) -> None:
        self.editor, self.random, self.config = editor, editor.random, editor.generator.config
        self.mover, self.train = Mover(editor), train
        profile = train(editor.program)
        self.steps = [Step("first", editor.program, profiles=Profiles(profile, profile))]

    def series(self, length: int) -> tuple[Step, ...]:
        moves = self.edits() | (self.disturbances() if "replay" in self.config else {})
        while len(self.steps) < length:
            if self.steps[-1].command == WAIT:
                move = self.random.choice((self.same_size_and_time, self.swap_names))
            else:
                move = self.random.choices(list(moves), list(moves.values()))[0]
            self.steps.append(replace(move(), name=move.__name__.replace("_", "-")))
        return tuple(self.steps)

    def edits(self) -> dict[Callable[[], Step], float]:
        is_inexact = "inexact" in self.config
        # Without debug information, a move seldom changes the bitcode.
        moving = (1.5 if is_inexact else 4) if "debug" in self.config else 0
        return {
            self.edit: 7 - moving,
            self.move_lines: moving,
            self.edit_and_move: 1.5,
            self.retrain: 0.4 if "profile" in self.config else 0,
            self.exact_link: 0.6 if is_inexact else 0,
        }

    def disturbances(self) -> dict[Callable[[], Step], float]:
        return {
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

    @property
    def layout(self) -> Layout:
        return self.steps[-1].layout

    def nothing(self) -> Step:
        return Step("", self.editor.program, self.layout, self.steps[-1].profiles)

    def after(self, command: str) -> Step:
        return replace(self.nothing(), command=command)

    def laid_out(self, layout: Layout) -> Step:
        return replace(self.nothing(), layout=layout)

    def edit(self) -> Step:
        self.editor.edit()
        return self.nothing()

    def move_lines(self) -> Step:
        for _ in range(self.random.choice((1, 1, 1, 2, 3))):
            self.mover.move()
        return self.nothing()

    def edit_and_move(self) -> Step:
        self.editor.edit()
        return self.move_lines()

    def retrain(self) -> Step:
        """If only the linker gets the new profile, no bitcode changes."""
        new = self.train(self.editor.program)
        compiled = self.random.choice((new, self.steps[-1].profiles.compile))
        return replace(self.nothing(), profiles=Profiles(compiled, new))

    def exact_link(self) -> Step:
        """Of the inputs that were just linked inexactly, so their entries are there to misuse."""
        return replace(self.nothing(), is_exact=True)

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
