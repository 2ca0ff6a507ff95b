# Bare-metal presence detection for a Cortex-M. main.c shows how to build and boot it.
cmake_minimum_required(VERSION 3.13)
project(presence C)

set(BUNDLE "" CACHE PATH "A HOOD bundle for a Cortex-M target")
add_subdirectory("${BUNDLE}" hood)

# The start-up code and the memory map are those of QEMU's board. Put your own in their place.
add_executable(presence.elf main.c "${BUNDLE}/example/startup.c")
target_include_directories(presence.elf PRIVATE "${BUNDLE}/example")
target_link_options(presence.elf PRIVATE -nostdlib -T "${BUNDLE}/example/board.ld")
target_link_libraries(presence.elf PRIVATE hood -lgcc)
