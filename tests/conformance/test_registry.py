"""What a backend gets from its one line of the registry."""

import json

from harness import Muster
from harness.sites import wrapped_site


def test_the_shipped_programs_do_not_know_the_tests_backend(muster: Muster):
    said = muster("run", "--backend", "wrapped", "--", "true", code=2).err
    assert "expected one of local, slurm, kubernetes, ssh, hosts, found `wrapped`" in said
    assert "wrapped" not in muster("schema").out


def test_its_section_is_in_the_schema_and_is_checked(muster: Muster):
    user = wrapped_site(muster).user
    fields = list(json.loads(user("schema").out)["$defs"]["JobSpec"]["properties"])
    assert fields[fields.index("hosts") :][:3] == ["hosts", "wrapped", "suspend"]
    for section, said in [
        ({"wrapper": [""]}, "spec.wrapped.wrapper: it names no program"),
        ({"wraper": ["nice"]}, "did you mean `wrapper`?"),
    ]:
        assert (
            said in user("validate", user.job_file(command=["true"], wrapped=section), code=2).err
        )


def test_its_section_is_stored_and_reaches_its_backend(muster: Muster):
    user = wrapped_site(muster).user
    section = {"wrapper": ["env", "WRAPPED=yes"]}
    result = user.run(command=["printenv", "WRAPPED"], wrapped=section)
    assert result.lines_of(0) == ["yes"]
    assert json.loads(user("status", result.id, "-o", "json").out)["spec"]["wrapped"] == section
