# Each C file is one program, at <build>/examples/.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE oar_shared)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(oar_products example_${name})
endforeach()
