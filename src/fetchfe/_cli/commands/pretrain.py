"""`fetchfe pretrain`."""

from pathlib import Path
from typing import Literal

import fetchfe
from fetchfe._cli.flags import REQUIRED, Command, argument, flag
from fetchfe._cli.groups import Running, check_outputs
from fetchfe._cli.messages import say

SECONDS = 600.0


class Pretrain(Command):
    """Train a policy on your own tables, for fit --policy."""

    folders: list[Path] = argument("FOLDER", "Each holds Parquet tables and an index.json.")
    output: Path = flag("FILE", "Where to save the policy.", default=REQUIRED)
    start_from: str | None = flag("POLICY", "pretrained, or a policy file to go on from.")
    head: Literal["proposing", "choosing"] | None = flag(
        None, "Train only this head of the network."
    )
    time_budget: float | None = flag("SECONDS", "Seconds to train: 600, or no limit with --steps.")
    steps: int | None = flag("N", "Stop after this many training steps.", min=1)
    running: Running

    def run(self) -> None:
        tables = [
            p for each in self.folders for p in (*each.glob("*.parquet"), each / "index.json")
        ]
        inputs = {f"the input {path}": path for path in tables}
        if self.start_from:
            inputs["--start-from"] = Path(self.start_from)
        check_outputs(inputs, {"--output": self.output, "--checkpoint": self.running.checkpoint})
        unlimited = self.time_budget is None and self.steps is None
        fetchfe.pretrain(
            self.folders,
            self.output,
            time_budget=SECONDS if unlimited else self.time_budget,
            max_steps=self.steps,
            start_from=self.start_from,
            head=self.head,
            **self.running.options(),
        )
        say(f"Saved the policy to {self.output}.")
