"""A LeRobot checkpoint as an `Actor`. It has its own process, since LeRobot's pins conflict with ours."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from gymnasium import spaces
from numpy.typing import ArrayLike

from foldline.datasets.episode import ACTION
from foldline.errors import BadInput
from foldline.evaluation import lerobot_server
from foldline.evaluation.observations import Observation

if TYPE_CHECKING:  # It loads the solver.
    from foldline.evaluation.envs import TaskEnv

_WITHIN = ("", "pretrained_model", "last/pretrained_model", "checkpoints/last/pretrained_model")
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def find_checkpoint(folder: Path) -> Path | None:
    """The policy's own folder, given that, a checkpoint, or all that `lerobot-train` wrote."""
    found = (folder / inner for inner in _WITHIN)
    return next(
        (
            each
            for each in found
            if (each / "config.json").is_file() and (each / "model.safetensors").is_file()
        ),
        None,
    )


class LeRobotActor:
    """`lerobot_actor` makes one."""

    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes], checkpoint: Path) -> None:
        self._requests, self._answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        self._process, self._log, self._checkpoint = process, log, checkpoint
        self.shapes = {key: tuple(shape.tolist()) for key, shape in self._answer().items()}
        """Of each feature that the policy reads, and of its action. A picture's channels come first."""

    def begin(self, instruction: str) -> None:
        """Reset the policy."""
        self._ask({"task": instruction})

    def __call__(self, observation: Observation) -> ArrayLike:
        self._ask({key: observation[key] for key in self.shapes.keys() - {ACTION}})
        return cast(ArrayLike, self._answer()["action"])

    def _ask(self, message: Mapping[str, Any]) -> None:
        with suppress(BrokenPipeError):  # The answer that does not come says why.
            lerobot_server.send(self._requests, message)

    def _answer(self) -> dict[str, Any]:
        if (message := lerobot_server.receive(self._answers)) is not None:
            return message
        self._process.wait()
        self._log.seek(0)
        cause = self._log.read().decode(errors="replace").strip().rpartition("\n")[2] or "it said nothing"
        raise BadInput(
            f"{self._checkpoint}: LeRobot could not run this ({cause}). "
            "Give --python the interpreter of the environment that trained it."
        )


@contextmanager
def lerobot_actor(checkpoint: Path, python: str | Path, env: "TaskEnv") -> Iterator[LeRobotActor]:
    """Load the checkpoint with the interpreter `python`, and check that it suits `env`."""
    # Without -P, this package's folders would come first on that interpreter's path.
    command = [str(python), "-P", lerobot_server.__file__, str(checkpoint)]
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=OFFLINE | dict(os.environ),
            )
        except OSError as error:
            raise BadInput(
                f"--python {python}: {error.strerror}. Give the python of LeRobot's environment."
            ) from error
        with suppress(BrokenPipeError), process:
            try:
                _check(actor := LeRobotActor(process, log, checkpoint), env, checkpoint)
                yield actor
            finally:
                process.kill()


def _check(actor: LeRobotActor, env: "TaskEnv", checkpoint: Path) -> None:
    features = {**cast(spaces.Dict, env.observation_space), ACTION: env.action_space}
    shapes = {key: space.shape or () for key, space in features.items()}
    offered = {key: (shape[2], *shape[:2]) if len(shape) == 3 else shape for key, shape in shapes.items()}
    for key, shape in actor.shapes.items():
        if offered.get(key) != shape:
            has = f"has it as {list(offered[key])}" if key in offered else "has no such thing"
            raise BadInput(
                f"{checkpoint}: this policy takes {key} as {list(shape)}, and the environment {has}. "
                "Give the run or the recipe that made its training data."
            )
