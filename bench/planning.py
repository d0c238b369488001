"""Hold `sunder plan` against real runs: step time and peak memory, on 1 and 2 ranks. Needs an idle machine.

For files named unet3d and mlp it also shows what splitting them gains in time and memory.
"""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from compare import WARM_UP_STEPS, output_of

MIB = 2**20
TIMED_SECONDS = 1.0  # a run has as many timed steps as fit in this, and at least two

IDLE = """
trainer { mini_batch_size: 4 }
optimizer { sgd { learn_rate: 0.01 } }
data_reader { reader { name: "synthetic" role: "train" num_samples: 64 synth_dimensions: "4" } }
model {
  num_epochs: 1
  objective_function { layer_term { layer: "error" } }
  layer { name: "x" input { data_field: "samples" } }
  layer { name: "y" parents: "x" fully_connected { num_neurons: 4 } }
  layer { name: "error" parents: ["y", "x"] mean_squared_error {} }
}
"""

# Stands between the launcher and each rank, so that the launcher's own memory does not count.
WATCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
os.write(1, b"peak resident KiB: %d\\n" % usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Job:
    binary: str
    ranks: int
    threads: int

    def output(self, *arguments: str | Path) -> str:
        spare = ["--oversubscribe", "--bind-to", "none"] if "Open" in output_of("mpiexec", "--version") else []
        launcher = ["mpiexec", "-n", str(self.ranks), *spare] if self.ranks > 1 else []
        watched = sys.executable, "-S", "-c", WATCHER, self.binary
        return output_of(*launcher, *watched, *arguments, f"--omp_num_threads={self.threads}")

    def plan(self, file: Path, *flags: str) -> dict[str, float | str]:
        text = self.output("plan", file, "--json", *flags)
        plan: dict[str, float | str] = json.loads(re.sub(r"peak resident KiB: \d+\n", "", text))
        return plan

    def train(self, file: Path, steps: int, *flags: str) -> tuple[float, int]:
        """The median step's seconds, and the largest rank's peak resident bytes."""
        with tempfile.TemporaryDirectory() as folder:
            log = self.output("train", file, "--out", Path(folder, "run"), f"--max_steps={steps}", *flags)
            events = map(json.loads, Path(folder, "run/metrics.jsonl").read_text().splitlines())
            seconds = [event["seconds"] for event in events if event["event"] == "step"]
        peak = max(map(int, re.findall(r"peak resident KiB: (\d+)", log)))
        return statistics.median(seconds[WARM_UP_STEPS:] or seconds), 1024 * peak


@cache
def idle_bytes_and_machine(job: Job, measure: bool) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "idle.prototext")
        file.write_text(IDLE)
        return job.train(file, 4)[1], str(job.plan(file, *(["--measure"] if measure else []))["machine"])


@dataclass(frozen=True)
class Trial:
    layout: str
    planned_seconds: float
    planned_bytes: float
    seconds: float
    resident_bytes: int  # above an idle run's


@cache
def trial(job: Job, file: Path, *flags: str, timed: bool = True) -> Trial:
    idle_bytes, machine = idle_bytes_and_machine(job, timed)
    plan = job.plan(file, f"--machine={machine}", *flags)
    predicted = float(plan["step_seconds"])
    steps = WARM_UP_STEPS + (max(2, round(TIMED_SECONDS / predicted)) if timed else 0)
    seconds, peak = job.train(file, steps, f"--machine={machine}", *flags)
    return Trial(str(plan["layout"]), predicted, float(plan["peak_bytes"]), seconds, peak - idle_bytes)


def show_splitting(whole: Job, file: Path) -> None:
    one, four = trial(whole, file), Job(whole.binary, 4, 1)
    if file.stem == "unet3d":
        alone, two = (trial(Job(whole.binary, ranks, 1), file) for ranks in (1, 2))
        print(f"unet3d: 2 ranks of one thread are {alone.seconds / two.seconds:.2f}x as fast as 1")
    for layout in {"unet3d": ["auto"], "mlp": ["model", "sharded"]}[file.stem]:
        part = trial(four, file, f"--parallel={layout}", timed=False)
        planned, measured = part.planned_bytes / one.planned_bytes, part.resident_bytes / one.resident_bytes
        print(
            f"{file.stem}, {layout}: a rank of 4 has {planned:.2f} of one rank's planned bytes, {measured:.2f} measured"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sunder program")
    parser.add_argument("files", nargs="+", type=Path, help="experiments")
    args = parser.parse_args()
    jobs = [Job(args.binary, ranks, max(1, len(os.sched_getaffinity(0)) // ranks)) for ranks in (1, 2)]
    for job in jobs:
        print(f"{job.ranks} rank(s) of {job.threads} thread(s): --machine {idle_bytes_and_machine(job, True)[1]}")
    print(f"{'':<14}{'ranks':>5}{'ms: plan':>11}{'run':>10}{'ratio':>7}{'MiB: plan':>12}{'run':>9}{'ratio':>7}  layout")
    for file in args.files:
        for job in jobs:
            t = trial(job, file)
            time = f"{1000 * t.planned_seconds:11.2f}{1000 * t.seconds:10.2f}{t.planned_seconds / t.seconds:7.2f}"
            ratio = t.planned_bytes / max(t.resident_bytes, 1)
            memory = f"{t.planned_bytes / MIB:12.1f}{t.resident_bytes / MIB:9.1f}{ratio:7.2f}"
            print(f"{file.stem:<14}{job.ranks:5}{time}{memory}  {t.layout}", flush=True)
    for file in args.files:
        if file.stem in ("unet3d", "mlp"):
            show_splitting(jobs[0], file)


if __name__ == "__main__":
    main()
