# Defines muster-libtorch, torch_root, torch_version and libtorch_cxx11_abi, if MUSTER_PYTHON has
# PyTorch.
# find_package(Torch) would demand a CUDA toolkit for PyPI's wheel; here CUDA is loaded on demand.

set(MUSTER_PYTHON python3 CACHE STRING "The Python whose PyTorch supplies LibTorch")

# Importing torch takes seconds; finding it takes none.
execute_process(
  COMMAND "${MUSTER_PYTHON}" -c
          "from importlib.util import find_spec; print(find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE torch_root
  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${torch_root}/lib/libtorch_cpu.so")
  return()
endif()

file(STRINGS "${torch_root}/version.py" torch_version REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" torch_version "${torch_version}")

# The mangled name of c10::Error's constructor shows which std::string it was built with.
file(STRINGS "${torch_root}/lib/libc10.so" cxx11_symbol
     REGEX "^_ZN3c105ErrorC.*__cxx11" LIMIT_COUNT 1)
if(cxx11_symbol)
  set(libtorch_cxx11_abi 1)
else()
  set(libtorch_cxx11_abi 0)
endif()
message(STATUS "LibTorch: ${torch_root} (_GLIBCXX_USE_CXX11_ABI=${libtorch_cxx11_abi})")

add_library(muster-libtorch INTERFACE)
# CMake exports no folder that lies among the sources, as .venv does; musterConfig.cmake adds these.
set(torch_includes "${torch_root}/include" "${torch_root}/include/torch/csrc/api/include")
target_include_directories(muster-libtorch SYSTEM INTERFACE "$<BUILD_INTERFACE:${torch_includes}>")
target_compile_definitions(muster-libtorch INTERFACE
                           USE_DISTRIBUTED _GLIBCXX_USE_CXX11_ABI=${libtorch_cxx11_abi})
target_link_libraries(muster-libtorch INTERFACE
                      "${torch_root}/lib/libtorch_cpu.so" "${torch_root}/lib/libc10.so")
