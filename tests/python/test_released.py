"""Whatever has been released is still there, and whatever is there has been recorded.

`python tests/python/test_released.py` adds new Python names to the record; it never removes one.
"""

import contextlib
import inspect
import io
import re
from pathlib import Path

import torch
from helpers import ROOT, run

import tilework as tw
import tilework.onnx
import tilework.torch
from tilework import cli
from tilework.compat import cann_bench

ABI, RECORD = ROOT / "tests/released/abi.c", ROOT / "tests/released/python.txt"


def test_c_declarations_layouts_and_constants():
    assert run("cc", "-std=c11", "-Werror", "-fsyntax-only", f"-I{ROOT}/include", ABI) == ""


def test_cpp_names():
    source = ABI.with_name("api.cpp")
    assert run("c++", "-std=c++20", "-w", "-fsyntax-only", f"-I{ROOT}/include", source) == ""


def test_exported_symbols():
    library = Path(tw._native.__file__).parent / "lib/libtilework.so"
    exported = run("nm", "-D", "--defined-only", "-j", library).split()
    assert set(exported) == set(re.findall(r"\b(infiniop[A-Z]\w*)\(", ABI.read_text()))


def parameters(name, function):
    """A line for each, so that adding an optional one changes no other."""
    required = 0
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        required += each.default is each.empty and not variadic
        place = "keyword" if each.kind is each.KEYWORD_ONLY else position
        if not variadic:
            yield f"{name}: {place} {each.replace(annotation=each.empty)}"
    yield f"{name}: requires {required}"


def members(name, thing):
    yield name
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        yield from parameters(name, thing)
    elif inspect.isclass(thing):
        for member in vars(thing):
            if not member.startswith("_") or member in ("__init__", "__call__"):
                yield from members(f"{name}.{member}", getattr(thing, member))


def help_of(*command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        cli.main([*command, "--help"])
    return text.getvalue()


def surface():
    for module in (tw, tw.precision, tilework.onnx, tilework.torch, cann_bench):
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", [n for n in own if not n.startswith("_")]):
            yield from members(f"{module.__name__}.{name}", getattr(module, name))
    for schema in torch._C._jit_get_all_schemas():
        if schema.name.startswith(("tilework::", "cann_bench::")):
            yield f"{schema.name}: returns {len(schema.returns)}"
            for i, each in enumerate(schema.arguments):
                default = f"={each.default_value}" if each.has_default_value() else ""
                yield f"{schema.name}: {i} {each.name}{default}"
    for op, prototype in tw.operators().items():
        names = *(port.name for port in prototype.inputs), *prototype.attributes
        yield from (f"node {op}: {name}" for name in names)
    for command in ("demo", "info", "run", "bench", "generate", "exec", "parts", "compare"):
        flags = re.findall(r"--[a-z-]+", help_of(command))
        yield from (f"tilework {command}: {flag}" for flag in flags)


def test_python_names_signatures_nodes_and_flags():
    recorded, present = set(RECORD.read_text().splitlines()), set(surface())
    assert recorded - present == set(), "released, and now removed or changed"
    assert present - recorded == set(), "new: run this file to record it"


if __name__ == "__main__":
    RECORD.write_text("\n".join(sorted({*RECORD.read_text().splitlines(), *surface()})) + "\n")
