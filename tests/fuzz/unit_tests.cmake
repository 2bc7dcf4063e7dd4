# Gives the property tests in tests/unit the oracle that the wire target uses.
set(reference_stem ${generated_dir}/tests/fuzz/reference.pb)
add_custom_command(OUTPUT ${reference_stem}.cc ${reference_stem}.h
  COMMAND protobuf::protoc -I. --cpp_out=${generated_dir} tests/fuzz/reference.proto
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/reference.proto)
target_sources(unit_tests PRIVATE ${reference_stem}.cc ${CMAKE_CURRENT_LIST_DIR}/wire_oracle.cc)
add_custom_target(reference_generated DEPENDS ${reference_stem}.h)
add_dependencies(unit_tests reference_generated)
