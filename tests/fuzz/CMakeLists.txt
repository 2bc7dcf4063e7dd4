# A project of its own, which compiles only the parsers. tools/fuzz.sh builds and runs it.
cmake_minimum_required(VERSION 3.22)
project(tikv-sidecar-fuzz LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
cmake_path(SET root NORMALIZE ${CMAKE_SOURCE_DIR}/../../)

find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)
find_package(OpenSSL 3 REQUIRED)
foreach(package IN ITEMS absl nlohmann_json spdlog tomlplusplus)
  find_package(${package} CONFIG REQUIRED)
endforeach()
pkg_check_modules(libevent REQUIRED IMPORTED_TARGET libevent)

set(generated_dir ${CMAKE_BINARY_DIR}/generated)
include_directories(${root})
include_directories(SYSTEM ${generated_dir})
# NDEBUG, as in the product and in Debian's libraries.
add_compile_definitions(NDEBUG _GLIBCXX_ASSERTIONS SIDECAR_VERSION="fuzz")
add_compile_options(-gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
  -fno-sanitize-recover=all -Wall -Wextra -Wno-missing-field-initializers)
# The stack's depth and the vptr check's cache depend on addresses, and would make a seeded run vary.
add_compile_options(-fno-sanitize=vptr -fno-sanitize-coverage=stack-depth
  -fsanitize-coverage-allowlist=${CMAKE_SOURCE_DIR}/guiding.txt
  -fsanitize-coverage-ignorelist=${CMAKE_SOURCE_DIR}/not_guiding.txt)
# What a target never calls need not be linked.
add_compile_options(-ffunction-sections)
add_link_options(-fsanitize=fuzzer,address,undefined LINKER:--gc-sections)

file(GLOB proto_files CONFIGURE_DEPENDS RELATIVE ${root} ${root}proto/*.proto *.proto)
list(TRANSFORM proto_files PREPEND ${root} OUTPUT_VARIABLE proto_paths)
list(TRANSFORM proto_files REPLACE "(.*)\\.proto" "${generated_dir}/\\1.pb.cc" OUTPUT_VARIABLE proto_sources)
file(MAKE_DIRECTORY ${generated_dir})
add_custom_command(OUTPUT ${proto_sources}
  COMMAND protobuf::protoc -I. --cpp_out=${generated_dir} ${proto_files}
  WORKING_DIRECTORY ${root} DEPENDS ${proto_paths})
add_custom_target(generated DEPENDS ${proto_sources})

# Protobuf is the judge here and not the accused, so it is not instrumented.
list(FILTER proto_sources INCLUDE REGEX "/(kv|meta|reference)\\.pb\\.cc$")
add_library(messages STATIC ${proto_sources})
add_dependencies(messages generated)
set_target_properties(messages PROPERTIES UNITY_BUILD ON COMPILE_OPTIONS "")
target_link_libraries(messages PUBLIC protobuf::libprotobuf-lite)

# as_one_unit(TARGET SOURCE...): the sources are named from the repository's root.
function(as_one_unit target)
  list(TRANSFORM ARGN PREPEND ${root})
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  add_dependencies(${target} generated)
endfunction()

# The JSON library is most of the build's time, so all that includes it is compiled once.
add_library(common STATIC)
as_one_unit(common proto/address.cc proto/address_map.cc proxy/admin/page.cc
  proxy/control/state_dir.cc proxy/files.cc proxy/incident_text.cc proxy/json.cc proxy/log.cc
  proxy/log_sink.cc proxy/transport/socket_address.cc)
add_library(buffers STATIC)
as_one_unit(buffers proxy/transport/block.cc proxy/transport/byte_queue.cc proxy/units.cc)
target_link_libraries(buffers PUBLIC absl::inlined_vector absl::statusor absl::strings absl::time)
target_link_libraries(common PUBLIC buffers absl::btree absl::flat_hash_map
  nlohmann_json::nlohmann_json spdlog::spdlog)

# fuzz_target(NAME SOURCE... LINK LIBRARY...)
function(fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 target "" "" LINK)
  add_executable(${name})
  as_one_unit(${name} ${target_UNPARSED_ARGUMENTS} tests/fuzz/${name}_fuzz.cc)
  target_link_libraries(${name} PRIVATE ${target_LINK})
endfunction()

fuzz_target(wire proto/batch.cc proto/commands.cc proto/feed_messages.cc proto/kv_request.cc
  proto/made_up_replies.cc proto/wire.cc health/evidence.cc tests/fuzz/wire_oracle.cc
  LINK messages absl::status absl::strings)
fuzz_target(framing proto/wire.cc proxy/relay/grpc_headers.cc proxy/relay/grpc_message.cc
  proxy/transport/headers.cc
  LINK buffers spdlog::spdlog ZLIB::ZLIB)
fuzz_target(http1 proxy/admin/admin_connections.cc proxy/admin/admin_server.cc
  proxy/admin/access.cc proxy/admin/local_user.cc proxy/relay/front_door.cc proxy/transport/dialer.cc
  proxy/transport/listener.cc proxy/transport/loop.cc proxy/transport/socket.cc
  proxy/transport/name_lookup.cc proxy/transport/tunnel.cc proxy/tls/pem.cc proxy/tls/tls_session.cc
  LINK common absl::synchronization OpenSSL::SSL PkgConfig::libevent)
fuzz_target(state LINK common)
fuzz_target(config conf/config_file.cc conf/rules.cc conf/settings.cc conf/values.cc
  LINK common tomlplusplus::tomlplusplus)
