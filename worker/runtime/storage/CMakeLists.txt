target_sources(muster-ddp-core PRIVATE
  checkpoint_folder.cpp files.cpp manifest.cpp safetensors.cpp)
if(TARGET muster-libtorch)
  target_sources(muster-ddp PRIVATE checkpoints.cpp)
endif()
