# Every build compiles the fuzzers; only clang's sanitized one has libFuzzer to link them with.
foreach(name descriptors base_operators graphs onnx)
  add_library(fuzz_${name}_objects OBJECT ${name}.cpp)
  target_include_directories(fuzz_${name}_objects PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(fuzz_${name}_objects PRIVATE tilework_warnings)
  if(TILEWORK_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_compile_options(fuzz_${name}_objects PRIVATE -fsanitize=fuzzer-no-link)
    add_executable(fuzz_${name} ${TILEWORK_OBJECTS})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_objects OpenMP::OpenMP_CXX)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    # The checks and plans guide the search. Kernels would only slow it.
    target_compile_options(tilework_baseline PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endforeach()
