# Sources under a kernels/ folder are compiled once for each instruction set, those under a cuda/
# folder only for the GPU back end, and the rest once.
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp *.cu)
set(cuda_sources ${sources})
list(FILTER cuda_sources INCLUDE REGEX "(^|/)cuda/")
list(FILTER sources EXCLUDE REGEX "(^|/)cuda/")
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(TILEWORK_CUDA_SOURCES ${cuda_sources} PARENT_SCOPE)
set(kernel_sources ${sources})
list(FILTER kernel_sources INCLUDE REGEX "/kernels/")
list(FILTER sources EXCLUDE REGEX "/kernels/")

add_library(tilework_internal INTERFACE)
target_include_directories(tilework_internal INTERFACE . ../include)
# Only an explicit multiply_add may fuse, or a tail could round differently from a whole tile.
target_compile_options(tilework_internal INTERFACE -ffp-contract=off -fno-math-errno)
target_link_libraries(tilework_internal INTERFACE tilework_warnings OpenMP::OpenMP_CXX)

set(reader_sources ${sources})
list(FILTER reader_sources INCLUDE REGEX "^onnx/")
list(FILTER sources EXCLUDE REGEX "^onnx/")

# For code whose speed does not hang on where its loops lie.
set(compact_layout -falign-functions=1 -falign-loops=1)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND compact_layout -falign-jumps=1 -freorder-blocks-algorithm=simple -fno-reorder-blocks-and-partition)
endif()

add_library(tilework_baseline OBJECT ${sources})
target_link_libraries(tilework_baseline PRIVATE tilework_internal)
target_compile_definitions(tilework_baseline PRIVATE TILEWORK_VERSION="${PROJECT_VERSION}")
add_library(tilework_reader OBJECT ${reader_sources})
target_link_libraries(tilework_reader PRIVATE tilework_internal)
set_target_properties(tilework_reader PROPERTIES UNITY_BUILD ${TILEWORK_UNITY} UNITY_BUILD_BATCH_SIZE 0)
set(objects $<TARGET_OBJECTS:tilework_baseline> $<TARGET_OBJECTS:tilework_reader>)
if(NOT TILEWORK_SANITIZE)
  # Beyond vectorising, -O3 would only make this code larger and slower to build.
  target_compile_options(tilework_baseline PRIVATE "$<$<CONFIG:Release>:-O2;-ftree-vectorize;${compact_layout}>")
  # A model's loading goes to copying its weights.
  target_compile_options(tilework_reader PRIVATE $<$<CONFIG:Release>:-Os>)
endif()

# These sources cost little beside the headers that they share, so they are compiled in groups: the
# operators' files of one suffix, and otherwise a top folder's. Those that repeat private names by
# design stay apart.
set_target_properties(tilework_baseline PROPERTIES UNITY_BUILD ${TILEWORK_UNITY} UNITY_BUILD_MODE GROUP)
list(FILTER sources EXCLUDE REGEX "^abi/ops/[^/]*$|^ops/conv/cpu/")
foreach(source ${sources})
  string(REGEX MATCH "^ops/.*_(node|spec|plan)\\.cpp$|^([a-z]+)/" _ ${source})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
endforeach()

macro(add_instruction_set name vector_bytes)
  add_library(tilework_${name} OBJECT ${kernel_sources})
  target_link_libraries(tilework_${name} PRIVATE tilework_internal)
  target_compile_options(tilework_${name} PRIVATE ${ARGN})
  target_compile_definitions(tilework_${name} PRIVATE
    TILEWORK_ISA=${name} TILEWORK_ISA_HEADER="cpu/simd/${name}.h" TILEWORK_VECTOR_BYTES=${vector_bytes})
  list(APPEND objects $<TARGET_OBJECTS:tilework_${name}>)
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
set(TILEWORK_OBJECTS ${objects} PARENT_SCOPE)

add_library(tilework SHARED ${objects})
add_library(tilework::tilework ALIAS tilework)
target_include_directories(tilework INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tilework PRIVATE OpenMP::OpenMP_CXX)
if(tilework_has_cuda)
  # Hopper's own instructions exist on one target, whatever the others are.
  set(hopper_kernels ${cuda_sources})
  list(FILTER hopper_kernels INCLUDE REGEX "/hopper/kernel_[^/]*$")
  list(REMOVE_ITEM cuda_sources ${hopper_kernels})
  add_library(tilework_cuda OBJECT ${cuda_sources})
  add_library(tilework_hopper OBJECT ${hopper_kernels})
  set_target_properties(tilework_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)
  set(nvcc_flags -std=c++20 --expt-relaxed-constexpr --fmad=false -Xfatbin=-compress-all
                 $<$<BOOL:${TILEWORK_WERROR}>:--Werror=all-warnings>)
  foreach(target tilework_cuda tilework_hopper)
    target_include_directories(${target} PRIVATE .)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
  endforeach()
  target_link_libraries(tilework PRIVATE tilework_cuda tilework_hopper tilework_cudart)
endif()
# nodelete: threads and the fork handlers outlive a dlclose.
target_link_options(tilework PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map LINKER:-z,nodelete)
set_target_properties(tilework PROPERTIES LINKER_LANGUAGE CXX)
