"""The installed C library, as another project sees it."""

import re
import shutil

import numpy as np
import pytest
from helpers import ROOT, convolve, normal, parse, run

import onnx

EXAMPLE = ROOT / "examples/conv2d.c"
PRINTED = "0 0 4 4 0 0"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not (ROOT / "build/test/src/libtilework.so").exists():
        pytest.skip("needs the build of `make test-cpp`")
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build/test", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libtilework.so")).parent


def test_cmake_package(prefix, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        "project(engine C)\n"
        "find_package(tilework 0.1 REQUIRED)\n"
        "add_executable(engine conv2d.c)\n"
        "target_link_libraries(engine tilework::tilework)\n"
    )
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert PRINTED in run(tmp_path / "build/engine")


def test_pkg_config(libraries, tmp_path):
    flags = run(
        "pkg-config", "--cflags", "--libs", "tilework", PKG_CONFIG_PATH=libraries / "pkgconfig"
    )
    run("cc", EXAMPLE, *flags.split(), "-o", tmp_path / "engine")
    assert PRINTED in run(tmp_path / "engine", LD_LIBRARY_PATH=libraries)


def test_linking_as_infiniop(prefix, libraries, tmp_path):
    assert (libraries / "libinfiniop.so").readlink().name == "libtilework.so"
    run(
        "cc",
        EXAMPLE,
        f"-I{prefix}/include",
        f"-L{libraries}",
        "-linfiniop",
        "-o",
        tmp_path / "engine",
    )
    assert PRINTED in run(tmp_path / "engine", LD_LIBRARY_PATH=libraries)


def test_only_infiniop_symbols_are_exported_and_no_driver_is_needed(libraries):
    symbols = run("nm", "-D", "--defined-only", "-j", libraries / "libtilework.so").split()
    assert "infiniopConv2D" in symbols
    assert [name for name in symbols if not name.startswith("infiniop")] == []
    assert "libcu" not in run("readelf", "--dynamic", libraries / "libtilework.so")


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_the_prefixed_header_leaves_bare_names_alone(prefix, tmp_path, compiler):
    source = tmp_path / "engine.c"
    source.write_text(
        "#include <tilework.h>\nint F16, DT, Device, DataLayout, DevCpu, STATUS_SUCCESS;\n"
    )
    flags = "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror"
    assert run(*compiler, *flags, f"-I{prefix}/include", source) == ""


BASE_OPERATORS = {
    **{name.lower(): name for name in ("Add", "Relu", "Expand", "Rearrange", "SwiGLU", "Conv")},
    **{name.lower(): name for name in ("Matmul", "GEMM", "MLP", "Attention")},
    "max_pool": "MaxPool",
    "avg_pool": "AvgPool",
    "global_avg_pool": "GlobalAvgPool",
    "rms_norm": "RMSNorm",
    "rotary_embedding": "RoPE",
    "causal_softmax": "CausalSoftmax",
    "random_sample": "RandomSample",
}
PROMISES = {
    "status.h": "infiniopStatus_t f(void) { return STATUS_BAD_DEVICE; }",
    "device.h": "enum DeviceEnum f(Device d) { return d == DevCpu ? DevNvGpu : d; }",
    "data_type.h": "DT f(struct DataLayout a, DataLayout b) { return a.sign ? b : F16; }",
    "tensor.h": "uint64_t f(struct TensorDescriptor* t) { return t->ndim + F32.size; }",
    "handle.h": "Device f(struct HandleStruct* a, HandleStruct* b) { return (a ? a : b)->device; }",
    "handle/handle_export.h": "int f(infiniopHandle_t h) { return infiniopDestroyHandle(h); }",
    "tensor/tensor_descriptor.h": "int f(void) { return infiniopDestroyTensorDescriptor(0); }",
    "export.h": "__C __export int f(void);",
    **{
        f"ops/{folder}/{folder}.h": f"Device f({op}Descriptor* d, struct {op}Descriptor* e) "
        f"{{ return infiniopDestroy{op}Descriptor(e) == STATUS_SUCCESS ? d->device : DevCpu; }}"
        for folder, op in BASE_OPERATORS.items()
    },
}


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_every_header_compiles_alone_and_in_any_order(prefix, tmp_path, compiler):
    include = prefix / "include"
    headers = sorted(str(path.relative_to(include)) for path in include.rglob("*.h"))
    assert set(PROMISES) < set(headers)
    programs = [f"#include <{name}>\n{PROMISES.get(name, 'int i;')}\n" for name in headers]
    programs.append("".join(f"#include <{name}>\n" for name in reversed(headers)))
    sources = [tmp_path / f"{index}.c" for index in range(len(programs))]
    for source, program in zip(sources, programs, strict=True):
        source.write_text(program)
    flags = "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror"
    assert run(*compiler, *flags, f"-I{include}", *sources) == ""


def test_classifying_with_an_onnx_model(prefix, libraries, tmp_path):
    program, path, image = tmp_path / "classify", tmp_path / "model.onnx", tmp_path / "image.f32"
    flags = f"-I{prefix}/include", f"-L{libraries}", "-ltilework", f"-Wl,-rpath,{libraries}"
    run("cc", ROOT / "examples/classify_onnx.c", *flags, "-o", program)
    x, filter = normal(1, 4, 9, 8), normal(7, 4, 3, 3)
    onnx.save(parse("c = Conv (x, filter) y = GlobalMaxPool (c)", filter=filter), path)
    x.tofile(image)
    classes = np.argsort(-convolve(x, filter).max((0, 2, 3)))[:5]
    assert re.findall(r"class (\d+)", run(program, path, image)) == list(map(str, classes))
    assert "size of the model's input" in run(program, path, path, status=1)
    assert "Tilework:" in run(program, image, image, status=1)
