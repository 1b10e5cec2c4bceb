# The device kernels are compiled at run time, so the library carries their source as one text.
set(kernel_files ../base/activation.h kernels/params.h kernels/common.cl kernels/move.cl
                 kernels/map.cl kernels/sets.cl kernels/window.cl kernels/product.cl)
set(kernel_text "")
foreach(name ${kernel_files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${name})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${name} text)
  string(REGEX REPLACE "#include [^\n]*" "" text "${text}")
  string(APPEND kernel_text "#line 1 \"${name}\"\n${text}")
endforeach()
string(HEX "${kernel_text}" kernel_text)
string(REGEX REPLACE "(..)" "0x\\1," kernel_text "${kernel_text}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/kernel_source.inc CONTENT "${kernel_text}\n")
