# Each tests/<folder>/<name>_test.c is one cmocka program, linked with everything in support/.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(oar_test_support STATIC ${support_sources})
target_include_directories(oar_test_support PUBLIC .)
target_link_libraries(oar_test_support PUBLIC oar_static oar_internal PkgConfig::cmocka)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
foreach(source ${test_sources})
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE "/" "_" name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE oar_test_support)
  add_test(NAME ${name} COMMAND ${name})
  # Kernels are tested under each cap. One that the CPU lacks falls to the best that it has.
  if(source MATCHES "^kernels/")
    foreach(isa baseline avx2)
      add_test(NAME ${name}_${isa} COMMAND ${name})
      set_tests_properties(${name}_${isa} PROPERTIES ENVIRONMENT OAR_ISA=${isa})
    endforeach()
  endif()
endforeach()
