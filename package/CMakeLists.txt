# What `cmake --install` puts under a prefix. package/backend.py makes the tarball and the wheel
# from the same components: `common`, `train`, and one of `portable` and `program`.

install(TARGETS muster RUNTIME DESTINATION bin COMPONENT program)
include(portable.cmake)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME common)
set(root ${PROJECT_SOURCE_DIR})
install(TARGETS muster-agent RUNTIME DESTINATION bin)
install(FILES ${PROJECT_BINARY_DIR}/muster.1 DESTINATION share/man/man1)
install(FILES ${root}/cli/files/completion.bash
        DESTINATION share/bash-completion/completions RENAME muster)
install(FILES ${root}/cli/files/completion.zsh DESTINATION share/zsh/site-functions RENAME _muster)
install(FILES ${root}/cli/files/completion.fish
        DESTINATION share/fish/vendor_completions.d RENAME muster.fish)
install(FILES muster.service DESTINATION share/systemd/user)
install(FILES ${root}/README.md ${root}/CHANGELOG.md ${root}/CONTRIBUTING.md DESTINATION share/doc/muster)
install(DIRECTORY ${root}/docs ${root}/examples DESTINATION share/doc/muster
        PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE)
# The manual links to these.
foreach(folder IN ITEMS backends charts/muster cli controller slurm store tests
                        tests/support/emulated-gpu worker worker/diagnosis worker/python worker/runtime)
  install(FILES ${root}/${folder}/README.md DESTINATION share/doc/muster/${folder})
endforeach()
install(DIRECTORY ${root}/charts ${root}/slurm ${root}/worker/runtime DESTINATION share/muster)
install(DIRECTORY ${root}/worker/python/muster DESTINATION share/muster/python
        PATTERN __pycache__ EXCLUDE)

set(torch_version "")
if(TARGET muster-train)
  get_target_property(torch_version muster-train TORCH_VERSION)
  install(TARGETS muster-train RUNTIME DESTINATION libexec COMPONENT train)
endif()
if(TARGET muster-nccl)
  install(TARGETS muster-nccl LIBRARY DESTINATION lib COMPONENT train)
endif()
configure_file(muster-train.sh muster-train @ONLY)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/muster-train DESTINATION bin)

# The terms of what is built in, where the system keeps them as Debian does.
foreach(library IN ITEMS libc6 libstdc++6 libssl-dev libsqlite3-dev libyaml-cpp-dev libfmt-dev
                         libboost-dev libcli11-dev nlohmann-json3-dev libjs-chart.js
                         libre2-dev libyaml-dev zlib1g-dev)
  file(REAL_PATH /usr/share/doc/${library}/copyright terms)
  install(FILES ${terms} DESTINATION share/doc/muster/third-party RENAME ${library} OPTIONAL)
endforeach()
