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

# Linked with the library's objects, so that tests can give a handle a machine of their own.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilework_tests ${sources} ${TILEWORK_OBJECTS})
target_include_directories(tilework_tests PRIVATE .)
target_link_libraries(tilework_tests PRIVATE tilework_internal GTest::gtest)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O1)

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

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c)
foreach(source ${examples})
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(example_${name} PRIVATE -Wpedantic)
  target_link_libraries(example_${name} PRIVATE tilework::tilework tilework_warnings)
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
