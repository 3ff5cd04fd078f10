"""`muster run` on a real terminal."""

import shutil

import pytest
from harness import Muster, Terminal
from harness.scripts import until_exists

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")

REPORTER = """
import json, os, socket, time
agent = socket.socket(socket.AF_UNIX)
agent.connect("\\0" + os.environ["MUSTER_AGENT"][1:])
for step in (1, 2):
    agent.sendall(json.dumps({"v": 1, "rank": 0, "step": step, "metrics": {"loss": 0.5}}).encode())
    agent.sendall(b"\\n")
    while not os.path.exists(f"go{step}"):
        time.sleep(0.02)
    print("finished", step)
"""


def test_the_progress_line_is_redrawn_in_place_and_then_goes(muster: Muster, terminal: Terminal):
    muster.write("train.py", REPORTER)
    terminal.type("muster run -- python train.py")
    terminal.wait_for(r"^Running 1 rank .* step 1  loss=0.5\Z")
    muster.write("go1", "")
    terminal.wait_for(r"^\[rank 0\] finished 1\nRunning 1 rank .* step 2  loss=0.5\Z")
    muster.write("go2", "")
    terminal.wait_for(r"(?s)succeeded.*^\$\Z")
    assert "Running" not in terminal.screen()


def test_a_ranks_bar_moves_on_one_line(muster: Muster, terminal: Terminal):
    script = f"printf 10%%; {until_exists('go')}; printf '\\r60%%'; sleep 600"
    terminal.type(f"muster run {muster.job_file(shell=script).name}")
    terminal.wait_for(r"^\[rank 0\] 10%\Z")
    muster.write("go", "")
    terminal.wait_for(r"^\[rank 0\] 60%\Z")
    assert "10%" not in terminal.screen()
    terminal.press("C-c")
    terminal.wait_for("was cancelled")


def test_a_debugger_works_on_rank_0(muster: Muster, terminal: Terminal):
    script = "import os\nx = 6\nif os.environ['RANK'] == '0':\n    breakpoint()\nprint('x is', x)\n"
    muster.write("train.py", script)
    terminal.type("muster run -n 2 -- python train.py; echo exit=$?")
    terminal.wait_for(r"^\[rank 1\] x is 6$")
    terminal.wait_for(r"^\[rank 0\] \(Pdb\)\Z")
    terminal.type("p x * 7")
    terminal.wait_for(r"42\n\[rank 0\] \(Pdb\)\Z")
    terminal.type("!x = 8")
    terminal.type("c")
    terminal.wait_for(r"(?s)x is 8$.*^exit=0$")


def test_ctrl_c_reaches_muster_and_not_the_ranks(muster: Muster, terminal: Terminal):
    script = (
        "trap 'echo got INT' INT; trap 'echo got TERM; exit' TERM; echo ready; sleep 600 & wait"
    )
    terminal.type(f"muster run {muster.job_file(shell=script).name}; echo exit=$?")
    terminal.wait_for("ready")
    terminal.press("C-c")
    terminal.wait_for(r"(?s)got TERM.*^exit=130$")
    assert "got INT" not in terminal.screen()


def test_a_run_in_the_background_leaves_the_terminal_to_the_shell(
    muster: Muster, terminal: Terminal
):
    script = f"cat; echo no input; {until_exists('go')}"
    terminal.type(f"muster run {muster.job_file(shell=script).name} &")
    terminal.wait_for("no input")
    muster.wait_for_phase("job", "Running")
    terminal.type("echo $((6 * 7))")
    terminal.wait_for("^42$")
    assert "Running" not in terminal.screen()
    terminal.type("fg")
    terminal.wait_for("^Running 1 rank")
    muster.write("go", "")
    terminal.wait_for("succeeded")


def test_a_closed_terminal_ends_a_run_and_not_a_submitted_job(muster: Muster, terminal: Terminal):
    terminal.type("muster submit --name kept -- sleep 600")
    terminal.type("muster run --name tied -- sleep 600")
    terminal.wait_for("^Running 1 rank")
    terminal.close()
    muster.wait_for_phase("tied", "Cancelled")
    muster.wait_for_phase("kept", "Running")
    muster("cancel", "kept")
