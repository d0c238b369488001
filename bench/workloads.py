"""The six workloads. Sunder's experiment file and PyTorch's module are both made from these."""

import description as d


def perceptron(widths: list[int], activation: d.Network) -> d.Network:
    return *((d.Dense(width), activation) for width in widths[:-1]), d.Dense(widths[-1])


def normed_conv(channels: int, kernel: int, stride: int = 1) -> d.Network:
    return d.Conv(channels, kernel, stride, padding=kernel // 2, bias=False), d.BatchNorm()


def lenet() -> d.Network:
    features = tuple((d.Conv(channels, 5), d.Relu(), d.MaxPool()) for channels in (6, 16))
    return features, perceptron([120, 84, 10], d.Relu())


def autoencoder() -> d.Network:
    return perceptron([2048, 1024, 256, 1024, 2048, 4096], d.Relu())


def resnet50() -> d.Network:
    """Version 1.5, which strides in the 3x3 convolution."""

    def block(width: int, stride: int = 1, shortcut: d.Network = ()) -> d.Network:
        body = normed_conv(width, 1), d.Relu(), normed_conv(width, 3, stride), d.Relu(), normed_conv(4 * width, 1)
        return d.Residual(body, shortcut), d.Relu()

    def stage(width: int, blocks: int, stride: int) -> d.Network:
        return block(width, stride, normed_conv(4 * width, 1, stride)), (block(width),) * (blocks - 1)

    stem = normed_conv(64, 7, stride=2), d.Relu(), d.MaxPool(3, padding=1)
    return stem, stage(64, 3, 1), stage(128, 4, 2), stage(256, 6, 2), stage(512, 3, 2), d.GlobalMean(), d.Dense(1000)


def cosmoflow() -> d.Network:
    """With the widths of MLPerf HPC."""
    leaky = d.Relu(negative_slope=0.3)
    features = tuple((d.Conv(channels, 3, padding=1), leaky, d.MaxPool()) for channels in (32, 64, 128, 256, 512))
    return features, perceptron([128, 64, 4], leaky), d.Tanh()


def unet3d() -> d.Network:
    def level(channels: int, levels_below: int) -> d.Network:
        convolutions = (normed_conv(channels, 3), d.Relu()) * 2
        if levels_below == 0:
            return convolutions
        coarser = d.MaxPool(), level(2 * channels, levels_below - 1), d.Upsample(channels)
        return convolutions, d.Bypass(coarser), convolutions

    return level(32, levels_below=2), d.Conv(1, 1)


def transformer() -> d.Network:
    attend = d.Residual((d.LayerNorm(), d.Attention(heads=6)))
    mix = d.Residual((d.LayerNorm(), d.TokenDense(1536), d.Gelu(), d.TokenDense(384)))
    return (attend, mix) * 6


WORKLOADS = {
    "lenet": d.Workload(lenet(), (1, 28, 28), mini_batch=64, target="labels", optimizer="sgd", steps=1000),
    "mlp": d.Workload(autoencoder(), (4096,), mini_batch=128, target="samples", optimizer="adam", steps=30),
    "resnet50": d.Workload(resnet50(), (3, 224, 224), mini_batch=16, target="labels", optimizer="sgd", steps=6),
    "cosmoflow": d.Workload(
        cosmoflow(), (4, 128, 128, 128), mini_batch=1, target="responses", optimizer="sgd", steps=7
    ),
    "unet3d": d.Workload(unet3d(), (1, 64, 64, 64), mini_batch=1, target="samples", optimizer="adam", steps=7),
    "transformer": d.Workload(transformer(), (256, 384), mini_batch=8, target="samples", optimizer="adam", steps=7),
}
