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

if(TILEWORK_OBJECTS_FROM)
  include(${TILEWORK_OBJECTS_FROM}/objects-${CMAKE_BUILD_TYPE}.cmake)
  # That build brings them up to date before anything here is linked.
  add_custom_target(tilework_objects BYPRODUCTS ${objects} USES_TERMINAL
    COMMAND ${CMAKE_COMMAND} --build ${TILEWORK_OBJECTS_FROM} --target tilework)
else()
  include(../cmake/objects.cmake)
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
  group_cuda_sources("${cuda_sources}")
  set_target_properties(tilework_cuda PROPERTIES UNITY_BUILD ${TILEWORK_UNITY} UNITY_BUILD_MODE GROUP)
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
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map LINKER:-z,nodelete LINKER:--gc-sections)
set_target_properties(tilework PROPERTIES LINKER_LANGUAGE CXX)
