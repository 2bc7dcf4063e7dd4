# Finds the libraries, and names all that are missing at once. docs/operators/install.md has the versions.

# need(CONDITION NAME PACKAGE): records NAME and its Debian package unless CONDITION is true.
macro(need condition name package)
  if(NOT ${condition})
    string(APPEND missing_names "  ${name} (${package})\n")
    string(APPEND missing_packages " ${package}")
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(ZLIB QUIET)
need(ZLIB_FOUND zlib zlib1g-dev)
find_package(OpenSSL 3 QUIET)
need(OPENSSL_FOUND "OpenSSL 3" libssl-dev)

# From version 22 Protobuf needs Abseil, which only its own CMake files say. Debian ships none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE QUIET)
endif()
need(Protobuf_FOUND Protobuf libprotobuf-dev)
if(TARGET protobuf::protoc OR Protobuf_PROTOC_EXECUTABLE)
  set(protoc_FOUND TRUE)
endif()
need(protoc_FOUND protoc protobuf-compiler)

macro(need_cmake_package name package)
  find_package(${name} CONFIG QUIET)
  need(${name}_FOUND ${name} ${package})
endmacro()
need_cmake_package(absl libabsl-dev)
need_cmake_package(CLI11 libcli11-dev)
need_cmake_package(nlohmann_json nlohmann-json3-dev)
need_cmake_package(prometheus-cpp prometheus-cpp-dev)
need_cmake_package(spdlog libspdlog-dev)
need_cmake_package(tomlplusplus libtomlplusplus-dev)

find_package(PkgConfig QUIET)
need(PKG_CONFIG_FOUND pkg-config pkg-config)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(libevent QUIET IMPORTED_TARGET libevent)
  pkg_check_modules(nghttp2 QUIET IMPORTED_TARGET libnghttp2)
endif()
need(libevent_FOUND libevent libevent-dev)
need(nghttp2_FOUND nghttp2 libnghttp2-dev)

if(missing_names)
  message(FATAL_ERROR "These were not found:\n${missing_names}"
    "On Debian or Ubuntu:\n  apt-get install${missing_packages}\n"
    "For libraries in a prefix of their own, set CMAKE_PREFIX_PATH.")
endif()
