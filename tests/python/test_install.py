"""The installed C library, as another project sees it."""

import itertools
import platform
import re
import sys

import numpy as np
import pytest
from helpers import ROOT, convolve, normal, parse, python, run

import onnx
import tilework.onnx
from bench import quantised, zoo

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


@pytest.fixture(scope="module")
def check_classifiers(tmp_path_factory):
    """Runs programs that were built from classify_onnx.c and classify.cpp."""
    folder = tmp_path_factory.mktemp("classifier")
    path, image = folder / "model.onnx", folder / "image.f32"
    x, filter = np.full((1, 3, 224, 224), 0.5, np.float32), normal(7, 3, 3, 3)
    body, inputs = "c = Conv (x, filter) y = GlobalAveragePool (c)", "float[1, 3, 224, 224] x"
    onnx.save(parse(body, inputs=inputs, filter=filter), path)
    x.tofile(image)
    first = f"class {filter.sum((1, 2, 3)).argmax()}: "

    def check(in_c, in_cpp, **environment):
        assert run(in_c, path, image, **environment).startswith(first)
        assert run(in_cpp, path, **environment).startswith(first)

    return check


def needs_tilework(program):
    return "libtilework.so.0" in run("readelf", "--dynamic", program)


def build_project(folder, languages, finding, *options):
    """Each example, linked with either library."""
    sources = {"C": "classify_onnx.c", "CXX": "classify.cpp"}
    lines = ["cmake_minimum_required(VERSION 3.25)", f"project(engine {languages})", finding]
    lines.append("set(CMAKE_CXX_STANDARD 20)")
    for language, library in itertools.product(languages.split(), ["tilework", "static"]):
        lines.append(f"add_executable({language}_{library} {ROOT}/examples/{sources[language]})")
        lines.append(f"target_link_libraries({language}_{library} tilework::{library})")
    folder.mkdir(exist_ok=True)
    (folder / "CMakeLists.txt").write_text("\n".join(lines))
    run("cmake", "-G", "Ninja", "-B", "build", *options, cwd=folder)
    run("cmake", "--build", "build", cwd=folder)
    return folder / "build"


def test_cmake_package(prefix, tmp_path, check_classifiers):
    finding, option = "find_package(tilework 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}"
    c, cpp = (build_project(tmp_path / name, name, finding, option) for name in ("C", "CXX"))
    for library in ("tilework", "static"):
        check_classifiers(c / f"C_{library}", cpp / f"CXX_{library}")
        assert needs_tilework(c / f"C_{library}") == (library == "tilework")


@pytest.mark.parametrize("package", ["tilework", "tilework-static"])
def test_pkg_config(libraries, tmp_path, check_classifiers, package):
    flags = run(
        "pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=libraries / "pkgconfig"
    )
    c, cpp = tmp_path / "c", tmp_path / "cpp"
    run("cc", ROOT / "examples/classify_onnx.c", *flags.split(), "-o", c)
    run("c++", "-std=c++20", ROOT / "examples/classify.cpp", *flags.split(), "-o", cpp)
    check_classifiers(c, cpp, LD_LIBRARY_PATH=libraries)
    assert needs_tilework(cpp) == (package == "tilework")


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it keeps AVX2 alone")
def test_a_fetched_build_for_mobilenet_is_small(tmp_path, check_classifiers):
    path, entry = tmp_path / "mobilenet.onnx", zoo.make("mobilenet_v2")
    entry.export(path, dynamo=True)
    parts = run(sys.executable, "-m", "tilework", "parts", path).strip()
    finding = f"""include(FetchContent)
        set(TILEWORK_INSTRUCTION_SETS avx2)
        set(TILEWORK_PARTS {parts} onnx.GlobalAveragePool)
        FetchContent_Declare(tilework SOURCE_DIR {ROOT})
        FetchContent_MakeAvailable(tilework)"""
    options = "-DCMAKE_BUILD_TYPE=MinSizeRel", "-DTILEWORK_CUDA=OFF", "-DCMAKE_EXE_LINKER_FLAGS=-s"
    built = build_project(tmp_path, "C CXX", finding, *options)
    for library in ("tilework", "static"):
        check_classifiers(built / f"C_{library}", built / f"CXX_{library}")

    program, session = built / "CXX_static", tilework.onnx.load(path)
    grey = dict.fromkeys(session.inputs, np.full((1, 3, 224, 224), 0.5, np.float32))
    (scores,) = session.run(grey).values()
    best, score = re.findall(r"class (\d+): (.*)", run(program, path))[0]
    assert (int(best), float(score)) == (scores.argmax(), pytest.approx(scores.max(), rel=1e-4))
    print(f"{program.stat().st_size} bytes, with {parts}")
    assert program.stat().st_size < 2_000_000
    assert "has only avx2" in run(program, path, status=1, TILEWORK_MAX_ISA="generic")
    onnx.save(parse("y = Softmax (x)"), path)
    assert "some of Tilework's parts:\n  the operator 'Softmax'" in run(program, path, status=1)


PRINT_OUTPUT = """
import numpy as np, tilework.onnx
(y,) = tilework.onnx.load({path!r}).run(dict(np.load({inputs!r}))).values()
print(y.tolist())
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it keeps AVX2 alone")
def test_a_build_for_a_transformer_or_a_quantised_model_computes_as_the_whole_one(tmp_path):
    floats, dynamic, sentences = quantised.make("minilm", tmp_path)
    _, static, images = quantised.make("mobilenet_v2", tmp_path)
    options = (
        "-DCMAKE_BUILD_TYPE=MinSizeRel",
        "-DTILEWORK_CUDA=OFF",
        "-DTILEWORK_INSTRUCTION_SETS=avx2",
    )
    for path, inputs in (floats, sentences), (dynamic, sentences), (static, images):
        parts = run(sys.executable, "-m", "tilework", "parts", path).strip()
        run(
            "cmake",
            "-G",
            "Ninja",
            "-S",
            ROOT,
            "-B",
            tmp_path,
            *options,
            f"-DTILEWORK_PARTS={parts}",
        )
        run("cmake", "--build", tmp_path, "--target", "tilework")
        small = tmp_path / "src/libtilework.so"
        np.savez(tmp_path / "inputs.npz", **inputs[0])
        code = PRINT_OUTPUT.format(path=str(path), inputs=str(tmp_path / "inputs.npz"))
        assert python(code, LD_PRELOAD=small) == python(code, TILEWORK_MAX_ISA="avx2")
        onnx.save(parse("y = Hardmax (x)"), other := tmp_path / "other.onnx")
        refusal = run(sys.executable, "-m", "tilework", "run", other, status=2, LD_PRELOAD=small)
        assert "some of Tilework's parts" in refusal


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


def test_only_infiniop_symbols_are_exported_and_no_driver_or_openmp_is_needed(libraries):
    symbols = run("nm", "-D", "--defined-only", "-j", libraries / "libtilework.so").split()
    assert "infiniopConv2D" in symbols
    assert [name for name in symbols if not name.startswith("infiniop")] == []
    assert not re.search("libcu|omp", run("readelf", "--dynamic", libraries / "libtilework.so"))
    archive = run("nm", "--extern-only", "--defined-only", "-j", libraries / "libtilework.a")
    assert set(archive.split()) == set(symbols)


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


def test_the_cpp_header_is_clean_under_strict_warnings(prefix, tmp_path):
    (tmp_path / "engine.cpp").write_text("#include <tilework.hpp>\nint F16, DT, Device;\n")
    flags = "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"
    assert run("c++", "-std=c++20", *flags, f"-I{prefix}/include", tmp_path / "engine.cpp") == ""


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
