find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})

function(ask_python variable code)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "${code}" OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()
ask_python(nanobind_DIR "import nanobind; print(nanobind.cmake_dir())")
ask_python(numpy_headers "import numpy; print(numpy.get_include())")
find_package(nanobind CONFIG REQUIRED)

# For nanobind's own sources too.
set(CMAKE_UNITY_BUILD ${TILEWORK_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_native SYSTEM PRIVATE ${numpy_headers})
target_link_libraries(_native PRIVATE tilework::tilework tilework_warnings)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
install(TARGETS _native LIBRARY DESTINATION .)
