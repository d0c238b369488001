"""K-FAC in PyTorch, from the formulas of docs/kfac.md."""

import json
import math
from dataclasses import asdict, dataclass

import torch
from model import Layer, Model
from torch import Tensor

KINDS = ("fully_connected", "channelwise_fully_connected", "convolution", "deconvolution", "batch_normalization")
DAMPINGS = ("damping_act", "damping_err", "damping_bn_act", "damping_bn_err")


@dataclass
class Settings:
    """The fields of the KFAC message."""

    damping_act: str = "0.03"
    damping_err: str = "0.03"
    damping_bn_act: str = "0.03"
    damping_bn_err: str = "0.03"
    damping_warmup_steps: int = 100
    kronecker_decay: float = 0.99
    use_pi: bool = False
    compute_interval: int = 1
    update_intervals: str = "1"
    update_interval_steps: int = 0
    kfac_use_interval: str = ""
    disable_layers: str = ""
    learning_rate_factor: float = 1
    inverse_strategy: str = "all"
    use_eigen_decomposition: bool = False
    distribute_precondition_compute: bool = False
    max_update_norm: float = math.sqrt(0.001)

    def text(self, epochs: int) -> str:
        """The inside of `trainer { }`. What is at its default is left out."""
        usual = asdict(Settings())
        fields = " ".join(f"{name}: {json.dumps(v)}" for name, v in asdict(self).items() if v != usual[name])
        message = f"{fields} sgd {{ stopping_criteria {{ max_epochs: {epochs} }} }}"
        return f"training_algorithm {{ parameters {{ [type.googleapis.com/lbann_data.KFAC] {{ {message} }} }} }}"


VARIANTS = {
    "defaults": Settings(),
    "warmup": Settings("3 0.1", "1 0.2", "2 0.5", "0.9 0.3", 8, 0.7, use_pi=True, max_update_norm=100),
    "intervals": Settings(
        kronecker_decay=0.5,
        damping_act="1 0.1",
        damping_warmup_steps=10,
        compute_interval=2,
        update_intervals="1 4",
        update_interval_steps=7,
        inverse_strategy="each",
    ),
    "eigen": Settings(
        damping_bn_act="0.5", use_pi=True, use_eigen_decomposition=True, distribute_precondition_compute=True
    ),
    "partial": Settings(
        kfac_use_interval="1", disable_layers="layer0", learning_rate_factor=0.3, inverse_strategy="root"
    ),
}


def kind_of(layer: Layer) -> str:
    return layer.text.split()[0]


def gram(vectors: list[Tensor]) -> Tensor:
    """From tensors of [sample, group, entry, position]."""
    return torch.stack([torch.einsum("ngip,ngjp->gij", v, v) for v in vectors]).sum(0)


class Preconditioner:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.damping = {name: float(getattr(settings, name).split()[0]) for name in DAMPINGS}
        self.averages: dict[str, Tensor] = {}
        self.inverses: dict[str, Tensor] = {}
        self.blocks: dict[str, list[Layer]] = {}  # by their first weights
        for layer in model.layers:
            if kind_of(layer) in KINDS and layer.name not in settings.disable_layers.split():
                self.blocks.setdefault(layer.weights[0], []).append(layer)

    def warm_up(self) -> None:
        for name in DAMPINGS:
            ends = [float(word) for word in getattr(self.settings, name).split()]
            k = 2 * math.log10(ends[0] / ends[-1]) / self.settings.damping_warmup_steps
            self.damping[name] = (1 - k) * self.damping[name] + k * ends[-1]

    def interval(self, step: int) -> int:
        ends = [int(word) for word in self.settings.update_intervals.split()]
        return int(ends[0] + (ends[-1] - ends[0]) * min(step / max(self.settings.update_interval_steps, 1), 1))

    def average(self, name: str, new: Tensor) -> Tensor:
        self.averages[name] = torch.lerp(new, self.averages.get(name, new), self.settings.kronecker_decay)
        return self.averages[name]

    def vectors(self, layer: Layer, g: Tensor) -> tuple[Tensor, Tensor]:
        """What multiplies a row and a column of the weights. A kernel of unit filters picks out the patches."""
        x, w = self.model.outputs[layer.parents[0]].detach(), self.model.weights[layer.weights[0]]
        if kind_of(layer) == "fully_connected":
            return g[:, None, :, None], x.flatten(1)[:, None, :, None]
        if kind_of(layer) == "channelwise_fully_connected":
            return g.mT[:, None], x.mT[:, None]
        single, windowed = (g, x) if kind_of(layer) == "convolution" else (x, g)
        groups, size = windowed.shape[1] // w.shape[1], w[0].numel()
        units = torch.eye(size).double().repeat(groups, 1).reshape(-1, *w.shape[1:])
        if kind_of(layer) == "convolution":
            patches = layer.function(x, units)
        else:
            probe = torch.zeros(len(x), len(units), *x.shape[2:]).double().requires_grad_()
            (patches,) = torch.autograd.grad(layer.function(probe, units), probe, g)
        return single.reshape(len(x), groups, len(w) // groups, -1), patches.reshape(len(x), groups, size, -1)

    def refresh_direct(self, name: str, u: Tensor, dampings: tuple[str, ...]) -> None:
        diagonal = torch.tensor([self.damping[d] for d in dampings], dtype=torch.float64)
        fisher = self.average(name, len(u) * u.T @ u)
        self.inverses[name] = (fisher + diagonal.repeat_interleave(u.shape[1] // len(dampings)).diag()).inverse()

    def refresh_kronecker(self, name: str, layers: list[Layer], signals: list[Tensor]) -> None:
        kind, samples = kind_of(layers[0]), len(signals[0])
        rows, columns = zip(*map(self.vectors, layers, signals), strict=True)
        inputs, errors = (list(rows), list(columns)) if kind == "deconvolution" else (list(columns), list(rows))
        if len(layers[0].weights) > 1 and kind != "deconvolution":
            inputs = [torch.cat([v, torch.ones_like(v[:, :, :1])], 2) for v in inputs]
        channelwise = kind == "channelwise_fully_connected"
        positions = sum(1 if channelwise else v.shape[3] for v in rows)
        a = self.average(f"{name} A", gram(inputs) / samples)
        g = self.average(f"{name} G", gram(errors) * samples / positions)
        pi = (a.diagonal(0, 1, 2).mean(1) / g.diagonal(0, 1, 2).mean(1)).sqrt()[:, None, None]
        pi = pi if self.settings.use_pi and not channelwise else torch.ones_like(pi)
        a = (a + pi * self.damping["damping_act"] * torch.eye(a.shape[1])).inverse()
        g = (g + self.damping["damping_err"] / pi * torch.eye(g.shape[1])).inverse()
        self.inverses[f"{name} rows"], self.inverses[f"{name} columns"] = (a, g) if kind == "deconvolution" else (g, a)

    def refresh(self, name: str, layers: list[Layer], loss: Tensor) -> None:
        outputs = [self.model.outputs[layer.name] for layer in layers]
        signals = list(torch.autograd.grad(loss, outputs, retain_graph=True))
        kind, weights = kind_of(layers[0]), layers[0].weights
        y, g = (v.detach().reshape(*v.shape[:2], -1) for v in (outputs[0], signals[0]))
        if kind == "batch_normalization":
            scale, bias = (self.model.weights[w].detach()[:, None] for w in weights[:2])
            self.refresh_direct(name, torch.cat([g * (y - bias) / scale, g], 1).sum(2), DAMPINGS[2:])
            return
        self.refresh_kronecker(name, layers, signals)
        if kind == "deconvolution" and len(weights) > 1:
            self.refresh_direct(weights[1], g.sum(2), DAMPINGS[3:])

    def solve(self, name: str, kind: str, weights: list[str], gradients: list[Tensor]) -> list[Tensor]:
        if kind == "batch_normalization":
            return list((self.inverses[name] @ torch.cat(gradients)).chunk(2))
        rows, columns = self.inverses[f"{name} rows"], self.inverses[f"{name} columns"]
        parts = [gradient.reshape(*rows.shape[:2], -1) for gradient in gradients[: 1 if kind == "deconvolution" else 2]]
        solved = list((rows @ torch.cat(parts, 2) @ columns).split([part.shape[2] for part in parts], 2))
        return solved + [self.inverses[weights[i]] @ gradients[i] for i in range(len(parts), len(weights))]

    def rewrite_gradients(self, step: int, epoch: int, rate: float) -> None:
        """After the objective's backward pass. What the L2 term adds to a gradient stays as it is."""
        s, loss = self.settings, self.model.outputs[self.model.layers[-1].name].mean()
        if step % s.compute_interval == 0:
            self.warm_up()
            for name, layers in self.blocks.items() if step % self.interval(step) == 0 else ():
                self.refresh(name, layers, loss)
        flips = [epoch >= int(word) for word in s.kfac_use_interval.split()]
        if not all(flips) and sum(flips) % 2 == 0:
            return
        for name, layers in self.blocks.items():
            kind, names = kind_of(layers[0]), layers[0].weights[:2]
            weights = [self.model.weights[w] for w in names]
            gradients = list(torch.autograd.grad(loss, weights, retain_graph=True))
            for w, gradient, solved in zip(weights, gradients, self.solve(name, kind, names, gradients), strict=True):
                d = s.learning_rate_factor * solved.reshape(w.shape)
                if kind != "batch_normalization":
                    d = d * (s.max_update_norm / (rate * d.norm())).clamp(max=1)
                assert w.grad is not None
                w.grad += d - gradient
