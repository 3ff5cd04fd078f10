target_sources(muster-ddp-core PRIVATE gpu_signs.cpp placement.cpp sampler.cpp)
if(TARGET muster-ddp)
  target_sources(muster-ddp PRIVATE
                 exchange.cpp flat_buffer.cpp gpu.cpp job.cpp rendezvous.cpp replica.cpp)
endif()
