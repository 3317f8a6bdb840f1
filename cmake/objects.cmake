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
  windows "^os/windows/"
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
  target_compile_options(tilework_${name} PRIVATE -ffunction-sections -fdata-sections
    $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)  # such symbols could not be made local in the static library
  if(WIN32)
    target_compile_definitions(tilework_${name} PRIVATE TILEWORK_EXPORTS NOMINMAX WIN32_LEAN_AND_MEAN)
  endif()
  set_target_properties(tilework_${name} PROPERTIES UNITY_BUILD ${TILEWORK_UNITY} UNITY_BUILD_MODE GROUP
    INTERPROCEDURAL_OPTIMIZATION OFF)  # it would mix the instruction sets
  list(APPEND object_targets tilework_${name})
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
if(TILEWORK_PARTS)
  string(REGEX REPLACE "[; \t\n]+" " " parts " ${TILEWORK_PARTS} ")
  target_compile_definitions(tilework_baseline PRIVATE TILEWORK_PARTS="${parts}")
  target_compile_definitions(tilework_cold PRIVATE TILEWORK_PARTS="${parts}")
endif()

# Only Debug goes without optimisation, and not a parent project that has named no build type.
set(optimised $<NOT:$<CONFIG:Debug>>)
if(NOT TILEWORK_SANITIZE)
  # Beyond vectorising, -O3 would only make this code larger and slower to build.
  target_compile_options(tilework_baseline PRIVATE
    "$<$<NOT:$<CONFIG:Debug,MinSizeRel>>:-O2;-ftree-vectorize;${compact_layout}>")
  target_compile_options(tilework_cold PRIVATE $<${optimised}:-Os>)
  list(APPEND kernel_options $<${optimised}:-O3>)
endif()

# Narrowest first: the linker keeps the first copy of an inline function that several sets share.
set(known_sets generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND known_sets avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  list(APPEND known_sets neon)
endif()
set(generic_bytes 16)
set(generic_flags $<${optimised}:-O2> ${compact_layout})  # few processors need it, so it is kept small
set(neon_bytes 16)
set(avx2_bytes 32)
set(avx2_flags -mavx2 -mfma -mf16c)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND avx2_flags -mno-avx256-split-unaligned-load -mno-avx256-split-unaligned-store)
endif()
set(avx512_bytes 64)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

string(REPLACE " " ";" chosen_sets "${TILEWORK_INSTRUCTION_SETS}")
if(NOT chosen_sets)
  set(chosen_sets ${known_sets})
endif()
set(unknown_sets ${chosen_sets})
list(REMOVE_ITEM unknown_sets ${known_sets})
if(unknown_sets)
  message(FATAL_ERROR "TILEWORK_INSTRUCTION_SETS has '${unknown_sets}'; expected some of '${known_sets}'")
endif()
list(JOIN chosen_sets ", " listed_sets)
target_compile_definitions(tilework_baseline PRIVATE TILEWORK_INSTRUCTION_SETS="${listed_sets}")

foreach(set ${known_sets})
  if(set IN_LIST chosen_sets)
    add_objects(${set} ${kernel_sources})
    target_compile_options(tilework_${set} PRIVATE ${kernel_options} ${${set}_flags})
    target_compile_definitions(tilework_${set} PRIVATE
      TILEWORK_ISA=${set} TILEWORK_ISA_HEADER="cpu/simd/${set}.h" TILEWORK_VECTOR_BYTES=${${set}_bytes})
  else()
    string(TOUPPER ${set} name)
    list(GET chosen_sets 0 substitute)
    target_compile_definitions(tilework_internal INTERFACE TILEWORK_KERNELS_${name}=${substitute})
  endif()
endforeach()

# For another build's TILEWORK_OBJECTS_FROM.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/objects-$<CONFIG>.cmake CONTENT "set(objects \"${objects}\")\n")
