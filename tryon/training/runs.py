"""A run's folder: its state, weights and sheets, and the record by which it is resumed only as the same run."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from tryon.errors import TryOnError
from tryon.io import checkpoints
from tryon.io.fingerprints import differences, fingerprint
from tryon.io.storage import check_own, replacing

KIND = "training state"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    folder: Path
    name: str
    steps: int
    inputs: Mapping[str, object]  # all else that decides the weights

    @property
    def weights(self) -> Path:
        return self.folder / f"{self.name}.safetensors"

    @property
    def state(self) -> Path:
        return self.folder / f"{self.name}-state.safetensors"

    def sheet(self, step: int) -> Path:
        return self.folder / f"{self.name}-{step:06}.png"

    def check(self) -> None:
        """Refuse a folder that holds another run, or other files under this run's names."""
        command = f"train {self.name}"
        check_own([self.state], lambda path: checkpoints.kind_of(path) == KIND, command)
        record = self._record()
        done = record.get("step", 0)
        names = (re.fullmatch(rf"{self.name}-(\d{{6,}})\.png", path.name) for path in self.folder.glob("*.png"))
        check_own([self.folder / name[0] for name in names if name and int(name[1]) > done], lambda _: False, command)
        if record and "inputs" not in record:
            recorded = checkpoints.settings_of(self.weights) if self.weights.exists() else {}
        else:
            check_own([self.weights], lambda path: fingerprint(path) in record.get("exported", []), command)
            recorded = record.get("inputs", {})
        if changes := differences(recorded, self.inputs):
            raise TryOnError(
                f"{self.folder} holds a run with other inputs ({changes}): "
                "give the same ones to resume it, or choose another output folder."
            )
        if done >= self.steps != record.get("steps"):
            raise TryOnError(
                f"{self.folder} holds a run that has done {done} steps: "
                "ask for more --steps to go on with it, or choose another output folder."
            )

    def resumed(self) -> tuple[dict[str, Tensor], int]:
        tensors, record = checkpoints.load(self.state, KIND)
        if "inputs" not in record:
            log.warning("%s is from before runs recorded their inputs: it goes on with these.", self.state)
        return tensors, record["step"]

    def save(self, step: int, tensors: Mapping[str, Tensor], export: Callable[[Path], None]) -> None:
        """The state names the new weights and the last ones, so that both are known as its own after any kill."""
        last = [fingerprint(self.weights)] if self.weights.exists() else []
        with replacing(self.weights) as partial:
            export(partial)
            record = {"steps": self.steps, "inputs": self.inputs, "exported": [*last, fingerprint(partial)]}
            checkpoints.save(self.state, KIND, tensors, step=step, **record)

    def has_weights(self) -> bool:
        """Those of its state, and not earlier ones."""
        return self.weights.exists() and [fingerprint(self.weights)] == self._record().get("exported", [])[-1:]

    def _record(self) -> dict[str, Any]:
        return checkpoints.settings_of(self.state) if self.state.exists() else {}
