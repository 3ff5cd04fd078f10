target_sources(muster-ddp-core PRIVATE
               agent_link.cpp black_box.cpp diary.cpp endings.cpp witness.cpp)
