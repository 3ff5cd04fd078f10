"""Completion in real shells, and the manual page in a real `man`."""

import re

import pytest
from harness import Muster, Terminal

SHELLS = {
    "bash": ["source <(muster completion bash)"],
    "zsh": ["exec zsh -f", "autoload compinit; compinit -uD; source <(muster completion zsh)"],
    "fish": ["exec fish --no-config", "muster completion fish | source"],
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(muster: Muster, terminal: Terminal, shell: str):
    job = muster.run(command=["true"], name="resnet").id
    muster.job_file("unusual", command=["true"])
    for number, line in enumerate(SHELLS[shell]):
        terminal.type(line)
        if number == 0 and shell != "bash":
            terminal.wait_for(r"^\S+ ?\S*[#%>$]$(?!\n)" if shell == "fish" else "exec zsh")
    terminal.type("muster vali\t--backe\tslu\t--nproc-p\t2 unus\t")
    terminal.wait_for("unusual is valid: 2 ranks")
    terminal.type("muster why resn\t")
    terminal.wait_for(f"{job} succeeded")


def test_the_manual_page_has_every_command_and_its_options(muster: Muster):
    page = muster.write("muster.1", muster("man").out)
    shown = muster.with_env(MANWIDTH=200).execute(["man", "--warnings", "-l", page])
    assert shown.err == ""
    commands = re.findall(r"^  (\w+) ", muster("--help").out.partition("Subcommands:")[2], re.M)
    assert len(commands) > 15
    for command in commands:
        section = re.search(rf"^   {command}\n(.*?)^ {{0,3}}\w", shown.out, re.M | re.S)[1]
        for option in set(re.findall(r"--[a-z-]+", muster(command, "--help").out)) - {"--help"}:
            assert option in section, command
