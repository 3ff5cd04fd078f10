# muster_libraries is all that muster takes from others. A program links them as shared libraries,
# unless muster_link_statically() has given it its own list.

find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
find_library(LIBYAML NAMES libyaml.a yaml REQUIRED)
find_library(STATIC_CRYPTO libcrypto.a REQUIRED)
find_library(STATIC_RE2 libre2.a REQUIRED)
find_library(STATIC_ZLIB libz.a REQUIRED)
find_library(CPPREST cpprest)

set(shared OpenSSL::SSL OpenSSL::Crypto SQLite::SQLite3 yaml-cpp ${LIBYAML})
if(MUSTER_CPPREST AND CPPREST)
  list(APPEND shared ${CPPREST})
endif()
set(static "$<TARGET_PROPERTY:STATIC_LIBRARIES>")
add_library(muster_libraries INTERFACE)
target_include_directories(muster_libraries SYSTEM INTERFACE ${FMT_INCLUDE_DIR})
target_link_libraries(muster_libraries INTERFACE
  Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json
  "$<IF:$<BOOL:${static}>,${static},${shared}>" ${STATIC_RE2} ${STATIC_ZLIB} Threads::Threads)

function(muster_link_statically program)
  set_target_properties(${program} PROPERTIES STATIC_LIBRARIES "${ARGN};${STATIC_CRYPTO}")
  # Sanitizers cannot be linked statically.
  if(NOT MUSTER_SANITIZE)
    # Unwinding tables that are registered at the start get sorted at the first throw, which takes
    # milliseconds. Unregistered, they are found through the linker's own index.
    target_link_options(${program} PRIVATE -static
      LINKER:--eh-frame-hdr,--wrap=__register_frame_info,--wrap=__deregister_frame_info)
  endif()
endfunction()
