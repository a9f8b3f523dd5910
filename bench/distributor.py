#!/usr/bin/env python3
"""The least that lld's DTLTO needs of a distributor: runs its jobs on the local cores."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> None:
    plan = json.loads(Path(sys.argv[-1]).read_text())
    commands = [plan["common"]["args"] + job["args"] for job in plan["jobs"]]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(subprocess.check_call, commands))


if __name__ == "__main__":
    main()
