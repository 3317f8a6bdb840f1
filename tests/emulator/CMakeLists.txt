# The GPU back end, built by the host's compiler against the emulator.
file(GLOB emulator_sources CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(${TILEWORK_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)
group_cuda_sources("${TILEWORK_CUDA_SOURCES}")
add_library(tilework_emulated_cuda OBJECT ${TILEWORK_CUDA_SOURCES} ${emulator_sources})
set_target_properties(tilework_emulated_cuda PROPERTIES UNITY_BUILD ${TILEWORK_UNITY} UNITY_BUILD_MODE GROUP)
target_include_directories(tilework_emulated_cuda BEFORE PUBLIC include)
# A GPU faults on a misaligned access, and so does the back end here. The emulator itself is fast.
target_compile_options(tilework_emulated_cuda PRIVATE
  -fno-strict-aliasing -O1 -fsanitize=alignment -fsanitize-undefined-trap-on-error)
set_source_files_properties(${emulator_sources} PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=alignment")
target_link_libraries(tilework_emulated_cuda PRIVATE tilework_internal)

# The Python tests preload this in the place of the library.
add_library(tilework_emulated SHARED ${TILEWORK_OBJECTS})
target_link_libraries(tilework_emulated PRIVATE tilework_emulated_cuda tilework_internal)
target_link_options(tilework_emulated PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/abi/exports.map)
