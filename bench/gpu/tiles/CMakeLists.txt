# Linked with the library's objects, since it forces tilings.
add_executable(tiles EXCLUDE_FROM_ALL main.cpp measure.cpp fit.cpp ${TILEWORK_OBJECTS})
target_link_libraries(tiles PRIVATE tilework_internal tilework_cuda tilework_hopper tilework_cudart)
