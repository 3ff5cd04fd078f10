"""How the peers join their job."""

import os
import socket
import time

import torch.distributed as dist


def join(backend: str) -> None:
    # A rank that dials before rank 0 listens would lose seconds to TCPStore's back-off.
    while os.environ["RANK"] != "0":
        try:
            address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
            socket.create_connection(address).close()
            break
        except ConnectionRefusedError:
            time.sleep(0.005)
    dist.init_process_group(backend)
