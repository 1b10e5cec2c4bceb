# Every file in a folder of src/ops is a family of operators.
file(GLOB families CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*/*.c)
oar_list_stems(op_families.inc ${families})
