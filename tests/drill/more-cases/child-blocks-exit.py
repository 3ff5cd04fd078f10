"""A logger that is never told to stop."""

import multiprocessing


def write_out(lines):
    while True:
        print(lines.get())


fork = multiprocessing.get_context("fork")
logger = fork.Process(target=write_out, args=(fork.Queue(),), name="logger")  # here
logger.start()
