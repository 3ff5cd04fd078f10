include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/muster)
set_target_properties(muster-ddp PROPERTIES EXPORT_NAME ddp)
set_target_properties(muster-ddp-core PROPERTIES EXPORT_NAME ddp-core)
set_target_properties(muster-libtorch PROPERTIES EXPORT_NAME libtorch)
target_compile_features(muster-ddp PUBLIC cxx_std_20)
# So that a program finds libmuster-nccl.so when it gets a GPU.
target_link_options(muster-ddp INTERFACE "$<INSTALL_INTERFACE:-Wl,-rpath,$<INSTALL_PREFIX>/lib>")

install(TARGETS muster-ddp muster-ddp-core muster-libtorch EXPORT musterTargets
        ARCHIVE DESTINATION lib COMPONENT ddp INCLUDES DESTINATION include)
install(DIRECTORY include/muster DESTINATION include COMPONENT ddp)
install(EXPORT musterTargets NAMESPACE muster:: DESTINATION ${package_folder} COMPONENT ddp)

configure_file(cmake/musterConfig.cmake.in musterConfig.cmake @ONLY)
write_basic_package_version_file(musterConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/musterConfig.cmake ${PROJECT_BINARY_DIR}/musterConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT ddp)
