"""What delay and backlash cost a script, and whether its exported actions still replay alike."""

import tempfile
from collections import Counter
from pathlib import Path

from foldline.jobs.attempts.simulate import run_attempts
from scripts.check_tasks import job_for, replays_alike

_ALL = (
    "command_delay = [0.08, 0.15], backlash_deg = [0.6, 3], encoder_step_deg = 0.0879, "
    "encoder_noise_deg = 0.03"
)
CASES = [
    ("fold_towel", "so101", _ALL),
    ("straighten_rope", "so101", _ALL),
    ("straighten_rope", "so101", ""),
    ("fold_towel", "aloha", _ALL),
    ("fold_towel", "so101", ""),
    ("fold_towel", "aloha", ""),
]


def yields(attempts: int, seed: int) -> None:
    for task, rig, faults in CASES:
        job = job_for(task, f"rig={rig}", f"seed={seed}", f"sensors={{{faults}}}")
        results = [run_attempts(job, [index])[0] for index in range(attempts)]
        counts = Counter(verdict or "accepted" for _, verdict, _ in results)
        line = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        if faults and (task, rig) == CASES[0][:2]:
            with tempfile.TemporaryDirectory() as scratch:
                alike = sum(replays_alike(job, each, Path(scratch, str(n))) for n, each in enumerate(results))
            line += f"; {alike} replay alike"
        print(f"{task} on {rig} with {faults or 'no faults'}: {line}", flush=True)
