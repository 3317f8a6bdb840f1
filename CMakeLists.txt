cmake_minimum_required(VERSION 3.25)
project(tilework VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Tensor operators for inference engines and vision models")

option(TILEWORK_TESTS "Build the C++ tests and the C examples" OFF)
option(TILEWORK_EMULATOR "With the tests, run the GPU back end on an emulator" ON)
option(TILEWORK_PYTHON "Build the Python module" OFF)
option(TILEWORK_SANITIZE "Build with AddressSanitizer and UBSan, and with the tests the fuzzers" OFF)
option(TILEWORK_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

include(GNUInstallDirs)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(tilework_warnings INTERFACE)
target_compile_options(tilework_warnings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi $<$<BOOL:${TILEWORK_WERROR}>:-Werror>)

if(TILEWORK_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(TILEWORK_SANITIZE)
  add_link_options(-fsanitize=address,undefined )
endif()

include(cmake/cuda.cmake)
add_subdirectory(src)
include(cmake/install.cmake)

if(TILEWORK_PYTHON)
  add_subdirectory(python)
endif()
if(TILEWORK_TESTS)
  enable_testing()
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND TILEWORK_EMULATOR)
    add_subdirectory(tests/emulator)
  endif()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/fuzz)
endif()
