"""Print a workload as an experiment file."""

import argparse
import json
from typing import assert_never

import description as d
from workloads import WORKLOADS

OPTIMIZERS = {
    "sgd": f"sgd {{ learn_rate: {d.LEARNING_RATE} momentum: {d.MOMENTUM} }}",
    "adam": f"adam {{ learn_rate: {d.LEARNING_RATE} beta1: 0.9 beta2: 0.999 eps: 1e-8 }}",
}


class Model:
    """The layers of `model { }`. Each method takes the names of its parents, and returns that of its last layer."""

    def __init__(self) -> None:
        self.layers: list[str] = []

    def layer(self, kind: str, fields: str, *parents: str) -> str:
        name = f"{kind}_{len(self.layers)}"
        self.layers.append(f'layer {{ name: "{name}" parents: {json.dumps(parents)} {kind} {{ {fields} }} }}')
        return name

    def input(self, field: str) -> str:
        return self.layer("input", f'data_field: "{field}"')

    def operator(self, kind: str, fields: str, x: str) -> str:
        parameters = f"[type.googleapis.com/lbann_data.{kind}Operator] {{ {fields} }}"
        return self.layer("operator_layer", f"ops {{ parameters {{ {parameters} }} }}", x)

    def convolution(self, kind: str, conv: d.Conv, x: str, dims: d.Dims) -> str:
        window = f"kernel_size: {conv.kernel} stride: {conv.stride} padding: {conv.padding}"
        bias = f"has_bias {{ value: {json.dumps(conv.bias)} }}"
        return self.layer(kind, f"num_dims: {len(dims) - 1} out_channels: {conv.channels} {window} {bias}", x)

    def pooling(self, mode: str, kernel: int, stride: int, padding: int, x: str, dims: d.Dims) -> str:
        window = f"pool_dims_i: {kernel} pool_strides_i: {stride} pool_pads_i: {padding}"
        return self.layer("pooling", f'num_dims: {len(dims) - 1} pool_mode: "{mode}" {window}', x)

    def attention(self, heads: int, x: str, dims: d.Dims) -> str:
        tokens, width = dims

        def project_to_heads() -> str:
            y = self.add(d.TokenDense(width), x, dims)
            y = self.layer("reshape", f"dims: {[tokens, heads, width // heads]}", y)
            return self.layer("permute", "axes: [1, 0, 2]", y)

        queries, keys, values = project_to_heads(), project_to_heads(), project_to_heads()
        y = self.layer("matmul", "transpose_b: true", queries, keys)
        y = self.operator("Scale", f"constant: {(width // heads) ** -0.5}", y)
        y = self.layer("channelwise_softmax", "dim: -1 single_dim_mode: true", y)
        y = self.layer("matmul", "", y, values)
        y = self.layer("permute", "axes: [1, 0, 2]", y)
        y = self.layer("reshape", f"dims: {[tokens, width]}", y)
        return self.add(d.TokenDense(width), y, dims)

    def add(self, network: d.Network, x: str, dims: d.Dims) -> str:
        match network:
            case tuple():
                for part in network:
                    x, dims = self.add(part, x, dims), d.output_dims(part, dims)
                return x
            case d.Residual(body, shortcut):
                return self.layer("sum", "", self.add(body, x, dims), self.add(shortcut, x, dims))
            case d.Bypass(body):
                return self.layer("concatenation", "axis: 0", self.add(body, x, dims), x)
            case d.Conv():
                return self.convolution("convolution", network, x, dims)
            case d.Upsample(channels):
                return self.convolution("deconvolution", d.Conv(channels, 2, stride=2, bias=False), x, dims)
            case d.MaxPool(kernel, stride, padding):
                return self.pooling("max", kernel, stride, padding, x, dims)
            case d.GlobalMean():
                return self.pooling("average", dims[1], 1, 0, x, dims)
            case d.Dense(width):
                return self.layer("fully_connected", f"num_neurons: {width} has_bias: true", x)
            case d.TokenDense(width):
                return self.layer("channelwise_fully_connected", f"output_channel_dims: {width}", x)
            case d.Attention(heads):
                return self.attention(heads, x, dims)
            case d.BatchNorm():
                return self.layer("batch_normalization", "", x)
            case d.LayerNorm():
                return self.layer("layer_norm", "start_dim: -1 scale: true bias: true", x)
            case d.Relu(slope):
                return self.layer("leaky_relu", f"negative_slope: {slope}", x) if slope else self.layer("relu", "", x)
            case d.Gelu():
                return self.operator("Gelu", "", x)
            case d.Tanh():
                return self.operator("Tanh", "", x)
            case _:
                assert_never(network)


def spaced(dims: d.Dims) -> str:
    return " ".join(map(str, dims))


def experiment_text(workload: d.Workload) -> str:
    """One epoch of `workload.steps` steps, on synthetic data."""
    model = Model()
    samples = model.input("samples")
    output = model.add(workload.network, samples, workload.dims)
    output_dims = d.output_dims(workload.network, workload.dims)
    if workload.target == "labels":
        targets = f"num_labels: {output_dims[0]}"
        loss = model.layer("cross_entropy", "", model.layer("softmax", "", output), model.input("labels"))
    elif workload.target == "responses":
        targets = f'synth_response_dimensions: "{spaced(output_dims)}"'
        loss = model.layer("mean_squared_error", "", output, model.input("responses"))
    else:
        targets = ""
        loss = model.layer("mean_squared_error", "", output, samples)
    layers = "\n  ".join(model.layers)
    return f"""\
trainer {{ mini_batch_size: {workload.mini_batch} }}
optimizer {{ {OPTIMIZERS[workload.optimizer]} }}
data_reader {{
  reader {{
    role: "train" name: "synthetic" num_samples: {workload.steps * workload.mini_batch} fraction_of_data_to_use: 1
    synth_dimensions: "{spaced(workload.dims)}" {targets}
  }}
}}
model {{
  num_epochs: 1
  objective_function {{ layer_term {{ layer: "{loss}" }} }}
  callback {{ print_model_description {{}} }}
  {layers}
}}
"""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    print(experiment_text(WORKLOADS[parser.parse_args().workload]), end="")
