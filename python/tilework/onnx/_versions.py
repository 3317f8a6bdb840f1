"""Holds a model to its IR version, and each node to its operator's definition in its opset."""

from collections.abc import Iterator

import onnx

from tilework.onnx._files import Unsupported

DOMAINS = ("", "ai.onnx")
_FIRST_IR = 3  # the first with opsets
_NEWEST_READ = 27  # an operator that a later opset defines anew may mean something else


def opset_of(model: onnx.ModelProto) -> int:
    """The opset of ONNX's own domain. Other domains' operators are refused at any version."""
    if not _FIRST_IR <= model.ir_version <= onnx.IR_VERSION:
        raise Unsupported(
            f"IR version {model.ir_version}; expected {_FIRST_IR} to {onnx.IR_VERSION}"
        )
    newest = onnx.defs.onnx_opset_version()
    if not any(node.domain in DOMAINS for node in model.graph.node):
        return newest
    opset = max((o.version for o in model.opset_import if o.domain in DOMAINS), default=None)
    if opset is None:
        raise ValueError("the model uses ONNX's operators, but imports no opset of them")
    if not 1 <= opset <= newest:
        raise Unsupported(f"opset {opset}; expected 1 to {newest}")
    return int(opset)


def check_node(node: onnx.NodeProto, name: str, opset: int) -> Iterator[str]:
    """Yields what is unsupported, and raises for too many inputs or outputs."""
    op = node.op_type
    if not onnx.defs.has(op, opset):
        yield f"{op} in opset {opset}, which does not define it"
        return
    schema = onnx.defs.get_schema(op, opset)
    if schema.since_version > _NEWEST_READ:
        yield f"{op} as opset {schema.since_version} defines it"
    for kind, given, most in (
        ("inputs", node.input, schema.max_input),
        ("outputs", node.output, schema.max_output),
    ):
        # Empty names at the end stand for nothing.
        count = max((place for place, each in enumerate(given, 1) if each), default=0)
        if count > most:
            raise ValueError(
                f"node {name!r} has {count} {kind}; "
                f"expected at most {most} for {op} in opset {opset}"
            )
    for attribute in node.attribute:
        if attribute.name not in schema.attributes:
            yield f"{op} with the attribute {attribute.name!r}"
    if "is_test" in schema.attributes and all(a.name != "is_test" for a in node.attribute):
        yield f"{op} in training mode, which is the default in opset {opset}"
