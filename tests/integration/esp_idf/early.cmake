# ESP-IDF's first pass runs a component as a script, up to its registration.
macro(idf_component_register)
  set(registered TRUE)
  return()
endmacro()

include("${COMPONENT_DIR}/CMakeLists.txt")
if(NOT registered)
  message(FATAL_ERROR "${COMPONENT_DIR} is no component")
endif()
