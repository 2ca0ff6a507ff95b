# A stand-in for ESP-IDF, with just its two passes over a component.
cmake_minimum_required(VERSION 3.19)
project(app C)

set(ESP_PLATFORM 1)

function(idf_component_register)
  cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
  get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
  add_compile_options(-Og -std=gnu17 -Wall -Wextra -Werror)
  add_library(idf_${folder} STATIC ${given_SRCS})
  target_include_directories(idf_${folder} PUBLIC ${given_INCLUDE_DIRS})
  set(COMPONENT_LIB idf_${folder} PARENT_SCOPE)
endfunction()

foreach(name net min)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -DESP_PLATFORM=1 "-DCOMPONENT_DIR=${BUNDLES}/${name}"
            -P "${PROJECT_SOURCE_DIR}/early.cmake"
    COMMAND_ERROR_IS_FATAL ANY)
  add_subdirectory("${BUNDLES}/${name}" ${name})
endforeach()

include(../firmware.cmake)
target_link_libraries(firmware.elf idf_net idf_min -lgcc)
