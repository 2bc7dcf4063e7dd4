find_package(GTest CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE sidecar_conf GTest::gmock GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE SIDECAR_SOURCE_DIR="${CMAKE_SOURCE_DIR}")
# Optimising a test takes longer than running it, except for the simulation's world.
target_compile_options(unit_tests PRIVATE -O0)
set_source_files_properties(policy_world.cc policy_sidecar.cc policy_callers.cc
  PROPERTIES COMPILE_OPTIONS -O2)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${SIDECAR_UNITY} UNITY_BUILD_MODE GROUP)
list(FILTER sources INCLUDE REGEX "_test\\.cc$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP tests)
add_test(NAME unit_tests COMMAND unit_tests --gtest_brief=1)
include(../fuzz/unit_tests.cmake)
