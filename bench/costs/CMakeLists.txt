# Linked with the library's objects, since it calls their kernels.
add_executable(costs main.cpp ${TILEWORK_OBJECTS})
target_link_libraries(costs PRIVATE tilework_internal)
