target_sources(muster-ddp-core PRIVATE gpu_signs.cpp placement.cpp sampler.cpp)
if(TARGET muster-ddp)
  target_sources(muster-ddp PRIVATE
                 exchange.cpp gpu.cpp job.cpp meeting.cpp parcel.cpp replica.cpp)
endif()
