"""Nothing is wrong: each rank hashes its own shard without torch, and they finish 8 s apart."""

import hashlib
import os
import time

rank = int(os.environ["RANK"])
digest = hashlib.sha256()
for item in range(2 + 16 * rank):
    digest.update(f"{rank}-{item}".encode())
    time.sleep(0.5)
print(rank, digest.hexdigest()[:8])
