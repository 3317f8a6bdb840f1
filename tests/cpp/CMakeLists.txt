# A cross build needs GoogleTest's sources, which Debian's googletest package has.
if(CMAKE_CROSSCOMPILING)
  set(BUILD_GMOCK OFF)
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
  target_compile_options(gtest PRIVATE -O1)
  set(fewer_cases TILEWORK_TEST_CASES=100)
else()
  find_package(GTest REQUIRED)
endif()

# Linked with the library's objects, so that tests can give a handle a machine of their own. One
# suite serves every device; the sources under cuda/ add what only a GPU has.
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
add_compile_options(-O1)
set(cuda_sources ${sources})
list(FILTER cuda_sources INCLUDE REGEX "^cuda/")
list(FILTER sources EXCLUDE REGEX "^cuda/")
add_library(tilework_suite OBJECT ${sources})
set_target_properties(tilework_suite PROPERTIES UNITY_BUILD ${TILEWORK_UNITY} UNITY_BUILD_BATCH_SIZE 0)
# Their names and macros would clash with the others'.
set_source_files_properties(embedding_test.cpp support/system.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(tilework_suite PUBLIC .)
target_link_libraries(tilework_suite PUBLIC tilework_internal GTest::gtest)

target_compile_definitions(tilework_suite PRIVATE TILEWORK_SOURCES="${PROJECT_SOURCE_DIR}/src")
# As a host that has OpenMP's threads.
if(NOT CMAKE_CROSSCOMPILING)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  target_link_libraries(tilework_suite PUBLIC OpenMP::OpenMP_CXX)
endif()

add_executable(tilework_tests ${TILEWORK_OBJECTS})
target_link_libraries(tilework_tests PRIVATE tilework_suite)
if(tilework_has_cuda)
  target_sources(tilework_tests PRIVATE ${cuda_sources})
  target_link_libraries(tilework_tests PRIVATE tilework_cuda tilework_hopper tilework_cudart)
endif()
add_test(NAME cuda COMMAND tilework_tests --gtest_brief=1)
set_tests_properties(cuda PROPERTIES ENVIRONMENT TILEWORK_TEST_DEVICE=cuda SKIP_RETURN_CODE 77)

if(TARGET tilework_emulated_cuda)
  add_executable(tilework_emulated_tests ${cuda_sources} ${TILEWORK_OBJECTS})
  target_link_libraries(tilework_emulated_tests PRIVATE tilework_emulated_cuda tilework_suite)
  add_test(NAME cuda_emulated COMMAND tilework_emulated_tests --gtest_brief=1)
  set_tests_properties(cuda_emulated PROPERTIES ENVIRONMENT "TILEWORK_TEST_DEVICE=cuda;TILEWORK_TEST_CASES=80")
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(instruction_sets neon generic)
else()
  set(instruction_sets generic avx2 avx512 avx512_bf16)
endif()
foreach(isa ${instruction_sets})
  add_test(NAME ${isa} COMMAND tilework_tests --gtest_brief=1)
  # Tests use more threads than there may be cores, where spinning would only slow them.
  set_tests_properties(${isa} PROPERTIES
    ENVIRONMENT "TILEWORK_MAX_ISA=${isa};OMP_WAIT_POLICY=passive;${fewer_cases}" SKIP_RETURN_CODE 77)
endforeach()

# These differ from one of those only in their integer kernels.
set(with_byte_dot avx512_vnni)
if("neon" IN_LIST instruction_sets)
  set(with_byte_dot neon_dot)
endif()
add_test(NAME ${with_byte_dot} COMMAND tilework_tests --gtest_brief=1 --gtest_filter=Quantised*)
set_tests_properties(${with_byte_dot} PROPERTIES ENVIRONMENT TILEWORK_MAX_ISA=${with_byte_dot} SKIP_RETURN_CODE 77)

# Older processors, on which no wider instruction may be reached. The first has only SSE2.
find_program(TILEWORK_QEMU qemu-x86_64)
if(TILEWORK_QEMU AND NOT CMAKE_CROSSCOMPILING AND "avx2" IN_LIST instruction_sets AND NOT TILEWORK_SANITIZE)
  set(processors "qemu64,-sse3" Haswell-noTSX)
  set(expected_sets generic avx2)
  foreach(processor isa IN ZIP_LISTS processors expected_sets)
    add_test(NAME qemu_${isa} COMMAND ${TILEWORK_QEMU} -cpu ${processor} $<TARGET_FILE:tilework_tests> --gtest_brief=1)
    set_tests_properties(qemu_${isa} PROPERTIES
      ENVIRONMENT "TILEWORK_TEST_QEMU_ISA=${isa};OMP_WAIT_POLICY=passive;TILEWORK_TEST_CASES=30")
  endforeach()
endif()

# A cross build's loader may not be on this machine.
set(example_library tilework::tilework)
if(CMAKE_CROSSCOMPILING AND TARGET tilework::static)
  set(example_library tilework::static)
endif()
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c ${PROJECT_SOURCE_DIR}/examples/*.cpp)
foreach(source ${examples})
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  if(WIN32)  # beside the DLL
    set_target_properties(example_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src)
  endif()
  if(TILEWORK_SANITIZE)
    set_target_properties(example_${name} PROPERTIES LINKER_LANGUAGE CXX)  # for its runtime
  endif()
  target_compile_options(example_${name} PRIVATE -Wpedantic)
  target_link_libraries(example_${name} PRIVATE ${example_library} tilework_warnings m Threads::Threads)
  if(name MATCHES "conv2d|graph|infiniop_client")  # the others need a model, so the Python tests run them
    add_test(NAME example_${name} COMMAND example_${name})
  endif()
endforeach()
