"""Install the committed code as users do, away from the checkout, and run the demo.

    python -m scripts.check_install python3.11 python3.12

Each interpreter gets a new environment for the wheel and another for git. Neither has pins or extras.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
EMBEDDINGS = "coverage run --reference run-recordings --out report --embeddings facebook/dinov2-small"
VACE = "generate run.toml --out vace --set craft.backend=vace --set craft.vace.device=cpu"


def run(*words: object, folder: Path, status: int = 0) -> str:
    """Gives its stderr. Any other exit status ends the check."""
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{shlex.join(done.args)} ended with {done.returncode}:\n{done.stderr[-3000:]}")
    return done.stderr


def try_out(python: str, requirement: str, folder: Path) -> str:
    """Install into a new environment in `folder`, and use it there."""
    began, tools = time.monotonic(), folder / "env/bin"
    run(python, "-m", "venv", "env", folder=folder)
    run(tools / "pip", "install", "--no-compile", requirement, folder=folder)
    installed = time.monotonic()
    for line in ("examples", "demo --out run"):
        run(tools / "foldline", *line.split(), folder=folder)
    summary = json.loads((folder / "run/summary.json").read_text())
    report = json.loads((folder / "run/report/report.json").read_text())

    remedies = {
        run(tools / "foldline", *line.split(), folder=folder, status=2).partition("Run: ")[2].strip()
        for line in (EMBEDDINGS, VACE)
    }
    if len(remedies) != 1 or "" in remedies:
        sys.exit(f"Without the extra, the errors gave these commands: {remedies}")
    run(*shlex.split(remedies.pop()), folder=folder)
    run(tools / "python", "-c", "import transformers, accelerate, ftfy", folder=folder)
    return (
        f"installed in {installed - began:.0f} s; {summary['exported']} episodes exported, "
        f"{report['n_synthetic']} scored; the missing extra's command works"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+")
    pythons = parser.parse_args().pythons
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch)
        run("git", "clone", ROOT, "clone", folder=built)
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./clone", folder=built)
        sources = {"wheel": str(next(built.glob("*.whl"))), "git": f"git+{ROOT.as_uri()}"}
        for python in pythons:
            for name, requirement in sources.items():
                with tempfile.TemporaryDirectory() as folder:
                    print(f"{python}, {name}: {try_out(python, requirement, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
