"""Nothing is wrong: a sleep in C that holds the GIL lasts its full time."""

import ctypes

assert ctypes.PyDLL(None).sleep(6) == 0
