"""The terms in which a workload is described. Dims never include the sample axis."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, TypedDict

Dims: TypeAlias = tuple[int, ...]

LEARNING_RATE = 1e-4
MOMENTUM = 0.9


@dataclass
class Conv:
    channels: int
    kernel: int
    stride: int = 1
    padding: int = 0
    bias: bool = True


@dataclass
class Upsample:
    """A transposed convolution without a bias that doubles every side."""

    channels: int


@dataclass
class MaxPool:
    kernel: int = 2
    stride: int = 2
    padding: int = 0


@dataclass
class GlobalMean:
    """The mean of each channel."""


@dataclass
class Dense:
    """Of the whole sample, flattened."""

    width: int


@dataclass
class TokenDense:
    """Of each row of a [tokens, width] sample."""

    width: int


@dataclass
class Attention:
    """Self-attention, with its four projections."""

    heads: int


@dataclass
class BatchNorm:
    pass


@dataclass
class LayerNorm:
    pass


@dataclass
class Relu:
    negative_slope: float = 0


@dataclass
class Gelu:
    """In its tanh form."""


@dataclass
class Tanh:
    pass


@dataclass
class Residual:
    """body(x) + shortcut(x), where an empty shortcut is x itself."""

    body: "Network"
    shortcut: "Network" = ()


@dataclass
class Bypass:
    """The channels of body(x), then those of x."""

    body: "Network"


Layer: TypeAlias = (
    Conv | Upsample | MaxPool | GlobalMean | Dense | TokenDense | Attention | BatchNorm | LayerNorm | Relu | Gelu | Tanh
)
Network: TypeAlias = Layer | Residual | Bypass | tuple["Network", ...]  # a tuple is a chain


@dataclass
class Workload:
    network: Network
    dims: Dims
    mini_batch: int
    target: Literal["labels", "responses", "samples"]  # labels take a cross-entropy, the others a mean squared error
    optimizer: Literal["sgd", "adam"]
    steps: int  # in one timing


class Timing(TypedDict):
    parameters: int  # that are trained
    seconds: list[float]  # of each step
    finished: float  # the time.time() at which the last step ended


def output_dims(network: Network, dims: Dims) -> Dims:
    match network:
        case tuple():
            for part in network:
                dims = output_dims(part, dims)
            return dims
        case Conv() | MaxPool():
            sides = ((side + 2 * network.padding - network.kernel) // network.stride + 1 for side in dims[1:])
            return (network.channels if isinstance(network, Conv) else dims[0], *sides)
        case Upsample(channels):
            return (channels, *(2 * side for side in dims[1:]))
        case GlobalMean():
            return (dims[0], *(1 for _ in dims[1:]))
        case Dense(width):
            return (width,)
        case TokenDense(width):
            return (dims[0], width)
        case Residual(body):
            return output_dims(body, dims)
        case Bypass(body):
            return (output_dims(body, dims)[0] + dims[0], *dims[1:])
        case Attention() | BatchNorm() | LayerNorm() | Relu() | Gelu() | Tanh():
            return dims
