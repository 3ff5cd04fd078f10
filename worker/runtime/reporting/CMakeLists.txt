target_sources(muster-ddp-core PRIVATE
               agent_link.cpp black_box.cpp endings.cpp probe_reporter.cpp rank_state.cpp)
