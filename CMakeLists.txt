cmake_minimum_required(VERSION 3.22)
project(tikv-sidecar VERSION 0.1.0 LANGUAGES C CXX)

option(SIDECAR_BUILD_TESTS "Build the unit tests, which need GoogleTest" OFF)
option(SIDECAR_WERROR "Treat warnings as errors" OFF)
option(SIDECAR_UNITY "Compile each directory as one unit" ON)
option(SIDECAR_UNITY_BY_LAYER "Make each layer one unit: quickest from cold, slow after an edit" OFF)
set(SIDECAR_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
if(SIDECAR_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -DNDEBUG")
  add_compile_options(-fsanitize=${SIDECAR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${SIDECAR_SANITIZE})
endif()

include(packaging/dependencies.cmake)

# The messages.
set(generated_dir ${CMAKE_BINARY_DIR}/generated)
file(GLOB proto_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR} proto/*.proto)
list(TRANSFORM proto_files REPLACE "(.*)\\.proto" "${generated_dir}/\\1.pb.cc" OUTPUT_VARIABLE proto_sources)
list(TRANSFORM proto_files REPLACE "(.*)\\.proto" "${generated_dir}/\\1.pb.h" OUTPUT_VARIABLE proto_headers)
file(MAKE_DIRECTORY ${generated_dir})
add_custom_command(
  OUTPUT ${proto_sources} ${proto_headers}
  COMMAND protobuf::protoc -I. --cpp_out=${generated_dir} ${proto_files}
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  DEPENDS ${proto_files})
add_custom_target(sidecar_generated DEPENDS ${proto_headers})
add_library(sidecar_messages STATIC ${proto_sources})
add_dependencies(sidecar_messages sidecar_generated)
target_include_directories(sidecar_messages SYSTEM PUBLIC ${generated_dir})
target_link_libraries(sidecar_messages PUBLIC protobuf::libprotobuf-lite)

# The status page, as a string literal.
set(status_page_file ${CMAKE_SOURCE_DIR}/proxy/admin/status_page.html)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${status_page_file})
file(READ ${status_page_file} status_page)
file(CONFIGURE OUTPUT ${generated_dir}/status_page.html.inc CONTENT "R\"page(@status_page@)page\"\n" @ONLY)

add_library(sidecar_flags INTERFACE)
target_include_directories(sidecar_flags INTERFACE ${CMAKE_SOURCE_DIR})
target_compile_definitions(sidecar_flags INTERFACE SIDECAR_VERSION="${PROJECT_VERSION}")
target_compile_options(sidecar_flags INTERFACE
  -Wall -Wextra -Wconversion -Wnon-virtual-dtor -Wno-missing-field-initializers -Wno-sign-conversion
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
  -fstack-protector-strong $<$<BOOL:${SIDECAR_WERROR}>:-Werror>)

# sidecar_layer(NAME DIRECTORY... LINK LIBRARY...): a library of all sources below the directories.
function(sidecar_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" LINK)
  list(TRANSFORM layer_UNPARSED_ARGUMENTS APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  # Each directory is compiled as one unit. Most of the time goes on the libraries' headers, so that
  # is several times quicker, and lets the compiler inline across a directory's files.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${SIDECAR_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${CMAKE_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${directory} group)
    if(SIDECAR_UNITY_BY_LAYER)
      set(group layer)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_link_libraries(${name} PUBLIC sidecar_flags ${layer_LINK})
endfunction()

# The policy links no library that can do I/O.
sidecar_layer(sidecar_policy proto health routing
  LINK sidecar_messages absl::btree absl::flat_hash_map absl::statusor absl::strings)
sidecar_layer(sidecar_proxy proxy
  LINK sidecar_policy absl::time nlohmann_json::nlohmann_json prometheus-cpp::core
       spdlog::spdlog PkgConfig::libevent PkgConfig::nghttp2 OpenSSL::SSL
       Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
sidecar_layer(sidecar_conf conf LINK sidecar_proxy CLI11::CLI11 tomlplusplus::tomlplusplus)

add_executable(tikv-sidecar proxy/main/main.cc)
target_link_libraries(tikv-sidecar PRIVATE sidecar_conf)
target_link_options(tikv-sidecar PRIVATE LINKER:--as-needed LINKER:-z,relro,-z,now)

include(packaging/install.cmake)

if(SIDECAR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
