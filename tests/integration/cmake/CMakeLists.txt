cmake_minimum_required(VERSION 3.13)
project(app C)

set(CMAKE_BUILD_TYPE MinSizeRel)
add_subdirectory("${BUNDLES}/net" net)
add_subdirectory("${BUNDLES}/min" min)

include(../firmware.cmake)
target_link_libraries(firmware.elf net_self_test min_self_test net_tflite -lgcc)
