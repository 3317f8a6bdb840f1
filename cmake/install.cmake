# The library, its headers, its infiniop alias, the CMake package and the pkg-config file.
include(CMakePackageConfigHelpers)

install(TARGETS tilework EXPORT tilework)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# A wheel cannot hold a link, and would get a second copy of the library instead.
if(NOT SKBUILD AND LINUX)
  file(CREATE_LINK libtilework.so ${PROJECT_BINARY_DIR}/src/libinfiniop.so SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/src/libinfiniop.so DESTINATION ${CMAKE_INSTALL_LIBDIR})

  # infiniop programs look in lib, whichever folder the system prefers.
  if(NOT CMAKE_INSTALL_LIBDIR STREQUAL lib)
    file(RELATIVE_PATH library ${CMAKE_INSTALL_PREFIX}/lib ${CMAKE_INSTALL_FULL_LIBDIR}/libtilework.so)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    file(CREATE_LINK ${library} ${PROJECT_BINARY_DIR}/lib/libinfiniop.so SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/lib/libinfiniop.so DESTINATION lib)
  endif()
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tilework)
install(EXPORT tilework NAMESPACE tilework:: FILE tileworkConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(tileworkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tileworkConfigVersion.cmake DESTINATION ${package_dir})

# Relative to the file itself, so that the installed tree can be moved.
file(RELATIVE_PATH includedir_from_libdir
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(install_pkg_config name libs)
  configure_file(cmake/tilework.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkg_config(tilework "-L\${libdir} -ltilework")

if(TARGET tilework_static)
  install(TARGETS tilework_static EXPORT tilework)
  install_pkg_config(tilework-static "\${libdir}/libtilework.a ${TILEWORK_STATIC_FLAGS}")
endif()
