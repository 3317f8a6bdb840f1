# Cross-compiles with the clang and the libraries that zig ships. ZIG is its program, and ZIG_TARGET
# is x86_64-linux-musl, x86_64-windows-gnu, aarch64-macos.14.0 or the like.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${ZIG_TARGET})
if(ZIG_TARGET MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_CROSSCOMPILING_EMULATOR wine)
elseif(ZIG_TARGET MATCHES macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_INSTALL_NAME_TOOL true)  # only installing needs it
else()
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_CROSSCOMPILING_EMULATOR env)
  set(CMAKE_C_STANDARD_LIBRARIES -lc++)  # CMake cannot see that zig c++ links it
endif()

set(CMAKE_C_COMPILER ${ZIG} cc -target ${ZIG_TARGET})
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target ${ZIG_TARGET})
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
foreach(language C CXX)
  set(CMAKE_${language}_CREATE_STATIC_LIBRARY "${ZIG} ar rcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_FLAGS_INIT -g0)  # zig's default is -g
endforeach()
