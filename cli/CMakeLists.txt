# The `oar` command, at <build>/oar.
file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
oar_list_stems(cli_commands.inc ${commands})

add_executable(oar_cli ${sources} ${commands})
target_include_directories(oar_cli PRIVATE . ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(oar_cli PRIVATE oar_shared PkgConfig::json-c m)
set_target_properties(oar_cli PROPERTIES OUTPUT_NAME oar
                                         RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(oar_products oar_cli)
