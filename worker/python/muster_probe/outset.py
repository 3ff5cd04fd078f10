"""What held when the process started, which the script may since have changed."""

import os
import sys
import time

STARTED_AT = time.time()
FOLDER = os.getcwd()
PATH = list(sys.path)
HAS_NO_FILE = sys.argv[0] in ("-c", "-", "") and "--multiprocessing-fork" not in sys.argv
IS_RESTART = os.environ.get("MUSTER_ATTEMPT", "1") != "1"
MASTER = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT")
