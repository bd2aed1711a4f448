"""From a trained torch network to the float and int8 ONNX files that a model holds.

Both files take `rgb`, uint8 of shape (images, rows, columns, 3), and give `output` as float32.
"""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization

# The first with GELU as one operator.
_OPSET = 20
_INPUT = "standardised"


@dataclass(frozen=True)
class Standardisation:
    """The network takes `(pixel - centre) / spread`, with channels before rows."""

    centre: int
    spread: float


@dataclass(frozen=True)
class Exported:
    float32: bytes
    int8: bytes


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[NDArray[np.float32]]) -> None:
        self._feeds = ({_INPUT: batch} for batch in batches)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._feeds, None)


def export_network(
    network: torch.nn.Module, standardisation: Standardisation, samples: NDArray[np.uint8], *, any_size: bool
) -> Exported:
    """Export `network`. `samples` are a few hundred typical RGB pictures, which set the int8 ranges."""
    batches = [
        (batch.transpose(0, 3, 1, 2).astype(np.float32) - standardisation.centre)
        / np.float32(standardisation.spread)
        for batch in np.array_split(samples, -(-len(samples) // 8))
    ]
    exact = _trace(network, torch.from_numpy(batches[0][[0, 0]]), (0, 2, 3) if any_size else (0,))
    as_pixels = {
        "scale": np.array(1 / standardisation.spread, np.float32),
        "zero_point": np.array(standardisation.centre, np.uint8),
    }
    quantise = partial(
        quantization.quantize_static,
        calibration_data_reader=_Samples(batches),
        activation_type=quantization.QuantType.QUInt8,
        extra_options={"CalibMovingAverage": True, "TensorQuantOverrides": {_INPUT: [as_pixels]}},
    )
    quantised = _quantised(exact, quantise)
    return Exported(*(_taking_pixels(graph, standardisation) for graph in (exact, quantised)))


def export_transformer(network: torch.nn.Module, standardisation: Standardisation, side_px: int) -> bytes:
    """Export with int8 weights. Activations have outliers, so their ranges are set anew for each picture."""
    exact = _trace(network, torch.zeros(1, 3, side_px, side_px), free_axes=())
    quantise = partial(quantization.quantize_dynamic, op_types_to_quantize=["MatMul"])
    return _taking_pixels(_quantised(exact, quantise), standardisation)


def _trace(network: torch.nn.Module, example: torch.Tensor, free_axes: tuple[int, ...]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().float().eval(),
            (example.contiguous(),),
            input_names=[_INPUT],
            output_names=["output"],
            dynamic_shapes=(dict.fromkeys(free_axes, torch.export.Dim.AUTO),),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    model = program.model_proto
    # The exporter notes the source file and line of every node: paths of the machine that trained it.
    for part in (
        model,
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.value_info,
    ):
        del part.metadata_props[:]
    return model


def _quantised(model: onnx.ModelProto, quantise: Callable[..., None]) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        logging.disable(logging.WARNING)  # It advises a preparation that the exporter has already done.
        try:
            # 7-bit weights cannot saturate the 16-bit sums of x86 processors without VNNI.
            quantise(
                source, target, per_channel=True, reduce_range=True, weight_type=quantization.QuantType.QInt8
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(target)


def _taking_pixels(model: onnx.ModelProto, standardisation: Standardisation) -> bytes:
    """Feed the network raw pixels. They are already its quantised input, so int8 converts nothing."""
    graph, make_node = model.graph, onnx.helper.make_node
    quantiser = next((n for n in graph.node if n.op_type == "QuantizeLinear" and n.input[0] == _INPUT), None)
    if quantiser is not None:
        first = [make_node("Transpose", ["rgb"], [quantiser.output[0]], perm=[0, 3, 1, 2])]
        graph.node.remove(quantiser)
    else:
        first = [
            make_node("Transpose", ["rgb"], ["planes"], perm=[0, 3, 1, 2]),
            make_node("Cast", ["planes"], ["levels"], to=onnx.TensorProto.FLOAT),
            make_node("Constant", [], ["centre"], value_float=float(standardisation.centre)),
            make_node("Constant", [], ["spread"], value_float=standardisation.spread),
            make_node("Sub", ["levels", "centre"], ["centred"]),
            make_node("Div", ["centred", "spread"], [_INPUT]),
        ]
    for position, node in enumerate(first):
        graph.node.insert(position, node)
    images, channels, rows, columns = (
        d.dim_param or d.dim_value for d in graph.input[0].type.tensor_type.shape.dim
    )
    pixels = onnx.helper.make_tensor_value_info(
        "rgb", onnx.TensorProto.UINT8, [images, rows, columns, channels]
    )
    graph.input[0].CopyFrom(pixels)
    return model.SerializeToString()
