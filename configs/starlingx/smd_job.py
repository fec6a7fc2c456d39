"""Makes work inside sysinv a job of smd's, so that a host lock is refused while it runs."""

import contextlib
import functools
import re
import subprocess


@contextlib.contextmanager
def job(name):
    """Runs a block as a job. It first waits for a host lock that is under way."""
    name = re.sub(r"[^A-Za-z0-9._-]", "-", name)[:100]
    command = ["smd", "starlingx", "hold-job", "--", name]
    # The job ends when the pipe closes, so also when this process dies.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"running\n":
            raise RuntimeError("smd did not admit job %s; standard error has the cause" % name)
        yield


def application_apply(method):
    """A decorator for AppOperator.perform_app_apply, which every apply and update goes through."""

    @functools.wraps(method)
    def as_job(self, rpc_app, *args, **kwargs):
        with job("apply." + rpc_app.get("name")):
            return method(self, rpc_app, *args, **kwargs)

    return as_job
