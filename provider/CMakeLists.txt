cmake_minimum_required(VERSION 3.25)
project(tilework_provider LANGUAGES CXX)

option(TILEWORK_WERROR "Treat warnings as errors" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter)
endif()
find_package(tilework CONFIG QUIET HINTS ${Python_SITEARCH}/tilework)
if(NOT tilework_FOUND)
  message(FATAL_ERROR "The provider needs Tilework: install that first, or set CMAKE_PREFIX_PATH.")
endif()

# ONNX Runtime's wheel has no headers. Its release archives and conda-forge's package do.
set(fetched ${PROJECT_BINARY_DIR}/onnxruntime)
macro(find_headers)
  find_path(ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h HINTS ENV ONNXRUNTIME_ROOT ENV CONDA_PREFIX ${fetched}
            PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session)
endmacro()
find_headers()
find_program(CONDA NAMES micromamba mamba conda)
if(NOT ONNXRUNTIME_HEADERS AND CONDA)
  execute_process(COMMAND ${CONDA} create --yes --quiet --no-deps --prefix ${fetched} --override-channels
                          --channel conda-forge "onnxruntime-cpp=1.24.*=*cpu")
  find_headers()
endif()
if(NOT ONNXRUNTIME_HEADERS)
  message(FATAL_ERROR "The provider needs the headers of ONNX Runtime 1.24 or later. Unpack one of its release "
                      "archives and set ONNXRUNTIME_ROOT to the folder, or put micromamba or conda on the PATH.")
endif()

add_library(tilework_provider MODULE factory.cpp kernel.cpp partition.cpp serialise.cpp)
set_target_properties(tilework_provider PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON INSTALL_RPATH "$ORIGIN:$ORIGIN/../tilework/lib")
target_compile_options(tilework_provider PRIVATE
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${TILEWORK_WERROR}>:-Werror>)
target_include_directories(tilework_provider SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(tilework_provider PRIVATE tilework::tilework)

include(GNUInstallDirs)
install(TARGETS tilework_provider DESTINATION $<IF:$<BOOL:${SKBUILD}>,.,${CMAKE_INSTALL_LIBDIR}>)
