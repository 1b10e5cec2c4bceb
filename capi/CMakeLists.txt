# Paddle's C inference API, under the library name that its users link.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(oar_paddle_c SHARED ${sources})
target_include_directories(oar_paddle_c PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(oar_paddle_c PRIVATE oar_shared)
# The signatures are Paddle's, and many of their parameters mean nothing here.
target_compile_options(oar_paddle_c PRIVATE -Wno-unused-parameter)
set_target_properties(oar_paddle_c PROPERTIES OUTPUT_NAME paddle_inference_c
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(oar_products oar_paddle_c)
