"""When a `shell` or `setup` script has failed, and when it has not."""

import re

import pytest
from harness import Muster

FAILING = {
    "a line": "false",
    "a pipeline": "false | tee log",
    "a function": "f() { false; echo after; }; f",
    "a subshell": "(false; echo after)",
    "training before &&": "echo 'exit(3)' >t.py; cd . && A=1 python t.py | cat &&\n echo after",
    "a job that is waited for": 'for it in 3 0; do sh -c "exit $it" & done; sleep 0.1; wait',
    "a function of one's own file": "echo 'f() { false; echo after; }' >lib; . ./lib; f",
    "a loop": "for it in 1 2; do false; done",
    "after a spared line": "yes | head -1; (false; echo after)",
    "a strict file": "echo 'set -e; false; echo after' >strict; . ./strict",
    "after a lax file": "echo 'false; true' >activate; . ./activate; false",
    "a signal that is not trapped": "trap : USR1; sh -c 'kill $$'",
    "a crash before head": "python -c 'exit(1)' | head -5",
    "a missing folder before &&": "cd nowhere && true",
    "python with options before &&": "time python -u -W ignore missing.py && true",
    "a missing program in the background": "missing & wait",
    "the first of two jobs": "sh -c 'exit 3' & a=$!; true & wait $a $!",
    "a job beside one that was waited for": "sh -c 'exit 3' & true & wait $!; wait",
}
HEALTHY = {
    "allowed": "false || true; if false; then true; fi; ! true; false && true",
    "set +e": "set +e; false",
    "head": "yes | head -1; first=$(yes | head -1)",
    "a counter": "count=0; ((count++)); let other=0",
    "a substitution": 'test "$(false; echo a)" = a',
    "a lax file": "echo 'false; true' >activate; . ./activate",
    "a condition that leaves early": "if yes | cat | grep -q y; then true; else false; fi",
    "a false condition": "if echo n | grep -q y; then false; fi; echo n | grep -q y && false",
    "the labels of a case": "case a in tail|head) false;; a | head ) true;; esac",
    "a trapped signal": "trap : TERM; sh -c 'kill $$'; sh -c 'kill $PPID; sleep 0.1' & wait; wait",
    "paths in a test": "[[ -d . && ./a -nt ./b && -d . ]] && false",
    "a loop in a pipeline": "sh /dev/null | while read -r it && true; do false; done",
    "a case before head": "case a in a) yes | head -1;; esac",
    "a failure that is handled": "false & wait $! || true; wait",
    "a function that ends with head": "f() { yes | head -1; }; f; f",
    "training with a way out": "python t.py && false || true; if python t.py && true; then :; fi",
    "a helper that is stopped": "sleep 600 & kill -9 $!; wait $!; sleep 600 & kill $!; wait",
}


def spec_with(field: str, script: str) -> dict:
    return {"shell": script} if field == "shell" else {"setup": script, "command": ["true"]}


@pytest.mark.parametrize("field", ["shell", "setup"])
def test_a_script_ends_at_its_first_failure(muster: Muster, field: str):
    for name, line in FAILING.items():
        result = muster.run(**spec_with(field, f"{line}\ntouch reached"), code=1)
        assert not (muster.folder / "reached").exists(), name
        assert not re.search(r"\] after$", result.out, re.MULTILINE), name


@pytest.mark.parametrize("field", ["shell", "setup"])
def test_a_script_goes_on_after_what_is_no_failure(muster: Muster, field: str):
    for name, line in HEALTHY.items():
        muster.run(**spec_with(field, f"{line}\ntouch '{name}'"))
        assert (muster.folder / name).exists()


@pytest.mark.parametrize("field", ["shell", "setup"])
def test_a_last_line_is_judged_as_any_other(muster: Muster, field: str):
    for script in ("yes | head -1", "true\nfor it in 1; do ((count++)); done"):
        muster.run(**spec_with(field, script))
    for script in ("yes | head -1; test 1 = 2 && true", "((count++)); set +e; false"):
        muster.run(**spec_with(field, script), code=1)


def test_a_sourced_file_of_ones_own_is_part_of_shell_but_may_be_lax_in_setup(muster: Muster):
    muster.write("own.sh", "false\ntrue")
    muster.run(shell=". ./own.sh", code=1)
    muster.run(setup=". ./own.sh", command=["true"])


def test_the_verdict_names_the_line_of_the_script_or_of_python(muster: Muster):
    result = muster.run(shell="# check\ntrue\ntest -d data\necho done", code=1)
    verdict = muster.status(result.id)["verdict"]
    assert (verdict["location"], verdict["source"]) == ("shell:3", "test -d data")
    muster.write("train.py", "raise RuntimeError('CUDA out of memory')")
    result = muster.run(shell="python train.py\necho done", code=1)
    verdict = muster.status(result.id)["verdict"]
    assert (verdict["reason"], verdict["location"]) == ("OutOfMemory", "train.py:1 in <module>")


def test_the_last_program_takes_the_shells_place_unless_a_trap_needs_it(muster: Muster):
    result = muster.run(shell="cd . &&\n  sh -c 'kill -SEGV $$' 2>&1  # last\n", code=1)
    assert muster.status(result.id)["ranks"][0]["signal"] == "SIGSEGV"
    assert muster.run(shell="trap 'echo left' EXIT; cat <<END\nin\nEND").lines_of(0) == [
        "in",
        "left",
    ]
    assert muster.run(shell="trap 'echo left' ERR; sh -c false", code=1).lines_of(0) == ["left"]
    assert muster.run(shell="false || expr $? + 1").lines_of(0) == ["2"]
