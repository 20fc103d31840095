"""A last try at a frame, in a process whose crash or hang takes nothing with it."""

import faulthandler
import pickle
import signal
import subprocess
import sys

from monitor.daemon.jobs import Job, Outcome, crashed, perform

# On top of the frame's own time, for imports and for loading kernels.
START_SECONDS = 300


def perform_isolated(job: Job) -> Outcome:
    command = [sys.executable, "-P", "-m", __name__]
    try:
        child = subprocess.run(
            command,
            input=pickle.dumps(job),
            capture_output=True,
            timeout=job.timeout + START_SECONDS,
            start_new_session=True,  # Ctrl-C on the daemon is not this frame's fault.
        )
    except subprocess.TimeoutExpired:
        child = None
    if child is None or b"Timeout (" in child.stderr:
        return crashed(f"it took over {job.timeout:g} s, twice; see timeout_seconds")
    if child.returncode == -signal.SIGTERM:  # The whole service is being stopped.
        raise OSError("a worker was told to stop")
    if child.returncode < 0:
        return crashed(f"it crashed its worker (signal {-child.returncode})")
    if child.returncode or not child.stdout:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return crashed(f"it crashed its worker ({last_words[:300] or 'no message'})")
    outcome: Outcome = pickle.loads(child.stdout)
    return outcome


def _serve() -> None:
    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    job: Job = pickle.load(sys.stdin.buffer)
    faulthandler.dump_traceback_later(job.timeout, exit=True)  # Works without the GIL.
    pickle.dump(perform(job.source, job.reading, job.baseline, None, job.allowance), answer)
    answer.flush()


if __name__ == "__main__":
    _serve()
