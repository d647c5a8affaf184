"""The folder that --out names, and the rule that no command writes over one of its inputs."""

from __future__ import annotations

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from missfit.data.files import atomically
from missfit.errors import InputError

if TYPE_CHECKING:
    from missfit.tracking.runs import Run

log = logging.getLogger(__name__)
Inputs = Sequence[str | Path | None]
WRITTEN = {
    "preprocess": ("settings.json", "profile.json", "ir_check.csv", "ir_check_test.csv", "gap_agreement.csv"),
    "train": ("grid.csv",),
    "tune": ("trials.csv", "choice.json"),
    "evaluate": ("summary.json", "report.html", "test_predictions.csv", "outage.csv", "sensor_losses.csv"),
    "study": ("results.csv", "dominance.csv", "recommendations.csv", "answers.csv", "report.html"),
    "monitor": ("monitor.json", "report.html"),
}
"""The files that a step always writes, so that a clash with one of them is told before the work."""


def protect(inputs: Inputs, outputs: Iterable[Path]) -> None:
    """Raise InputError if one of `outputs` is one of `inputs`, under whatever name."""
    for output in filter(Path.exists, outputs):
        if any(each and os.path.exists(each) and output.samefile(each) for each in inputs):
            raise InputError(f"{output} is the input, and would be written over. Give --out another place.")


@dataclass(frozen=True)
class OutFolder:
    """Where a command's outputs are copied, if anywhere."""

    path: Path | None
    inputs: Inputs

    @classmethod
    def prepared(cls, out: str | None, steps: Sequence[str], inputs: Inputs) -> OutFolder:
        """The folder `out`, created.

        Raises InputError now, and not after the work, if it cannot take the outputs of `steps` or they would replace
        one of `inputs`.
        """
        if not out:
            return cls(None, inputs)
        path = Path(out).absolute()
        for folder in filter(os.path.isdir, filter(None, inputs)):
            if path.resolve().is_relative_to(Path(folder).resolve()):
                raise InputError(f"Files in {out} would be read as exports of {folder}. Give --out another place.")
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except (FileExistsError, NotADirectoryError, FileNotFoundError, PermissionError) as error:
            problem = f"--out needs a folder that can be written to, and {out} is not"
            raise InputError(f"{problem}: {error.strerror}.") from None
        protect(inputs, [path / name for step in steps for name in WRITTEN.get(step, ())])
        return cls(path, inputs)

    def publish(self, run: Run, folder: Path) -> None:
        """Log the files of `folder` to the run, and copy them here."""
        run.upload(folder)
        if self.path is None:
            return
        targets = {file: self.path / file.relative_to(folder) for file in folder.rglob("*") if file.is_file()}
        protect(self.inputs, targets.values())
        for file, target in targets.items():
            with atomically(target) as part:
                shutil.copyfile(file, part)
        log.info("Files are in %s", self.path)
