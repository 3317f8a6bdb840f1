# Compiles the library's `sources` and `kernel_sources`, and lists the results in `objects`. They are
# the same with and without the GPU back end, the tests and the Python module.

# Kernels throw nothing, so they need no tables for unwinding.
if(NOT TILEWORK_SANITIZE)
  set(kernel_options -fno-exceptions -fno-asynchronous-unwind-tables -fno-unwind-tables)
endif()

# For code whose speed does not hang on where its loops lie.
set(compact_layout -falign-functions=1 -falign-loops=1)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND compact_layout -falign-jumps=1 -freorder-blocks-algorithm=simple -fno-reorder-blocks-and-partition)
  # Around each test in an unrolled kernel, jump threading would copy what follows it.
  list(APPEND kernel_options -fno-thread-jumps)
endif()

group_sources("${sources}"
  base "^(core|os|cpu)/"
  lower "^lower/|_spec\\.cpp$"
  graph "^graph/"
  onnx "^onnx/"
  calls "^abi/ops/"
  abi "^abi/"
  nodes "_node\\.cpp$"
  plans "_plan\\.cpp$"
  conv "^ops/conv/"
  ops "^ops/")
group_sources("${kernel_sources}"
  gemm "^cpu/"
  conv "^ops/(conv|quantised)/"
  elementwise "^ops/elementwise/"
  ops "^ops/")

macro(add_objects name)
  add_library(tilework_${name} OBJECT ${ARGN})
  target_link_libraries(tilework_${name} PRIVATE tilework_internal)
  target_compile_options(tilework_${name} PRIVATE -ffunction-sections -fdata-sections)
  set_target_properties(tilework_${name} PROPERTIES UNITY_BUILD ${TILEWORK_UNITY} UNITY_BUILD_MODE GROUP)
  list(APPEND objects $<TARGET_OBJECTS:tilework_${name}>)
endmacro()

# Hardly any time goes to these: a model's loading goes to copying its weights, and an operator's C
# calls only pass their arguments on.
set(cold_sources ${sources})
list(FILTER cold_sources INCLUDE REGEX "^(onnx|abi/ops)/")
list(REMOVE_ITEM sources ${cold_sources})

add_objects(baseline ${sources})
add_objects(cold ${cold_sources})
target_compile_definitions(tilework_baseline PRIVATE TILEWORK_VERSION="${PROJECT_VERSION}")
if(NOT TILEWORK_SANITIZE)
  # Beyond vectorising, -O3 would only make this code larger and slower to build.
  target_compile_options(tilework_baseline PRIVATE "$<$<CONFIG:Release>:-O2;-ftree-vectorize;${compact_layout}>")
  target_compile_options(tilework_cold PRIVATE $<$<CONFIG:Release>:-Os>)
endif()

macro(add_instruction_set name vector_bytes)
  add_objects(${name} ${kernel_sources})
  target_compile_options(tilework_${name} PRIVATE ${kernel_options} ${ARGN})
  target_compile_definitions(tilework_${name} PRIVATE
    TILEWORK_ISA=${name} TILEWORK_ISA_HEADER="cpu/simd/${name}.h" TILEWORK_VECTOR_BYTES=${vector_bytes})
endmacro()

# Narrowest first: the linker keeps the first copy of an inline function that several sets share.
add_instruction_set(generic 16 $<$<CONFIG:Release>:-O2> ${compact_layout})  # few processors need it, so it is kept small
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2_flags -mavx2 -mfma -mf16c)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    list(APPEND avx2_flags -mno-avx256-split-unaligned-load -mno-avx256-split-unaligned-store)
  endif()
  add_instruction_set(avx2 32 ${avx2_flags})
  add_instruction_set(avx512 64 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_instruction_set(neon 16)
endif()

# For another build's TILEWORK_OBJECTS_FROM.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/objects-$<CONFIG>.cmake CONTENT "set(objects \"${objects}\")\n")
