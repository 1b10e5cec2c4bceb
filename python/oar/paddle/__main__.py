"""Runs a Python program with Oar in place of Paddle, also in the processes that it starts.

Usage: python -m oar.paddle SCRIPT [ARGS]
       python -m oar.paddle -m MODULE [ARGS]
"""

import os
import runpy
import sys

from oar.paddle import install


def _install_for_children() -> None:
    """multiprocessing passes on `sys.path`, and other ways to start Python pass PYTHONPATH."""
    shims = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_shims")
    sys.path.insert(0 if sys.flags.safe_path else 1, shims)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [shims, os.environ.get("PYTHONPATH")]))


def main(args: list[str]) -> int:
    if args[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return 0
    is_module = len(args) > 1 and args[0] == "-m"
    if not is_module and (not args or not os.path.exists(args[0])):
        print(f"oar.paddle: there is no script {args[0]!r}" if args else __doc__, file=sys.stderr)
        return 2
    install()
    _install_for_children()
    sys.argv = args[is_module:]
    if is_module:
        runpy.run_module(args[1], run_name="__main__", alter_sys=True)
    else:
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(args[0]))
        runpy.run_path(args[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
