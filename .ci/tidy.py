"""Runs clang-tidy on the sources that build/ has compiled, and remembers which passed.

    python .ci/tidy.py [FILE ...]

A verdict is kept under a hash of all that it rests on: the tool, its configuration, the compile command, and the
contents of the source and of each header of ours that it includes. Only passes are kept.
"""

import concurrent.futures
import functools
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CHECKED = [ROOT / "lib", ROOT / "python", ROOT / "tools"]
VERDICTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tilewright-tidy")
TIDY = "clang-tidy-22"


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_by_source() -> dict[Path, list[Path]]:
    """Our files that each source was compiled from, as Ninja recorded them."""
    listing = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    found = {}
    for record in listing.split("\n\n"):
        paths = [Path(os.path.normpath(BUILD / line.strip())) for line in record.splitlines()[1:]]
        ours = [path for path in paths if path.is_relative_to(ROOT) and path.suffix != ".pch"]
        if sources := [path for path in ours if path.suffix == ".cpp"]:
            found[sources[0]] = ours
    return found


def check(source: Path, verdict: Path) -> bool:
    result = subprocess.run([TIDY, "-p", BUILD, "--quiet", source], capture_output=True, text=True)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    else:
        verdict.touch()
    return result.returncode == 0


def main() -> int:
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or CHECKED
    common = [subprocess.check_output([TIDY, "--version"], text=True), content_hash(ROOT / ".clang-tidy")]
    inputs = inputs_by_source()
    VERDICTS.mkdir(parents=True, exist_ok=True)

    verdicts = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if any(source.is_relative_to(place) for place in wanted):
            if source not in inputs:
                sys.exit(f"{source} has not been compiled; run ./dev build first")
            contents = [content_hash(path) for path in inputs[source]]
            key = json.dumps([common, entry["command"].replace(str(ROOT), ""), contents])
            verdicts[source] = VERDICTS / hashlib.sha256(key.encode()).hexdigest()

    pending = {source: verdict for source, verdict in verdicts.items() if not verdict.exists()}
    print(f"clang-tidy: checking {len(pending)} of {len(verdicts)} files", flush=True)
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, pending, pending.values()))) else 1


if __name__ == "__main__":
    sys.exit(main())
