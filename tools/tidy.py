"""tidy.py BUILD [PATH...]: runs clang-tidy once on each C file, or on those under the paths."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main(build: Path, paths: list[Path]) -> bool:
    # A vector kernel has a command for each instruction set. The first, the baseline's, serves.
    commands = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        source = Path(command["file"])
        if any(map(source.is_relative_to, paths)) and not source.is_relative_to(build):
            commands.setdefault(source, command)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def is_clean(source: Path) -> bool:
            command = ["clang-tidy", "--quiet", "-p", folder, str(source)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                print(done.stdout or done.stderr, flush=True)
            return done.returncode == 0

        results = list(pool.map(is_clean, commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return bool(results) and all(results)


if __name__ == "__main__":
    build, *paths = (Path(arg).resolve() for arg in sys.argv[1:])
    sys.exit(not main(build, paths or [ROOT]))
