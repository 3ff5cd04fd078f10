muster_folder(muster_diagnosis
  SOURCES
    hardware_errors.cpp
    fate.cpp known_errors.cpp places.cpp post_mortem.cpp rank_failure.cpp scene.cpp stack_dump.cpp
    abort_message.cpp stalled_rank.cpp symptoms.cpp traceback.cpp vigil.cpp waits.cpp wording.cpp
    rules/deadlock.cpp rules/departure.cpp rules/doubled_ranks.cpp rules/hidden_exception.cpp
    rules/independent_copies.cpp rules/mismatch.cpp rules/replicas.cpp rules/shared_gpu.cpp
    rules/stall.cpp rules/straggler.cpp rules/teardown.cpp rules/unobserved.cpp rules/world.cpp
  USES muster_protocol)
