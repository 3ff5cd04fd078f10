"""What crosses the interfaces of a network namespace that a test has made."""

# Prints every packet, for Debian's Python as root.
SNIFFER = """
import socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
wire.setsockopt(socket.SOL_SOCKET, 33, 64 << 20)  # SO_RCVBUFFORCE
print("listening", file=sys.stderr, flush=True)
while True:
    sys.stdout.buffer.write(wire.recv(1 << 17))
    sys.stdout.flush()
"""
