"""Race K-FAC, Adam and SGD on the LeNet and Poisson examples, and plot them against steps and seconds.

Needs Matplotlib, an idle machine, and the Poisson example's two HDF5 files in the working directory.
"""

import argparse
import json
import math
import statistics
import tempfile
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from compare import output_of

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


@dataclass(frozen=True)
class Racer:
    name: str
    optimizer: str
    steps: int
    kfac: str | None = None


@dataclass(frozen=True)
class Race:
    file: Path
    metric: str
    goal: float  # a per cent, which the metric is to rise or to fall to
    rises: bool
    view: tuple[float, float]
    every: int  # steps between tests
    seeds: int
    racers: tuple[Racer, ...]


def sgd(rate: float) -> str:
    return f"sgd {{ learn_rate: {rate} momentum: 0.9 }}"


def adam(rate: float, beta2: float) -> str:
    return f"adam {{ learn_rate: {rate} beta1: 0.9 beta2: {beta2} eps: 1e-8 }}"


def kfac(damping: float, interval: int, cap: float) -> str:
    return (
        f'damping_act: "{damping}" damping_err: "{damping}" use_pi: true kronecker_decay: 0.95 '
        f'update_intervals: "{interval}" max_update_norm: {cap}'
    )


RACES = {
    "lenet": Race(
        EXAMPLES / "lenet_kfac.prototext",
        "accuracy",
        goal=88,
        rises=True,
        view=(78, 91),
        every=20,
        seeds=3,
        racers=(
            Racer("K-FAC", sgd(0.015), 240, kfac(0.05, 10, 0.06)),
            Racer("Adam", adam(0.01, 0.999), 460),
            Racer("SGD", sgd(0.1), 800),
        ),
    ),
    "poisson": Race(
        EXAMPLES / "poisson/unet.prototext",
        "relative error",
        goal=7,
        rises=False,
        view=(0, 35),
        every=50,
        seeds=1,
        racers=(
            Racer("K-FAC", sgd(0.001), 500, kfac(0.03, 50, 0.005)),
            Racer("Adam", adam(0.0005, 0.99), 1000),
            Racer("SGD", sgd(0.003), 1000),
        ),
    ),
}


@dataclass
class Curve:
    steps: list[int]
    seconds: list[float]
    scores: list[float]
    step_seconds: list[float]


def train(binary: str, race: Race, racer: Racer, folder: Path, *flags: str) -> list[dict[str, Any]]:
    """Runs the example with the racer's optimizer and algorithm in place of its own, and returns the events."""
    rule = f"stopping_criteria {{ max_batches: {racer.steps} }}"
    kind, fields = ("SGD", rule) if racer.kfac is None else ("KFAC", f"sgd {{ {rule} }} {racer.kfac}")
    override = folder.with_suffix(".prototext")
    algorithm = f"parameters {{ [type.googleapis.com/lbann_data.{kind}] {{ {fields} }} }}"
    override.write_text(f"optimizer {{ {racer.optimizer} }} trainer {{ training_algorithm {{ {algorithm} }} }}\n")
    output_of(binary, "train", race.file, override, f"--out={folder}", *flags)
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def run(binary: str, race: Race, racer: Racer, seed: int) -> Curve:
    """The times are those of the training steps alone. Each checkpoint is tested afterwards."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        flags = f"--random_seed={seed}", f"--checkpoint_every={race.every}", "--checkpoint_keep=0"
        times = [e["seconds"] for e in train(binary, race, racer, folder, *flags) if e["event"] == "step"]
        steps = list(range(race.every, racer.steps + 1, race.every))
        scores = []
        for step in steps:
            weights = f"--load_model_weights_dir={folder}/checkpoints/step-{step}"
            events = train(binary, race, Racer("", sgd(0), 0), Path(scratch, f"test-{step}"), weights)
            scores.append(events[-1]["metrics"][race.metric])
    elapsed = list(accumulate(times))
    return Curve(steps, [elapsed[step - 1] for step in steps], scores, times)


def arrival(race: Race, curve: Curve) -> tuple[float, float]:
    """The steps and the seconds until a test first meets the goal."""
    for step, seconds, score in zip(curve.steps, curve.seconds, curve.scores, strict=True):
        if score >= race.goal if race.rises else score <= race.goal:
            return step, seconds
    return math.inf, math.inf


def report(race: Race, racer: Racer, curves: list[Curve]) -> None:
    steps, seconds = zip(*(arrival(race, curve) for curve in curves), strict=True)
    mean = statistics.mean(t for curve in curves for t in curve.step_seconds[1:])
    print(
        f"{racer.name:6} {race.goal}% after {statistics.median(steps)} steps {steps}, "
        f"{statistics.median(seconds):.2f} s; mean step {1e3 * mean:.1f} ms; "
        f"ends at {statistics.median(curve.scores[-1] for curve in curves):.1f}%",
        flush=True,
    )


def draw(results: dict[str, dict[Racer, list[Curve]]], picture: Path) -> None:
    figure = Figure(figsize=(9, 2.8 * len(results)), dpi=80, layout="constrained")
    for row, (name, racers) in zip(figure.subplots(len(results), 2, squeeze=False), results.items(), strict=True):
        race = RACES[name]
        for axes, unit in zip(row, ("steps", "seconds"), strict=True):
            for color, (racer, curves) in enumerate(racers.items()):
                for seed, curve in enumerate(curves):
                    label = None if seed else racer.name
                    axes.plot(getattr(curve, unit), curve.scores, f"C{color}", linewidth=1.2, label=label)
            axes.axhline(race.goal, color="grey", linestyle=":")
            axes.set(xlabel=unit, ylabel=f"{name}: test {race.metric}, %", ylim=race.view, xlim=(0, None))
        row[0].legend()
    figure.savefig(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("picture", type=Path, help="the file to write")
    parser.add_argument("--race", action="append", choices=list(RACES), help="only this one")
    arguments = parser.parse_args()
    results: dict[str, dict[Racer, list[Curve]]] = {}
    for name in arguments.race or RACES:
        race = RACES[name]
        results[name] = {racer: [] for racer in race.racers}
        for seed in range(1, race.seeds + 1):  # by turns, since a machine's speed drifts
            for racer, curves in results[name].items():
                curves.append(run(arguments.binary, race, racer, seed))
        print(name)
        for racer, curves in results[name].items():
            report(race, racer, curves)
    draw(results, arguments.picture)


if __name__ == "__main__":
    main()
