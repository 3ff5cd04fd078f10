find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests take far longer to optimise than to run.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_custom_target(unit-tests)

add_library(muster_test_main STATIC support/main.cpp)
target_include_directories(muster_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(muster_test_main PUBLIC GTest::gmock GTest::gtest rapidcheck)

function(muster_register_test program)
  add_dependencies(unit-tests ${program})
  add_test(NAME ${program} COMMAND ${program} --gtest_brief=1)
  set_tests_properties(${program} PROPERTIES TIMEOUT 600)
endfunction()

# muster_test_folder(FOLDER library...) makes FOLDER-tests from the sources in unit/FOLDER.
function(muster_test_folder folder)
  file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.cpp)
  add_executable(${folder}-tests ${sources})
  target_link_libraries(${folder}-tests PRIVATE muster_test_main ${ARGN})
  target_compile_definitions(${folder}-tests
    PRIVATE TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/unit/${folder}")
  muster_unity(${folder}-tests)
  muster_register_test(${folder}-tests)
endfunction()

muster_test_folder(common muster_common)
muster_test_folder(jobspec muster_backends)
muster_test_folder(worker muster_backends)
muster_test_folder(controller muster_controller)
muster_test_folder(cli muster_cli)
muster_test_folder(simulation muster_controller)
target_compile_options(simulation-tests PRIVATE -O1)
add_subdirectory(conformance)
add_subdirectory(support/emulated-gpu)

# Two types of one name in one namespace break the one-definition rule, and no linker says so. With
# every header in one file, the compiler does.
list(TRANSFORM MUSTER_FOLDERS APPEND /*.h OUTPUT_VARIABLE patterns)
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${patterns})
if(TARGET muster::ddp)
  list(FILTER headers EXCLUDE REGEX "/runtime/(nccl|train)/")
else()
  list(FILTER headers EXCLUDE REGEX "/runtime/")
endif()
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" includes ${headers})
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "@includes@" @ONLY)
add_library(one-definition OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
target_link_libraries(one-definition PRIVATE muster_cli $<TARGET_NAME_IF_EXISTS:muster::ddp>)
target_compile_definitions(one-definition PRIVATE AT_PER_OPERATOR_HEADERS)
# LibTorch brings a newer fmt, which no product file meets.
target_compile_options(one-definition PRIVATE -Wno-deprecated-declarations)


# The system's GoogleTest cannot be linked with the old std::string of some PyTorch builds.
if(TARGET muster-ddp-core)
  get_target_property(old_string muster-ddp-core INTERFACE_COMPILE_DEFINITIONS)
endif()
if(TARGET muster-ddp-core AND NOT old_string)
  add_subdirectory(unit/runtime)
  if(TARGET muster::ddp)
    add_subdirectory(e2e/library)
  endif()
endif()
