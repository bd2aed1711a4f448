"""A rewrite of the compact trunk's first int8 convolution that gives the same numbers sooner."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def widen_stem(network: bytes) -> bytes:
    """Read each stride's worth of neighbouring pixels as one pixel with that many times the channels.

    ONNX Runtime's quickest convolution needs channels in fours, which RGB lacks. Regrouping a row costs
    nothing, since the bytes stay where they are. The convolution must have no padding, and a kernel that is
    a multiple of its stride.
    """
    model = onnx.load_from_string(network)
    graph = model.graph
    stem = next(node for node in graph.node if node.op_type == "Conv")
    weights_name = next(node.input[0] for node in graph.node if node.output[0] == stem.input[1])
    weights = next(tensor for tensor in graph.initializer if tensor.name == weights_name)
    sizes = {attribute.name: attribute.ints for attribute in stem.attribute}
    channels = 3 * sizes["strides"][1]

    by_pixel = numpy_helper.to_array(weights).transpose(0, 2, 3, 1)
    regrouped = by_pixel.reshape(*by_pixel.shape[:2], -1, channels).transpose(0, 3, 1, 2)
    weights.CopyFrom(numpy_helper.from_array(np.ascontiguousarray(regrouped), weights_name))
    sizes["strides"][1] = 1
    if "kernel_shape" in sizes:
        sizes["kernel_shape"][1] = regrouped.shape[3]

    graph.node[0].input[0] = "regrouped"
    graph.node.insert(0, helper.make_node("Reshape", ["rgb", "regrouped_shape"], ["regrouped"]))
    graph.initializer.append(numpy_helper.from_array(np.array([0, 0, -1, channels]), "regrouped_shape"))
    del graph.value_info[:]
    return model.SerializeToString()
