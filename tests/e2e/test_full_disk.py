"""The disk under a running job's logs, status and checkpoints fills."""

from harness.disks import OnASmallDisk
from harness.scripts import until_exists


def fill_under(user: OnASmallDisk, **spec) -> str:
    job = user.submit(**spec)
    user.wait_for_phase(job, "Running")
    user.fill()
    user.write("go", "")
    return job


def test_it_ends_no_job_and_loses_no_ending(cramped: OnASmallDisk):
    shell = f"{until_exists('go')}; seq 100000; {until_exists('end')}; [ $MUSTER_ATTEMPT = 2 ]"
    job = fill_under(cramped, shell=shell, nodes=2, failurePolicy={"maxRestarts": 1})
    [warning] = cramped.wait_for_status(job, lambda status: status.get("warnings"))["warnings"]
    assert warning["reason"] == "DiskFull"
    assert "No space left on device" in warning["message"]
    cramped.fill()
    cramped.write("end", "")
    cramped("wait", job)
    assert cramped.status(job)["restarts"] == 1


def test_it_loses_no_verdict(cramped: OnASmallDisk):
    job = fill_under(cramped, shell=f"{until_exists('go')}; seq 9999; echo no such shard; exit 3")
    cramped("wait", job, code=1)
    assert 'code 3 after printing "no such shard"' in cramped.status(job)["verdict"]["message"]


def test_it_leaves_a_mark_in_the_log_once_there_is_room_again(cramped: OnASmallDisk):
    shell = f"{until_exists('go')}; seq 99999; {until_exists('end')}; echo bye"
    job = fill_under(cramped, shell=shell)
    cramped.wait_for_status(job, lambda status: status.get("warnings"))
    (cramped.home / "filler").unlink()
    cramped.write("end", "")
    cramped("wait", job)
    log = cramped("logs", job).out
    assert "bytes were lost here" in log
    assert log.endswith("bye\n")


def test_it_costs_the_runtime_a_checkpoint_and_not_its_training(cramped: OnASmallDisk):
    # The model and its optimizer's state are twice the size of the disk.
    runtime = {"data": "/usr/share/datasets/fashion-mnist", "epochs": 1000}
    job = cramped.submit(runtime=runtime | {"checkpoint": {"everySteps": 5}})
    cramped.wait_for_log(job, "no checkpoint at step", 2)
    cramped("cancel", job, "--force")
