target_sources(muster-ddp-core PRIVATE
               call.cpp
               call_queue.cpp
               communicator.cpp
               failure.cpp
               host.cpp
               node.cpp
               reduce.cpp
               rendezvous.cpp
               ring.cpp
               shared_memory.cpp
               tcp.cpp)

# Only -O3 vectorises these loops. A fused multiply-add would make results differ between processors.
if(NOT MUSTER_SANITIZE)
  set_source_files_properties(reduce.cpp TARGET_DIRECTORY muster-ddp-core
                              PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-trapping-math")
endif()
