"""Fast, small tensor operators. NumPy, PyTorch, CuPy and JAX arrays go in without a copy."""

from tilework import _native, precision
from tilework._conv2d import Conv2d, conv2d
from tilework._detection import bounding_box_decode, box_iou, nms, roi_align
from tilework._elementwise import bounding_box_encode, clip, ones_like, where
from tilework._graph import Graph, TensorType, Value
from tilework._indexing import coordinates_1d_to_2d, data_format_dim_map, gather
from tilework._matmul import Linear, matmul
from tilework._network import attention, conv, conv_transpose, layer_norm, rms_norm, softmax
from tilework._operators import Port, Prototype, call, operators
from tilework._reduce import reduce_max, reduce_mean, reduce_min, reduce_sum
from tilework._runtime import (
    devices,
    get_num_threads,
    instruction_set,
    last_plan,
    set_num_threads,
    synchronize,
)
from tilework._session import NodeTime, Session, State

__version__: str = _native.version()

__all__ = [
    "Conv2d",
    "Graph",
    "Linear",
    "NodeTime",
    "Port",
    "Prototype",
    "Session",
    "State",
    "TensorType",
    "Value",
    "attention",
    "bounding_box_decode",
    "bounding_box_encode",
    "box_iou",
    "call",
    "clip",
    "conv",
    "conv2d",
    "conv_transpose",
    "coordinates_1d_to_2d",
    "data_format_dim_map",
    "devices",
    "gather",
    "get_num_threads",
    "instruction_set",
    "last_plan",
    "layer_norm",
    "matmul",
    "nms",
    "ones_like",
    "operators",
    "precision",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_sum",
    "rms_norm",
    "roi_align",
    "set_num_threads",
    "softmax",
    "synchronize",
    "where",
]
