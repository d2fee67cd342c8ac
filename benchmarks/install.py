"""Install as a new user would, and measure the size, and run both demos.

    python -m benchmarks.install

A wheel of the working tree, and the last commit by its git URL, each go into a fresh environment
outside the checkout. The demo's time includes compiling, since no cache exists yet.
"""

import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
# These would let the new environment find the checkout's code, or its compiled kernels.
_SHORTCUTS = ("PYTHONPATH", "NUMBA_CACHE_DIR")


def run(folder: Path, *command: str | Path) -> str:
    variables = {name: value for name, value in os.environ.items() if name not in _SHORTCUTS}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def new_environment(folder: Path) -> Path:
    """Make one in the folder, and return where its programs are."""
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    return folder / "venv" / "bin"


def megabytes(folder: Path) -> float:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files) / 1e6


def measure(route: str, requirement: str | Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs = new_environment(folder)
        run(folder, programs / "pip", "install", requirement)
        size = megabytes(programs.parent)
        started = time.perf_counter()
        printed = run(folder, programs / "fetchfe", "demo")
        seconds = time.perf_counter() - started
        related = run(folder, programs / "fetchfe", "demo", "--related", "--folder", "related")
    print(*(text.partition("Next, try")[0].rstrip() for text in (printed, related)), sep="\n\n")
    print(f"{route}: {size:,.0f} MB installed, first demo in {seconds:.0f} s\n", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(folder, new_environment(folder) / "pip", "wheel", "--no-deps", CHECKOUT)
        (wheel,) = folder.glob("*.whl")
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)
        measure("wheel", wheel)
    measure("git URL", f"git+{CHECKOUT.as_uri()}")


if __name__ == "__main__":
    main()
