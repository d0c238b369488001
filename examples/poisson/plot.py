"""Draw the middle slice of the first test sample, from what dump_outputs wrote."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray


def first_sample(folder: Path, layer: str) -> NDArray[np.float32]:
    name = f"sgd.testing.epoch.0.step.0_{layer}_output0.npy"
    batch: NDArray[np.float32] = np.load(folder / "trainer0" / "model0" / name)
    return np.asarray(batch[0, 0])


def draw(folder: Path, picture: Path) -> None:
    source, solution, prediction = (first_sample(folder, name) for name in ("source", "solution", "prediction"))
    error = prediction - solution
    share = np.linalg.norm(error) / np.linalg.norm(solution)
    panels = {"source": source, "solution": solution, "prediction": prediction, f"error ({share:.1%} in 3-D)": error}
    middle = len(source) // 2
    figure = Figure(figsize=(10, 2.3), dpi=80, layout="constrained")
    for axes, (title, volume) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        limit = np.abs((source if volume is source else solution)[middle]).max()
        figure.colorbar(axes.imshow(volume[middle], cmap="RdBu_r", vmin=-limit, vmax=limit))
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the callback's directory")
    parser.add_argument("picture", type=Path, help="the file to write")
    arguments = parser.parse_args()
    try:
        draw(arguments.folder, arguments.picture)
    except OSError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
