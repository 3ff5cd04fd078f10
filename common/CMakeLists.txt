muster_folder(muster_common
  SOURCES
    background.cpp late_files.cpp
    codec.cpp command_line.cpp cpus.cpp crypto.cpp encoding.cpp environment.cpp error.cpp fd.cpp
    files.cpp folder_sync.cpp gpus.cpp interfaces.cpp json.cpp line_joiner.cpp network.cpp
    problem.cpp process.cpp redactor.cpp reflect.cpp schema.cpp signals.cpp spawn.cpp text.cpp
    time.cpp value.cpp yaml_writer.cpp
    http/admission.cpp http/beast_client.cpp http/message.cpp http/server.cpp http/signature.cpp
    http/wire.cpp
  USES Threads::Threads)
target_include_directories(muster_common SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
target_link_libraries(muster_common
  PRIVATE Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json ${STATIC_CRYPTO} ${STATIC_RE2})
set_source_files_properties(command_line.cpp
  PROPERTIES COMPILE_DEFINITIONS MUSTER_VERSION="${PROJECT_VERSION}")

# These two need shared libraries, so they are apart from what the static agent links.
add_library(muster_yaml STATIC yaml_reader.cpp yaml_source.cpp)
target_link_libraries(muster_yaml PUBLIC muster_common PRIVATE yaml-cpp)

add_library(muster_http_client STATIC http/cpprest_client.cpp http/private_wire.cpp http/tls.cpp)
# The shared libcrypto comes first, or parts of the static one would stand in for it.
target_link_libraries(muster_http_client PRIVATE OpenSSL::SSL OpenSSL::Crypto PUBLIC muster_common)
find_library(CPPREST cpprest)
if(MUSTER_CPPREST AND CPPREST)
  target_compile_definitions(muster_http_client PRIVATE MUSTER_HAVE_CPPREST)
  target_link_libraries(muster_http_client PRIVATE ${CPPREST})
endif()
