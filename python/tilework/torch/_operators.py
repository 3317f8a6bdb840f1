"""`torch.ops.tilework.*`: each operator's schema, kernel and shape function."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

import tilework as tw

LIBRARY = torch.library.Library("tilework", "DEF")


def refuse_tangents(*arguments: object) -> None:
    """PyTorch would drop them without a word."""
    if forward_ad._current_level < 0:
        return
    keys, excluding = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    # A kernel runs below autograd, where tangents are out of sight.
    with excluding(keys.AutogradFunctionality, False), excluding(keys.ADInplaceOrView, False):
        for each in arguments:
            if isinstance(each, Tensor) and forward_ad.unpack_dual(each).tangent is not None:
                raise NotImplementedError("Tilework has no forward-mode gradients")


def _define(schema: str, kernel: Callable[..., Any], fake: Callable[..., Any]) -> None:
    name = schema.partition("(")[0]
    LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order))

    # Autograd has seen the call by now, or has been left out on purpose.
    def run(*arguments: Any) -> Any:
        refuse_tangents(*arguments)
        return kernel(*(a.detach() if isinstance(a, Tensor) else a for a in arguments))

    LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tilework::{name}", fake, lib=LIBRARY)


def _like_first(x: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(x)


def _into_like_first(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose result has exactly the strides that its shape function promises."""
    return lambda x, *rest: function(x, *rest, out=torch.empty_like(x))


def _conv2d(
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None = None,
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    dilations: Sequence[int] = (1, 1),
    groups: int = 1,
    min: float | None = None,
    max: float | None = None,
    residual: Tensor | None = None,
    algorithm: Any = "auto",
) -> Any:
    return tw.conv2d(
        *(x, filter, bias, strides, pads, dilations, groups),
        activation=(min, max),
        residual=residual,
        algorithm=algorithm,
    )


def four_pads(pads: Sequence[int]) -> list[int]:
    return [pads[i * len(pads) // 4] for i in range(4)]


def conv2d_shape(
    x: Sequence[int],
    filter: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[int],
    dilations: Sequence[int],
) -> tuple[int, int, int, int]:
    def size(axis: int) -> int:
        reach = (filter[axis] - 1) * dilations[axis] + 1
        return (x[axis] + pads[2 * axis] + pads[2 * axis + 1] - reach) // strides[axis] + 1

    return x[0], filter[0], size(-2), size(-1)


def _conv2d_result(
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None = None,
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    dilations: Sequence[int] = (1, 1),
    groups: int = 1,
    *_: Any,
) -> Tensor:
    torch._check(x.dim() == filter.dim() == 4, lambda: "Conv2D: expected x and filter of rank 4")
    torch._check(
        x.shape[1] == filter.shape[1] * groups,
        lambda: f"Conv2D: filter has shape {filter.shape}, which does not fit x of shape {x.shape}",
    )
    last = x.stride(1) == 1 and x.shape[1] > 1 and x.shape[2] * x.shape[3] > 1
    return torch.empty(
        conv2d_shape(x.shape, filter.shape, strides, four_pads(pads), dilations),
        dtype=x.dtype,
        device=x.device,
        memory_format=torch.channels_last if last else torch.contiguous_format,
    )


def _matmul(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    min: float | None = None,
    max: float | None = None,
    residual: Tensor | None = None,
) -> Any:
    return tw.matmul(a, b, bias, activation=(min, max), residual=residual)


def _under_autocast(name: str, device: str, *arguments: Any) -> Any:
    dtype = torch.get_autocast_dtype(device)
    eligible = (torch.float32, torch.float16, torch.bfloat16)
    with torch.autocast(device, enabled=False):
        return getattr(torch.ops.tilework, name)(
            *(
                a.to(dtype) if isinstance(a, Tensor) and a.dtype in eligible else a
                for a in arguments
            )
        )


def _where_shape(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return x.new_empty(torch.broadcast_shapes(condition.shape, x.shape, y.shape))


def _gather_shape(data: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    axis = range(data.dim())[axis]
    return data.new_empty((*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]))


def reduced_axes(rank: int, axes: Sequence[int] | None) -> list[int]:
    return list(range(rank)) if axes is None else [range(rank)[axis] for axis in axes]


def _reduce_shape(x: Tensor, axes: Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    gone = reduced_axes(x.dim(), axes)
    sizes = enumerate(x.shape)
    return x.new_empty([1 if i in gone else n for i, n in sizes if keepdims or i not in gone])


def _contiguous(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments).contiguous()


def _decode(
    anchor: Tensor,
    deltas: Tensor,
    means: Sequence[float] = (0, 0, 0, 0),
    stds: Sequence[float] = (1, 1, 1, 1),
    max_shape: Sequence[int] | None = None,
    wh_ratio_clip: float = 0.016,
) -> Any:
    return tw.bounding_box_decode(
        anchor, deltas, means, stds, max_shape=max_shape, wh_ratio_clip=wh_ratio_clip
    )


def _iou_shape(first: Tensor, second: Tensor) -> Tensor:
    batch = torch.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    return first.new_empty((*batch, first.shape[-2], second.shape[-2]))


def _nms_shape(boxes: Tensor, *_: Any) -> Tensor:
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def _coordinates_shape(x: Tensor, shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return torch.empty_like(x), torch.empty_like(x), torch.empty_like(x)


_define(
    "conv2d(Tensor x, Tensor filter, Tensor? bias=None, SymInt[2] strides=[1, 1], "
    "SymInt[] pads=[0, 0, 0, 0], SymInt[2] dilations=[1, 1], SymInt groups=1, float? min=None, "
    "float? max=None, Tensor? residual=None, str algorithm='auto') -> Tensor",
    _conv2d,
    _conv2d_result,
)
_define(
    "matmul(Tensor a, Tensor b, Tensor? bias=None, float? min=None, float? max=None, "
    "Tensor? residual=None) -> Tensor",
    _matmul,
    lambda a, b, *_: a.new_empty((a @ b).shape),
)
for _name, _device in itertools.product(("conv2d", "matmul"), ("cpu", "cuda")):
    _kernel = functools.partial(_under_autocast, _name, _device)
    LIBRARY.impl(_name, _kernel, f"Autocast{_device.upper()}")
_define(
    "clip(Tensor x, Scalar? min=None, Scalar? max=None) -> Tensor",
    _into_like_first(tw.clip),
    _like_first,
)
_define(
    "where(Tensor condition, Tensor x, Tensor y) -> Tensor",
    lambda *tensors: tw.where(*tensors, out=_where_shape(*tensors)),
    _where_shape,
)
_define("ones_like(Tensor x) -> Tensor", _into_like_first(tw.ones_like), _like_first)
_define(
    "gather(Tensor data, Tensor indices, int axis=0) -> Tensor",
    functools.partial(_contiguous, tw.gather),
    _gather_shape,
)
for _function in (tw.reduce_max, tw.reduce_min, tw.reduce_mean, tw.reduce_sum):
    _define(
        f"{_function.__name__}(Tensor x, int[1]? axes=None, bool keepdims=False) -> Tensor",
        functools.partial(_contiguous, _function),
        _reduce_shape,
    )
_define(
    "bounding_box_encode(Tensor anchor_box, Tensor ground_truth_box, "
    "float[] means=[0., 0., 0., 0.], float[] stds=[1., 1., 1., 1.]) -> Tensor",
    _into_like_first(tw.bounding_box_encode),
    _like_first,
)
_define(
    "bounding_box_decode(Tensor anchor_box, Tensor deltas, float[] means=[0., 0., 0., 0.], "
    "float[] stds=[1., 1., 1., 1.], SymInt[]? max_shape=None, float wh_ratio_clip=0.016) -> Tensor",
    _decode,
    lambda anchor, *_: anchor.new_empty(anchor.shape),
)
_define("box_iou(Tensor boxes1, Tensor boxes2) -> Tensor", tw.box_iou, _iou_shape)
_define(
    "nms(Tensor boxes, Tensor scores, float iou_threshold, Tensor? classes=None) -> Tensor",
    lambda boxes, scores, threshold, classes=None: tw.nms(
        boxes, scores, threshold, classes=classes
    ),
    _nms_shape,
)
_define(
    "roi_align(Tensor x, Tensor boxes, SymInt[2] output_size, float spatial_scale=1., "
    "int sampling_ratio=-1, bool aligned=False) -> Tensor",
    tw.roi_align,
    lambda x, boxes, size, *_: x.new_empty((boxes.shape[0], x.shape[1], size[0], size[-1])),
)
_define(
    "data_format_dim_map(Tensor x, str src_format='NHWC', str dst_format='NCHW') -> Tensor",
    _into_like_first(tw.data_format_dim_map),
    _like_first,
)
_define(
    "coordinates_1d_to_2d(Tensor x, Tensor shape) -> (Tensor, Tensor, Tensor)",
    lambda x, shape: tw.coordinates_1d_to_2d(x, shape, out=_coordinates_shape(x, shape)),
    _coordinates_shape,
)
