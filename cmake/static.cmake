# The static library, for the CPU. It is one object, in which only the C interface is global. In an
# archive of several, the program's linker could choose a copy of an inline function that was
# compiled for AVX-512 on behalf of code that must run anywhere.
function(is_gnu_ld result linker)
  execute_process(COMMAND ${linker} --help OUTPUT_VARIABLE help ERROR_QUIET)
  if(NOT help MATCHES force-group-allocation)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
set(linkers ${CMAKE_LINKER})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  list(APPEND linkers ld.bfd)
endif()
find_program(TILEWORK_GNU_LD NAMES ${linkers} VALIDATOR is_gnu_ld)
if(NOT TILEWORK_GNU_LD OR NOT CMAKE_OBJCOPY)
  message(STATUS "Tilework's static library is left out: it needs objcopy, and GNU ld as TILEWORK_GNU_LD")
  return()
endif()

add_custom_command(OUTPUT tilework.o COMMAND_EXPAND_LISTS VERBATIM
  COMMAND ${TILEWORK_GNU_LD} -r --force-group-allocation --unique -o linked.o "${objects}"
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=infiniop* linked.o tilework.o
  DEPENDS ${objects} ${object_targets})
add_library(tilework_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/tilework.o)
add_library(tilework::static ALIAS tilework_static)
set_target_properties(tilework_static PROPERTIES OUTPUT_NAME tilework EXPORT_NAME static LINKER_LANGUAGE CXX)
target_include_directories(tilework_static INTERFACE ${public_headers})
target_link_options(tilework_static INTERFACE LINKER:--gc-sections)

# What a C compiler would not link by itself.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|unwind|m)$")
target_link_libraries(tilework_static INTERFACE "$<$<LINK_LANGUAGE:C>:${runtime}>" ${system_libraries})

set(flags ${runtime} ${system_libraries})
list(TRANSFORM flags PREPEND -l REGEX "^[^-]")
list(JOIN flags " " flags)
set(TILEWORK_STATIC_FLAGS "-Wl,--gc-sections ${flags}" PARENT_SCOPE)
