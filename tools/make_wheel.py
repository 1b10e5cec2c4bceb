"""make_wheel.py DIST: builds the source archive, and from it a wheel that needs no system package.

It runs on Debian or Ubuntu, whose packages supply the licences of the libraries that it bundles.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_INSTALLED_BYTES = 8 << 20


def run(*args: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *args], check=True)


def add_licences(tree: Path) -> None:
    (licences,) = tree.glob("*.dist-info/licenses")
    for library in tree.glob("*.libs/*"):
        original = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name)  # auditwheel adds a hash
        owners = subprocess.check_output(["dpkg-query", "--search", f"*/{original}"], text=True)
        package = owners.partition(":")[0]
        shutil.copy(f"/usr/share/doc/{package}/copyright", licences / f"{package}.txt")


def main(dist: Path, work: Path) -> None:
    run("build", "--outdir", work, ROOT)
    run("auditwheel", "repair", "--wheel-dir", work / "repaired", *work.glob("*.whl"))
    (wheel,) = work.glob("repaired/*.whl")
    run("wheel", "unpack", "--dest", work / "tree", wheel)
    (tree,) = work.glob("tree/*")
    add_licences(tree)
    dist.mkdir(parents=True, exist_ok=True)
    run("wheel", "pack", "--dest-dir", dist, tree)
    for archive in work.glob("*.tar.gz"):
        shutil.copy(archive, dist)

    with zipfile.ZipFile(dist / wheel.name) as packed:
        size = sum(entry.file_size for entry in packed.infolist())
    print(f"{dist / wheel.name}: {size / 2**20:.1f} MiB installed")
    if size > MOST_INSTALLED_BYTES:
        sys.exit(f"that is over the limit of {MOST_INSTALLED_BYTES >> 20} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
