"""One build that edits and links a program again and again, and harms the cache in between."""

import contextlib
import os
import random
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from .programs import Program, reference

UNCHANGED_CHANCE = 0.15
KILL_CHANCE = 0.2
DAMAGE_CHANCE = 0.2
UPKEEP_CHANCE = 0.1
UPKEEP = [["prune"], ["prune", "--policy", "cache_size_files=20"], ["verify"], ["clear"]]
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
HANG_SECONDS = 300


class Builder:
    def __init__(self, relto: Path, folder: Path, environment: dict[str, str], seed: str) -> None:
        self.relto, self.folder, self.environment = relto, folder, environment
        self.dice = random.Random(seed)
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        # Kills are spread over the time that a link has lately taken.
        self.usual_seconds = 0.1
        folder.mkdir()

    def run(self, links: int) -> None:
        """Goes on until `links` links have ended undisturbed, or one has gone wrong."""
        program = Program.pick(self.dice)
        while links > 0 and not self.faults:
            is_new = self.dice.random() < 0.2
            if is_new:
                program = Program.pick(self.dice)
            elif self.dice.random() > UNCHANGED_CHANCE:
                program = program.edited(self.dice)
            is_killed = self.dice.random() < KILL_CHANCE
            self.link(program, is_killed)
            links -= not is_killed
            if self.dice.random() < DAMAGE_CHANCE:
                self.damage(random.Random(self.dice.random()))
            if self.dice.random() < UPKEEP_CHANCE:
                command = [str(self.relto), "cache", *self.dice.choice(UPKEEP)]
                subprocess.run(command, env=self.environment, stdout=subprocess.DEVNULL, check=True)
                self.counts["prunings"] += 1

    def link(self, program: Program, is_killed: bool) -> None:
        output, start = self.folder / "out", time.monotonic()
        output.unlink(missing_ok=True)
        program.write(self.folder)
        backend = self.dice.choice(["auto", "lld", "clang"])
        eager = self.dice.choice(["", "1"])
        link = subprocess.Popen(
            [self.relto, *program.arguments()],
            cwd=self.folder,
            env={**self.environment, "RELTO_BACKEND": backend, "RELTO_EAGER": eager},
            stderr=subprocess.PIPE,
            process_group=0,
        )
        sent = self.kill(link.pid) if is_killed else 0
        try:
            printed = link.communicate(timeout=HANG_SECONDS)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            link.kill()
            link.wait()
            self.faults.append(f"{program} hung")
            return
        if link.returncode not in (0, -sent):
            self.faults.append(f"{program} ended with {link.returncode}: {printed}")
        elif link.returncode == 0 or output.exists():
            self.counts["compared"] += 1
            if output.read_bytes() != reference(program):
                self.counts["wrong"] += 1
                self.faults.append(f"{program} differs from plain lld's output: {output}")
        self.counts["killed"] += link.returncode < 0
        if not is_killed:
            self.usual_seconds += (time.monotonic() - start - self.usual_seconds) / 4

    def kill(self, pid: int) -> int:
        """The process is not yet reaped, so its id is still its own."""
        sent, send = self.dice.choice(SIGNALS), self.dice.choice([os.kill, os.killpg])
        time.sleep(self.dice.random() * self.usual_seconds)
        send(pid, sent)
        return sent

    def damage(self, dice: random.Random) -> None:
        """Flips a bit of an entry, cuts it short, or gives it another's content."""
        with contextlib.suppress(FileNotFoundError, IndexError, ValueError):
            entries = list(Path(self.environment["RELTO_CACHE_DIR"]).glob("v1/entries/*/*"))
            entry = dice.choice(entries)
            content = bytearray(entry.read_bytes())
            place = dice.randrange(len(content))
            match dice.randrange(3):
                case 0:
                    content[place] ^= 1 << dice.randrange(8)
                case 1:
                    del content[place:]
                case _:
                    content[:] = dice.choice(entries).read_bytes()
            # By rename, as a running link may hold a checked copy as one of its inputs.
            draft = self.folder / "damaged"
            draft.write_bytes(content)
            draft.replace(entry)
            self.counts["damaged"] += 1
