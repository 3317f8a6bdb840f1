# The GPU back end, built by the host's compiler against the emulator.
file(GLOB emulator_sources CONFIGURE_DEPENDS *.cpp)
# A GPU faults on a misaligned access, and so does this.
set_source_files_properties(${TILEWORK_CUDA_SOURCES} PROPERTIES LANGUAGE CXX
  COMPILE_OPTIONS "-O1;-fsanitize=alignment;-fsanitize-undefined-trap-on-error")
add_library(tilework_emulated_cuda OBJECT ${TILEWORK_CUDA_SOURCES} ${emulator_sources})
target_include_directories(tilework_emulated_cuda BEFORE PUBLIC include)
target_compile_options(tilework_emulated_cuda PRIVATE -fno-strict-aliasing)
target_link_libraries(tilework_emulated_cuda PRIVATE tilework_internal)

# The Python tests preload this in the place of the library.
add_library(tilework_emulated SHARED ${TILEWORK_OBJECTS})
target_link_libraries(tilework_emulated PRIVATE tilework_emulated_cuda OpenMP::OpenMP_CXX)
target_link_options(tilework_emulated PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/abi/exports.map)
