# A stand-in for Zephyr, with just the commands that a bundle calls.
cmake_minimum_required(VERSION 3.20)
project(app C)

add_library(compiler INTERFACE IMPORTED GLOBAL)
set_property(TARGET compiler PROPERTY optimization_speed -O2)

# Zephyr makes int32_t an int, where this compiler has a long.
add_library(zephyr_interface INTERFACE)
target_compile_options(zephyr_interface INTERFACE -Os -std=c99 -Wall -Wpointer-arith -Werror
  -U__INT32_TYPE__ -D__INT32_TYPE__=int -U__UINT32_TYPE__ -D__UINT32_TYPE__=unsigned)

function(zephyr_include_directories)
  target_include_directories(zephyr_interface INTERFACE ${ARGN})
endfunction()

macro(zephyr_library_named library)
  set(current ${library})
  add_library(${current} STATIC)
  target_link_libraries(${current} PUBLIC zephyr_interface)
  set_property(GLOBAL APPEND PROPERTY libraries ${current})
endmacro()

function(zephyr_library_sources)
  target_sources(${current} PRIVATE ${ARGN})
endfunction()

# Linked after zephyr_interface, so that these options come last.
function(zephyr_library_compile_options)
  add_library(${current}_options INTERFACE)
  target_compile_options(${current}_options INTERFACE ${ARGN})
  target_link_libraries(${current} PRIVATE ${current}_options)
endfunction()

foreach(name net min)
  file(STRINGS "${BUNDLES}/${name}/zephyr/Kconfig" symbol REGEX "^config ")
  string(REPLACE "config " CONFIG_ symbol ${symbol})
  set(${symbol} y)
  add_subdirectory("${BUNDLES}/${name}/zephyr" ${name})
endforeach()

include(../firmware.cmake)
get_property(libraries GLOBAL PROPERTY libraries)
target_link_libraries(firmware.elf -Wl,--whole-archive ${libraries} -Wl,--no-whole-archive -lgcc)
