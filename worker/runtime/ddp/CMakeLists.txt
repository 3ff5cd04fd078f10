target_sources(muster-ddp-core PRIVATE placement.cpp sampler.cpp)
